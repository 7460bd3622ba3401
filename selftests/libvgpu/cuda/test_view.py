# SPDX-License-Identifier: MIT
"""What a program finds through our libraries, on the fake driver."""

import ctypes
import os
import re
import struct
import subprocess
import tempfile
import sys

import inside
import libcuda
from daemon import stage
from fake_cuda import CONTEXT_BYTES, card_uuid
from libcuda import MIB, Failure, Library

PER_THREAD = 2
NO_SUCH_CARD, LOST = "2", "15"


def address(function):
    return ctypes.cast(function, ctypes.c_void_p).value


def lookups(check):
    cuda = Library()
    vendor = ctypes.CDLL("libvgpu-vendor-cuda.so.1")
    found = ctypes.c_void_p()
    for name, flags, library, symbol in (
            (b"cuMemAlloc", 0, cuda.library, "cuMemAlloc_v2"),
            (b"cuLaunchKernel", 0, cuda.library, "cuLaunchKernel"),
            (b"cuLaunchKernel", PER_THREAD, cuda.library,
             "cuLaunchKernel_ptsz"),
            (b"cuGetProcAddress", 0, cuda.library, "cuGetProcAddress"),
            (b"cuCtxGetDevice", 0, vendor, "cuCtxGetDevice")):
        cuda.cuGetProcAddress(name, ctypes.byref(found), 11040, flags)
        check.assertEqual(found.value, address(library[symbol]), symbol)
    check.assertNotEqual(address(cuda.library.cuInit), address(vendor.cuInit))


def visible(check):
    before = os.environ.get("CUDA_VISIBLE_DEVICES")
    cuda = Library()
    try:
        cuda.cuInit(0)
        print(ctypes.string_at(cuda.get("cuFakeVisibleDevices")).decode())
    except Failure as failure:
        print(failure.code)
    after = subprocess.run(["printenv", "CUDA_VISIBLE_DEVICES"], text=True,
                           capture_output=True).stdout
    check.assertEqual(after, "" if before is None else f"{before}\n")


def management(check):
    cuda, nvml = Library().start(), Library("libnvidia-ml.so.1")
    libcuda.plain(cuda, 10 * MIB)
    nvml.nvmlInit_v2()
    check.assertEqual(nvml.get("nvmlDeviceGetCount_v2"), 1)
    card, answer = ctypes.c_uint64(), ctypes.create_string_buffer(48)
    nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(card))
    nvml.nvmlDeviceGetTemperature(card, 0, answer)
    check.assertEqual(answer[0], bytes([42]))
    used = CONTEXT_BYTES + 10 * MIB
    nvml.nvmlDeviceGetMemoryInfo(card, answer)
    check.assertEqual(struct.unpack_from("3Q", answer),
                      (1024 * MIB, 1024 * MIB - used, used))
    nvml.nvmlDeviceGetUtilizationRates(card, answer)
    check.assertEqual(struct.unpack_from("2I", answer), (0, 0))
    count = ctypes.c_uint32(2)
    nvml.nvmlDeviceGetComputeRunningProcesses_v3(card, ctypes.byref(count),
                                                 answer)
    check.assertEqual((count.value, *struct.unpack_from("IQ", answer)),
                      (1, os.getpid(), used))
    for name, key in (("Index_v2", 1), ("UUID", card_uuid(0).encode())):
        check.assertRaises(Failure,
                           getattr(nvml, f"nvmlDeviceGetHandleBy{name}"), key,
                           ctypes.byref(card))


def exporter(check):
    """For each line, which says where its vGPU is, it starts NVML and asks."""
    card, answer = ctypes.c_uint64(), ctypes.create_string_buffer(24)
    os.environ["VGPU_DEVICES"] = ""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    nvml = Library("libnvidia-ml.so.1")
    for line in sys.stdin:
        os.environ["VGPU_DEVICES"] = line.strip()
        nvml.nvmlInit_v2()
        try:
            nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(card))
            nvml.nvmlDeviceGetMemoryInfo(card, answer)
            print(struct.unpack_from("Q", answer)[0] // MIB, "MiB", flush=True)
        except Failure as failure:
            print(failure.code, flush=True)


# Two processes, laid out in each of nvidia-smi's ways.
SMI = r"""#!/bin/sh
[ $# = 0 ] && printf '|   0  Card  On | 7 |\n+--+\n| Processes: |\n'
for pid in 1 $OURS; do
case $* in
"") echo "|    0   N/A  N/A   $pid   C   job$pid   5MiB |";;
pmon) echo "    0   $pid   C   job$pid";;
--query-compute-apps[\ =]pid,name) echo "$pid, job$pid";;
-q) printf '  GPU instance ID : N/A\n  Process ID : %s\n   Name : job%s\n' \
    $pid $pid;;
-x) printf '  <process_info>\n   <pid>%s</pid>\n   <name>job%s</name>\n' \
    $pid $pid; echo '  </process_info>';;
esac
done
exit 3
"""


def smi(check):
    Library().start()
    pid = os.getpid()
    os.environ.pop("LD_PRELOAD", None)  # a sanitizer, which crashes the shell
    for option, lines in (("", 4), ("pmon", 1), ("-q", 3), ("-x", 4),
                          ("--query-compute-apps=name", 1)):
        status, text = subprocess.getstatusoutput(
            f"OURS={pid} nvidia-smi {option}")
        check.assertEqual((status, re.findall(r"job(\d+)", text),
                           len(text.splitlines())), (3, [str(pid)], lines))
    check.assertEqual(text, f"job{pid}")
    for options in ("-q -f {}", "--filename={} -x", "pmon --filename {}",
                    "--query-compute-apps name -f {}"):
        with tempfile.NamedTemporaryFile("w+") as file:
            check.assertEqual(subprocess.getstatusoutput(
                f"OURS={pid} nvidia-smi {options.format(file.name)}"), (3, ""))
            check.assertEqual(re.findall(r"job(\d+)", file.read()), [str(pid)])
    check.assertIn("cannot write /", subprocess.getoutput("nvidia-smi -f /"))


class View(inside.OnFakeCards):
    def test_a_lookup_gives_ours_or_the_vendors_own(self):
        self.inside("a", lookups)

    def test_the_programs_list_chooses_among_its_vgpus(self):
        first, second = card_uuid(0), card_uuid(1)
        self.assertEqual(self.inside("b,a", visible), f"{second},{first}\n")
        for names, chosen, seen in (("b", "0", second), ("b,a", "1", first),
                                    ("a,b", f"{second},7,0", second),
                                    ("b", first, 100), ("a", "", 100)):
            with self.subTest(names=names, chosen=chosen):
                self.assertEqual(self.inside(names, visible,
                                             CUDA_VISIBLE_DEVICES=chosen),
                                 f"{seen}\n")

    def test_nvml_shows_the_vgpu_alone(self):
        self.inside("b", management)

    def test_nvml_started_again_finds_a_vgpu_that_is_late_or_new(self):
        def ask(path):
            print(path, file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        process = self.start("a", exporter)
        self.assertEqual(ask(""), NO_SUCH_CARD)
        for _ in range(2):
            self.host.ok("create", "time-1of16", "--name", "late")
            path = self.host.ok("run", "late", "--", "printenv",
                                "VGPU_DEVICES")
            self.assertEqual(ask(path), "1024 MiB")
            self.host.ok("destroy", "--force", "late")
            self.assertEqual(ask(path), LOST)

    def test_nvidia_smi_lists_only_the_vgpus_processes(self):
        program = self.host.home / "nvidia-smi"
        program.write_text(SMI)
        program.chmod(0o755)
        self.inside("a", smi, PATH=f"{self.host.home}:/usr/bin:/bin")

    def test_an_old_driver_is_named(self):
        self.assertRegex(self.inside("a", visible, FAKE_CUDA_VERSION="11020"),
                         r"CUDA 11\.2, .* 11\.4 .*upgrade.*\n803")

    def outside(self, folder):
        return subprocess.check_output(
            [sys.executable, sys.argv[0]], text=True, stderr=subprocess.STDOUT,
            env=dict(os.environ, **inside.SANITIZER,
                     INSIDE="visible", LD_LIBRARY_PATH=folder,
                     VGPU_DEVICES=""))

    def test_a_missing_driver_is_named(self):
        self.assertRegex(self.outside(f"{stage()}/lib/vgpu/cuda"),
                         "driver is missing.*install it.*\n34")

    def test_no_vgpu_means_no_card(self):
        self.assertRegex(self.outside(f"{self.host.home}/run/cuda"),
                         "no vGPU.*vgpuctl run.*\n100")


if __name__ == "__main__":
    inside.main()
