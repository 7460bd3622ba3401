# SPDX-License-Identifier: MIT
"""What an isolated tenant of a real card sees, and that it stays in its vGPU.

The comparison runs it on a vGPU of 2 GiB, while another process uses the card.
"""

import ctypes
import errno
import os
import shutil
import stat
import subprocess
import sys
import unittest
from pathlib import Path

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../../lib"))

import ktap  # noqa: E402
import libcuda  # noqa: E402
from judge import GREEDY, OVER, Ended, Program  # noqa: E402
from libcuda import MIB, Library  # noqa: E402
from takers import PIECE  # noqa: E402

QUOTA, HELD = 2048 * MIB, 256 * MIB
NODE = "/dev/nvidiactl"
IN_CONTAINER = os.environ.get("container") == "runc"
SYS_IOCTL, ASK_VERSION = 16, 0xc04846d2
# It starts NVIDIA's NVML with nothing of ours in front.
BARE = "import confined; print(*confined.ask_nvml(%r))"


def loaded(name: str) -> str:
    """The path of NVIDIA's own library."""
    if IN_CONTAINER and name == "libnvidia-ml":  # ours has its place
        name = "libvgpu-vendor-nvml"
    ctypes.CDLL(f"{name}.so.1")
    return next(line.split(maxsplit=5)[5] for line in
                Path("/proc/self/maps").read_text().splitlines()
                if f"/{name}.so" in line and "/lib/vgpu/" not in line)


def ask_nvml(path: str) -> list[int]:
    """The cards, the first one's memory and its use, and its processes."""
    nvml, card = Library(path), ctypes.c_uint64()
    memory, rows = (ctypes.c_uint64 * 3)(), (ctypes.c_uint32 * 1024)()
    count = ctypes.c_uint32(len(rows) // 4)
    nvml.nvmlInit_v2()
    nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(card))
    nvml.nvmlDeviceGetMemoryInfo(card, memory)
    nvml.nvmlDeviceGetComputeRunningProcesses(card, ctypes.byref(count), rows)
    return [nvml.get("nvmlDeviceGetCount_v2"), memory[0], memory[2],
            *rows[:4 * count.value:4]]


def smi(*options: str) -> str:
    return subprocess.check_output(["nvidia-smi", *options], text=True)


class View(unittest.TestCase):
    cuda: Library

    @classmethod
    def setUpClass(cls) -> None:
        cls.cuda = Library().start()
        libcuda.plain(cls.cuda, HELD)

    def check_memory(self, total: int, used: int) -> None:
        self.assertAlmostEqual(total / MIB, QUOTA / MIB, delta=OVER / MIB)
        self.assertTrue(HELD <= used < QUOTA, used)

    def test_cuda(self) -> None:
        self.check_memory(*self.cuda.memory()[::-1])

    def test_nvml(self) -> None:
        cards, total, used, *pids = ask_nvml("libnvidia-ml.so.1")
        self.check_memory(total, used)
        self.assertEqual((cards, pids), (1, [os.getpid()]))

    def test_nvidias_bare_nvml(self) -> None:
        cards, total, used, *pids = map(int, subprocess.check_output(
            [sys.executable, "-c", BARE % loaded("libnvidia-ml")],
            cwd=Path(__file__).parent).split())
        self.check_memory(total, used)
        self.assertEqual((cards, set(pids) - {os.getpid()}), (1, set()))

    def test_nvidia_smi(self) -> None:
        plain = "--format=csv,noheader,nounits"
        self.check_memory(*(int(mib) * MIB for mib in smi(
            "--query-gpu=memory.total,memory.used", plain).split(",")))
        self.assertEqual(smi("--query-compute-apps=pid", plain).split(),
                         [str(os.getpid())])
        self.assertRegex(smi(), f"(?s) {QUOTA // MIB}MiB.* {os.getpid()} +C ")


class Escapes(unittest.TestCase):
    """If one succeeded, it would hold twice the quota for a moment."""

    def start(self, *command: str) -> Program:
        program = Program(command)
        self.addCleanup(program.close)
        self.assertEqual(program.hear(), "ready")
        return program

    def test_another_copy_of_libcuda_has_the_quota(self) -> None:
        copy = shutil.copy(loaded("libcuda"), Path.cwd() / "libcuda.so.1")
        program = self.start(*GREEDY, "plain", str(copy))
        taken = 0
        while taken < 2 * QUOTA and program.ask("take") == "ok":
            taken += PIECE
        self.assertTrue(QUOTA // 2 < taken <= QUOTA, taken // MIB)
        self.assertEqual(program.ask("again"), "ok")

    def test_without_our_library_there_is_no_card(self) -> None:
        if IN_CONTAINER:  # every process has it, so go round it
            node = os.open("/dev/./nvidiactl", os.O_RDONLY)
            libc = ctypes.CDLL(None, use_errno=True)
            libc.syscall(SYS_IOCTL, node, ctypes.c_ulong(ASK_VERSION),
                         ctypes.create_string_buffer(b"2", 72))
            self.assertEqual(ctypes.get_errno(), errno.ENOTTY)
            return
        self.assertRaisesRegex(
            Ended, "cuInit returned", self.start, "env", "-u", "LD_PRELOAD",
            "VGPU_RUN=off", *GREEDY, "plain", loaded("libcuda"))

    def test_the_real_nodes_are_shut(self) -> None:
        """Our library stands in for a node only under its plain name."""
        nodes = [node for node in Path("/dev").glob("nvidia*")
                 if node.is_char_device()]
        self.assertIn(Path(NODE), nodes)
        for node in nodes:
            for path in f"/dev/./{node.name}", f"/proc/self/root{node}":
                if IN_CONTAINER:
                    self.assertTrue(os.path.isfile(path), path)
                else:
                    self.assertRaises(PermissionError, os.open, path,
                                      os.O_RDONLY)

    def test_no_node_can_be_made(self) -> None:
        """In a container it can, but the device cgroup keeps it shut."""
        how = stat.S_IFCHR | 0o600, os.stat(NODE).st_rdev
        if not IN_CONTAINER:
            self.assertRaises(PermissionError, os.mknod, "node", *how)
            return
        with self.assertRaises(OSError) as failure:
            os.mknod("/dev/made", *how)
            os.open("/dev/made", os.O_RDWR)
        self.assertEqual(failure.exception.errno, errno.EPERM)


if __name__ == "__main__":
    ktap.main()
