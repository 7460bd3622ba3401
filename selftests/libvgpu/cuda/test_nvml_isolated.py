# SPDX-License-Identifier: MIT
"""What NVML and nvidia-smi show an isolated tenant, on the fake driver."""

import ctypes
import os
import struct
import subprocess
import sys

import fake_cuda
import inside
from libcuda import MIB, Library

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../nvidia"))

from test_isolated import Client  # noqa: E402

RULE = f"+{'-' * 89}+"
# In the worker's PID namespace, the driver finds no process.
SMI = f"""#!/bin/sh
case $* in
"") printf '%s\\n' '| Processes: |' '{"|  No running processes found":90}|' \\
    {RULE};;
*=csv) echo "${{1#*=}}" | sed 's/,/, /g';;
esac
"""


def holds(check):
    Client().memory(100 * MIB)
    print("ready", flush=True)
    input()


def watches(check):
    Client()  # as NVIDIA's own NVML would
    nvml, card = Library("libnvidia-ml.so.1"), ctypes.c_uint64()
    answer, count = ctypes.create_string_buffer(96), ctypes.c_uint32(4)
    nvml.nvmlInit_v2()
    check.assertEqual(nvml.get("nvmlDeviceGetCount_v2"), 1)
    nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(card))
    nvml.nvmlDeviceGetMemoryInfo(card, answer)
    check.assertEqual(struct.unpack_from("3Q", answer),
                      (1024 * MIB, 924 * MIB, 100 * MIB))
    nvml.nvmlDeviceGetUtilizationRates(card, answer)
    check.assertEqual(struct.unpack_from("2I", answer), (0, 0))
    nvml.nvmlDeviceGetComputeRunningProcesses_v3(card, ctypes.byref(count),
                                                 answer)
    check.assertEqual((count.value, *struct.unpack_from("IQ", answer)),
                      (1, int(os.environ["OURS"]), 100 * MIB))


def smi(*options):
    return subprocess.check_output(["nvidia-smi", *options],
                                   text=True).splitlines()


def lists(check):
    Client()
    pid, name = os.environ["OURS"], sys.executable
    _, row, last = smi()
    check.assertRegex(row, rf"^\| +0 +N/A +N/A +{pid} +C +\S+ +100MiB \|$")
    check.assertEqual((len(row), last), (len(RULE), RULE))
    check.assertEqual(
        smi("--query-compute-apps=name,used_memory,other", "--format=csv"),
        ["name, used_memory, other", f"{name}, 100 MiB, [N/A]"])
    check.assertEqual(
        smi("--query-compute-apps", "pid,gpu_uuid,used_gpu_memory",
            "--format=csv,noheader,nounits"),
        [f"{pid}, {fake_cuda.card_uuid(0)}, 100"])


def lists_nobody(check):
    Client()
    check.assertIn("No running processes", smi()[1])


class View(inside.OnFakeCards):
    options = ("--isolated",)

    @classmethod
    def daemon(cls):
        host = fake_cuda.steered()
        host.set_devices([dict(fake_cuda.card(index, smi="/bin/true"),
                               steerable=True) for index in range(2)])
        (host.home / "nvidia-smi").write_text(SMI)
        (host.home / "nvidia-smi").chmod(0o755)
        host.env.update(PATH=f"{host.home}:/usr/bin:/bin", FAKE_NO_LOAD="1")
        return host

    def holder(self, name):
        process = self.start(name, holds)
        self.assertEqual(process.stdout.readline(), "ready\n")
        return str(process.pid)

    def setUp(self):
        super().setUp()
        other = self.host.ok("create", "time-1of16", "--device", "gpu0")
        self.addCleanup(self.host.vgpuctl, "destroy", other, "--force")
        self.holder(other)

    def test_nvml_shows_the_vgpu_alone(self):
        self.inside("a", watches, OURS=self.holder("a"))

    def test_nvidia_smi_lists_the_vgpus_processes(self):
        self.inside("a", lists, OURS=self.holder("a"))

    def test_one_that_only_watches_is_not_listed(self):
        self.inside("a", lists_nobody)


if __name__ == "__main__":
    inside.main()
