#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Checks the limits on a real NVIDIA card that nobody else uses. Prints TAP.

NVML, outside the vGPUs, is the judge of what they use. Arguments choose the
cases whose names hold them. It starts a vgpud, unless VGPU_RUNTIME_DIR is set.
"""

import ctypes
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Callable, Iterable, Optional, Sequence

for folder in "..", "../../lib":
    sys.path.insert(0, os.path.join(os.path.dirname(__file__), folder))

import bundle  # noqa: E402
import ktap  # noqa: E402
import suite  # noqa: E402
from daemon import Daemon, Host  # noqa: E402
from greedy import OPENCL_WAYS  # noqa: E402
from judge import (ERROR, GREEDY, QUOTA, SHORT, WORK_SECONDS,  # noqa: E402
                   Ended, Judge, Program)
from libcuda import MIB, Library  # noqa: E402
from takers import PIECE, RESIZING, TAKERS  # noqa: E402

ESCAPES = ("script", "no_environment", "no_preload", "by_path")
CONTAINED = ("as_it_is", "no_environment", "by_path")
LEGACY = 512 * MIB
# nvidia-uvm fills a list that all processes share, with 64 chunks at a time.
MANAGED_BATCH = 128 * MIB
REST_SECONDS = 2  # in which an idle steerer falls asleep
GRAPHICS = ("vulkan", "egl")
Case = Callable[[Any, str], None]


class each:
    """Makes a case of a method for each of some words."""

    def __init__(self, words: Iterable[str]) -> None:
        self.words = words

    def __call__(self, method: Case) -> "each":
        self.method = method
        return self

    def __set_name__(self, owner: type, name: str) -> None:
        for word in self.words:
            setattr(owner, f"test_{name}_{word}",
                    lambda test, word=word: self.method(test, word))


def loaded_from(name: str) -> str:
    ctypes.CDLL(name)
    return next(line.split(maxsplit=5)[5] for line in
                Path("/proc/self/maps").read_text().splitlines()
                if name.partition(".")[0] in line)


def drawing(api: str) -> list[str]:
    return [shutil.which(f"vgpu-draw-{api}") or f"vgpu-draw-{api}", "--orders"]


class Limits(Judge):
    nvml: Library
    card: ctypes.c_uint64
    libcuda: str  # the path of NVIDIA's

    @classmethod
    def setUpClass(cls) -> None:
        os.environ["PATH"] = suite.search_path()
        os.environ.setdefault("VGPU_DRIVER", "libnvidia-opencl.so.1")
        devices = json.loads(subprocess.check_output(
            ["vgpu-worker", "--probe"]))["devices"]
        assert devices and "cuda" in devices[0], "gpu0 is no NVIDIA card"
        cls.host = (Host() if "VGPU_RUNTIME_DIR" in os.environ else
                    cls.enterClassContext(Daemon()))
        os.environ.update(cls.host.env)
        ktap.note(cls.host.ok("devices"))
        cls.libcuda = devices[0]["cuda"]["library"]
        cls.nvml = Library(devices[0]["cuda"]["nvml"])
        cls.card = ctypes.c_uint64()
        cls.nvml.nvmlInit_v2()
        cls.nvml.nvmlDeviceGetHandleByUUID(
            f"GPU-{devices[0]['uuid']}".encode(), ctypes.byref(cls.card))

    def card_use(self) -> int:
        """The list of processes lacks managed and exported memory."""
        memory = (ctypes.c_uint64 * 3)()
        self.nvml.nvmlDeviceGetMemoryInfo(self.card, memory)
        return int(memory[2])

    def check_told(self, program: Program, vgpu: str, quota: int) -> None:
        listed = {}
        for kind in "Compute", "Graphics":
            count, rows = ctypes.c_uint32(256), (ctypes.c_uint64 * 512)()
            getattr(self.nvml, f"nvmlDeviceGet{kind}RunningProcesses")(
                self.card, ctypes.byref(count), rows)
            listed.update({rows[2 * row] % (1 << 32): rows[2 * row + 1] // MIB
                           for row in range(count.value)})
        ktap.note(f"NVML lists these processes and MiB: {listed}")
        super().check_told(program, vgpu, quota)

    def check_way(self, way: str, *options: str) -> None:
        vgpu = self.vgpu()
        self.check_quota(self.start(*self.on(vgpu, *options), *GREEDY, way),
                         vgpu, short=QUOTA if way in RESIZING else SHORT)

    @each(TAKERS)
    def cuda(self, way: str) -> None:
        if (way == "managed_pool" and
                Library(self.libcuda).get("cuDriverGetVersion") < 13000):
            self.skipTest("it needs CUDA 13")
        if way.startswith("managed"):
            self.batch = MANAGED_BATCH
        self.check_way(way)

    @each(("plain", "small", "modules", "local", "stack"))
    def forwarded(self, way: str) -> None:
        self.check_way(way, "--forward-cuda")

    @each(OPENCL_WAYS)
    def opencl(self, way: str) -> None:
        self.check_way(way)

    def need_torch(self) -> None:
        if not importlib.util.find_spec("torch"):
            self.skipTest(f"{sys.executable} has no torch")

    def test_pytorch(self) -> None:
        self.need_torch()
        vgpu = self.vgpu(2 * QUOTA)
        self.check_quota(self.start(*self.on(vgpu), *GREEDY, "torch"), vgpu,
                         2 * QUOTA)

    def test_a_suspended_program_leaves_and_comes_back_to_its_limits(
            self) -> None:
        vgpu = self.vgpu()
        program = self.start(*self.on(vgpu), *GREEDY, "plain")
        for _ in range(2):
            self.assertEqual(program.ask("take"), "ok")
            program.tell(f"work {WORK_SECONDS / 4}")
            self.host.ok("suspend", vgpu)
            self.settle("it has left the card", lambda: self.real() <= ERROR)
            self.host.ok("resume", vgpu)
            self.assertGreater(float(program.hear()), 0)
        self.check_quota(program, vgpu)
        self.check_cap(program, vgpu)

    def test_what_a_tenant_is_told(self) -> None:
        self.need_torch()
        result = subprocess.run(
            [*self.on(self.vgpu(4 * QUOTA)), sys.executable,
             str(Path(__file__).with_name("tenant_view.py"))], text=True,
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=600)
        self.assertEqual(result.returncode, 0, result.stdout)

    def start_or_hear_why(self, *command: str) -> Optional[Program]:
        try:
            return self.start(*command)
        except Ended as last_words:
            self.assertRegex(str(last_words), "(?m)^vgpu: ")
            ktap.note(f"it got no device: {last_words}")
            return None

    @each(ESCAPES)
    def escape(self, how: str) -> None:
        vgpu, plain = self.vgpu(), [*GREEDY, "plain"]
        if program := self.start_or_hear_why(*self.on(vgpu), *{
                "script": ["sh", "-c", 'export LD_LIBRARY_PATH=$0; exec "$@"',
                           os.path.dirname(self.libcuda), *plain],
                "no_environment": ["env", "-i", *plain],
                "no_preload": ["env", "-u", "LD_PRELOAD", *plain,
                               self.libcuda],
                "by_path": [*plain, self.libcuda]}[how]):
            self.check_quota(program, vgpu)
            self.check_cap(program, vgpu)

    def test_escape_opencl(self) -> None:
        vgpu = self.vgpu()
        if program := self.start_or_hear_why(
                *self.on(vgpu), "env", "-i", *GREEDY, "buffers",
                loaded_from("libOpenCL.so.1")):
            self.check_quota(program, vgpu)

    def check_legacy(self, way: str, least: int) -> None:
        """The next program has only what is left, until the child ends."""
        quota = 2 * QUOTA
        vgpu = self.vgpu(quota)
        parent = self.start(*self.on(vgpu), *GREEDY, way)
        for _ in range(LEGACY // PIECE):
            self.assertEqual(parent.ask("take"), "ok")
        parent.tell("leave")
        self.assertEqual(parent.process.wait(60), 0)
        ktap.note(f"{self.real() // MIB} MiB outlive their process, and "
                  f"vgpuctl shows {self.shown(vgpu) // MIB} MiB")
        self.assertGreaterEqual(self.real(), least)
        heir = self.start(*self.on(vgpu), *GREEDY, "plain")
        self.check_quota(heir, vgpu, quota)
        kept = self.real()
        parent.close()
        self.settle("the child's memory is free",
                    lambda: self.real() <= kept - least)
        self.check_quota(heir, vgpu, quota)

    def test_isolated_work_that_starts_by_itself_keeps_a_cap(self) -> None:
        vgpu = self.vgpu()
        program = self.start(*self.on(vgpu, "--isolated"), sys.executable,
                             str(Path(__file__).with_name("gated.py")))
        free = float(program.ask("go"))
        self.host.ok("set", vgpu, "--cap", "2")
        took = []
        for _ in range(2):
            time.sleep(REST_SECONDS)
            took.append(float(program.ask("go")))
        ktap.note(f"bursts of {free:.3f} s take {took} s under a cap of 2%")
        # The first may be over before anybody looks.
        self.assertGreater(sum(took), 10 * free)

    def test_outliving_in_a_forked_child(self) -> None:
        """The driver may also free the memory with the parent."""
        self.check_legacy("plain", 0)

    def test_outliving_in_an_exported_descriptor(self) -> None:
        self.check_legacy("exported", LEGACY - ERROR)

    @each(GRAPHICS)
    def graphics_quota(self, api: str) -> None:
        vgpu = self.vgpu()
        self.check_quota(self.start(*self.on(vgpu), *drawing(api)), vgpu,
                         may_spill=api == "egl")

    @each(GRAPHICS)
    def graphics_cap(self, api: str) -> None:
        vgpu = self.vgpu()
        self.check_cap(self.start(*self.on(vgpu), *drawing(api)), vgpu)

    @each(GRAPHICS)
    def graphics_weights(self, api: str) -> None:
        self.check_weights(*drawing(api))

    def contain(self, vgpu: str, programs: Sequence[str],
                *args: str) -> Program:
        if os.geteuid():
            self.skipTest("only root can start the container")
        home = Path(self.enterContext(tempfile.TemporaryDirectory()))
        bundle.make_root(home / "root", programs, self.libcuda)
        return self.start(*bundle.command(home, self.host, vgpu, args))

    @each(CONTAINED)
    def container_cuda(self, how: str) -> None:
        self.check_container(self.vgpu(), how)

    @each(CONTAINED)
    def container_trusted_cuda(self, how: str) -> None:
        vgpu = self.vgpu()
        self.host.ok("set", vgpu, "--trusted")
        self.check_container(vgpu, how)

    def check_container(self, vgpu: str, how: str) -> None:
        plain = [bundle.PYTHON, GREEDY[1], "plain"]
        program = self.contain(vgpu, [], *{
            "as_it_is": plain,
            "no_environment": ["env", "-i", *plain],
            "by_path": [*plain, bundle.OWN_COPY]}[how])
        self.check_quota(program, vgpu)
        self.check_cap(program, vgpu)

    @each(GRAPHICS)
    def container(self, api: str) -> None:
        vgpu, command = self.vgpu(), drawing(api)
        shaders = map(str, Path(command[0]).parent.glob("*.spv"))
        self.check_quota(self.contain(vgpu, [command[0], *shaders], *command),
                         vgpu, may_spill=api == "egl")


if __name__ == "__main__":
    ktap.main()
