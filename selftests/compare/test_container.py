# SPDX-License-Identifier: MIT
"""A comparison in an isolated container, with runc and the fake driver."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

HERE = os.path.dirname(os.path.abspath(__file__))
sys.path.insert(0, f"{HERE}/../bench")

import comparison  # noqa: E402
import fake_cuda  # noqa: E402
import ktap  # noqa: E402
import processes  # noqa: E402
from programs import Program, confined, kernel, said_ok  # noqa: E402
from test_comparison import isolating  # noqa: E402

LOOKS = f"""
import ctypes, errno, os, socket, subprocess, sys, threading
sys.path += [{HERE!r} + "/../lib", {HERE!r} + "/../libvgpu/nvidia"]
import test_isolated as tenant
check = tenant.inside.unittest.TestCase()
tenant.runs_work(check)
tenant.meets_its_quota(check)
check.assertEqual(tenant.rm.libc.syscall(323, 1), -1)  # userfaultfd
check.assertEqual(ctypes.get_errno(), errno.EPERM)
check.assertEqual(os.getppid(), 1)
check.assertNotIn("VGPU_RUNTIME_DIR", os.environ)
check.assertFalse(os.path.exists("{fake_cuda.FAKES}/libcuda.so.1"))
check.assertTrue(os.statvfs("/proc/driver").f_flag & os.ST_RDONLY)
server = socket.create_server(("127.0.0.1", 0))
socket.create_connection(server.getsockname())
threading.Thread().start()
subprocess.run("echo 'int cuInit(int); int main() {{ return cuInit(0); }}' |"
               "cc -x c - -lcuda && ./a.out", shell=True, check=True)
"""
HANGS = "import time; time.sleep(300)"


@unittest.skipIf(os.geteuid(), "it needs root")
class Container(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        node = Path(cls.enterClassContext(tempfile.TemporaryDirectory()),
                    "nvidiactl")
        os.mknod(node, 0o20600, os.makedev(195, 255))
        cls.testbed = isolating(cls, nodes=[str(node)])
        cls.enterClassContext(mock.patch.object(comparison.cuda_groups,
                                                "prepare"))

    def compare(self, program):
        return comparison.compare_isolated(self.testbed, "container", program)

    def judge(self, source):
        return self.compare(Program("a", [sys.executable, "-c", source],
                                    said_ok, quota_gib=1, judges=True))

    def test_one_kernel_agrees(self):
        outcome = self.compare(next(kernel(False)))
        self.assertEqual((len(outcome.native), outcome.lost), (2, set()),
                         outcome.log)

    def test_it_has_our_worker_a_filter_and_this_machines_tools(self):
        outcome = self.judge(LOOKS)
        self.assertFalse(outcome.lost, outcome.log)

    def test_root_finds_no_node_and_cannot_use_one_that_it_makes(self):
        programs = [program for program in confined(False)
                    if "node" in program.name or "without" in program.name]
        self.assertEqual(len(programs), 3)
        for outcome in map(self.compare, programs):
            self.assertFalse(outcome.lost, outcome.log)

    def test_one_that_hangs_is_ended_and_says_where(self):
        with mock.patch.object(comparison, "SLOWDOWN", 0), \
                mock.patch.object(comparison, "GRACE_SECONDS", 8):
            outcome = self.judge(HANGS)
        self.assertRegex(outcome.log, "(?s)line 1 in <module>.*ran for over")
        ktap.wait_for(lambda: not any(HANGS in processes.command_line(pid)
                                      for pid in processes.everyone()),
                      "its end")

    def test_the_option_needs_isolation_and_no_guest(self):
        for options in [], ["--isolated", "--guest"]:
            result = subprocess.run([f"{HERE}/run", "--container", *options],
                                    capture_output=True, text=True)
            self.assertIn("--container needs", result.stderr)


if __name__ == "__main__":
    ktap.main()
