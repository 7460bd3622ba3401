# SPDX-License-Identifier: MIT
"""NVIDIA's libraries and nodes in a guest, whose host has the fake driver."""

import subprocess
import unittest

import fake_driver
import kernel
import ktap
from daemon import MEDIATOR
from suite import SELFTESTS

VERSION = "580.1.2"
SCRIPT = r"""
exec 2>&1
store=/var/lib/vgpu-guest
say() { echo "$1=$("${@:2}" 2>&1 | tr '\n' ' ')"; }
doctor() { vgpuctl doctor 2>/dev/null | grep nvidia; }

say nodes stat -c '%n %a' /dev/nvidia*
say version cat /sys/module/nvidia/version
say smi nvidia-smi
say loaded env LD_PRELOAD=libcuda.so.1 grep -m1 libcuda /proc/self/maps
say copied find $store -type f -printf '%f\n'
say well doctor
sed -i 1s/.*/570.9/ $store/nvidia/manifest
say behind doctor

export PYTHONPATH=$0/lib:$0/libvgpu/cuda FAKE_NO_LOAD=1
case='import os, sys, unittest, test_nvml_isolated as cases
os.setuid(1000)
getattr(cases, sys.argv[1])(unittest.TestCase())'
coproc exec python3 -S -c "$case" holds
read -r _ <&"${COPROC[0]}"
export OURS=$COPROC_PID
say holder echo "$OURS"
say nvml python3 -S -c "$case; print('right')" watches
say listed nvidia-smi --query-compute-apps=pid,used_memory --format=csv
kill "$OURS"

mkdir /tmp/root
mount -t tmpfs -o size=1M small /tmp/root
say full vgpu-guest-setup --root /tmp/root
mount -o remount,size=32M /tmp/root
vgpu-guest-setup --root /tmp/root
diff -r {/tmp/root,}$store/nvidia/lib
"""


class Guest(unittest.TestCase):
    def test_it_gets_the_hosts_driver(self):
        if MEDIATOR == "kernel":
            self.enterContext(kernel.without_the_vms_daemon())
        host = self.enterContext(fake_driver.host(VERSION))
        host.ok("create", "time-1of16", "--name", "a")
        self.addCleanup(host.ok, "destroy", "--force", "a")
        result = subprocess.run(
            ["guest-run", "a", "--", "bash", "-c", SCRIPT, SELFTESTS],
            text=True, stdin=subprocess.DEVNULL, capture_output=True,
            env=host.env)
        ktap.note(result.stdout)
        self.assertEqual(result.returncode, 0, result.stderr)
        said = dict(line.strip().partition("=")[::2]
                    for line in result.stdout.splitlines())
        for node in "ctl", "1", "-uvm":
            self.assertIn(f"/dev/nvidia{node} 666", said["nodes"])
        self.assertEqual(said["version"], VERSION)
        self.assertEqual(said["smi"], f"smi {VERSION}")
        self.assertIn(f"driver/lib/libcuda.so.{VERSION}", said["loaded"])
        self.assertEqual(said["copied"], "manifest")
        self.assertRegex(said["well"], f"^ok .*{VERSION}")
        self.assertRegex(said["behind"], f"^fault .*570.9.*{VERSION}")
        self.assertEqual(said["nvml"], "right")
        self.assertEqual(said["listed"],
                         f"smi {VERSION} {said['holder']}, 100 MiB")
        self.assertIn("No space left", said["full"])


if __name__ == "__main__":
    ktap.main()
