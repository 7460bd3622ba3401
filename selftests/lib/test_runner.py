# SPDX-License-Identifier: MIT
"""The runner must never take a broken test for a passing one."""

import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import ktap
import suite
import tapfile


class Parser(unittest.TestCase):
    def check(self, output, status, outcomes):
        cases = tapfile.parse(output, status)
        self.assertEqual(" ".join(case.outcome for case in cases), outcomes)

    def test_counts_each_result(self):
        self.check("1..2\nok 1 - a\n# not ok\nokay\nnot ok 2 b\n", 1,
                   "pass fail")

    def test_knows_each_frameworks_skip(self):
        self.check("1..1\nnot ok 1 # SKIP name\n", 0, "skip")
        self.check("1..1\nok 1 name # SKIP why\n", 0, "skip")
        self.check("1..0 # SKIP why\n", 4, "skip")

    def test_adds_up_the_plans_of_groups(self):
        self.check("1..1\nok 1 - a\n1..1\nok 1 - b\n", 0, "pass pass")

    def test_fails_a_program_that_ends_badly(self):
        self.check("", 0, "fail")
        self.check("ok 1 a\n", 0, "pass fail")
        self.check("1..2\nok 1 a\n", 0, "pass fail")
        self.check("1..1\nok 1 a\n", 3, "pass fail")
        self.check("1..1\nok 1 a\n", -11, "pass fail")
        self.check("1..1\nok 1 a\nBail out! no\n", 0, "pass fail")

    def test_fails_on_a_kernel_warning(self):
        report = suite.Report("a", [])
        self.assertFalse(suite.judge_kernel_log(report, ["vgpu: up"]).cases)
        case, = suite.judge_kernel_log(
            report, ["WARNING: CPU: 0 PID: 1 at a.c:1", "Call Trace:"]).cases
        self.assertEqual(case.outcome, tapfile.FAIL)

    def test_passes_a_kill_by_a_cgroup_but_not_by_the_host(self):
        for cause, failures in ("mem_cgroup_out_of_memory", 0), ("alloc", 1):
            report = suite.judge_kernel_log(suite.Report("a", []), [
                "a invoked oom-killer: order=0", "CPU: 1", "Call Trace:",
                " out_of_memory", f" {cause}+0x134"])
            self.assertEqual(len(report.cases), failures)

    def test_fails_on_any_leak_but_one_from_before_init(self):
        leak = "unreferenced object 0xffff8881019f5e80 (size 64):"
        boot = [leak, '  comm "swapper/0", pid 1, jiffies 4294898062']
        for owner, failures in (('"swapper/0", pid 1', 0),
                                ('"swapper/0", pid 0', 1),
                                ('"init", pid 1', 1), ('"vgpud", pid 12', 1)):
            report = suite.judge_kernel_log(suite.Report("a", []), [
                *boot, leak, f"  comm {owner}, jiffies 1", *boot])
            self.assertEqual(len(report.cases), failures, owner)


class Runner(unittest.TestCase):
    def setUp(self):
        self.top = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for name in "run", "lib/compiled.py", "lib/suite.py", "lib/tapfile.py":
            self.write(f"selftests/{name}",
                       (suite.SELFTESTS / name).read_text())
        self.write("selftests/expected-skips.txt", "test_known.sh:*\n")

    def write(self, name, text):
        path = self.top / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        shutil.copymode(suite.SELFTESTS / "run", path)

    def check(self, status, last_line, *args, ci=""):
        result = subprocess.run(
            [sys.executable, self.top / "selftests/run", *args], text=True,
            env=dict(os.environ, CI=ci, VGPU_TEST_BUILD="build"),
            stdout=subprocess.PIPE)
        self.assertEqual((result.returncode, result.stdout.splitlines()[-1]),
                         (status, last_line), result.stdout)

    def test_picks_tests_by_name(self):
        self.write("selftests/test_good.sh", "echo 1..1; echo ok 1 a")
        self.write("selftests/test_bad.sh", "echo 1..1; echo not ok 1 a")
        self.check(1, "1 passed, 1 failed")
        self.check(0, "1 passed, 0 failed", "good")

    def test_runs_the_operators_tests_only_when_asked(self):
        self.write("selftests/test_good.sh", "echo 1..1; echo ok 1 a")
        self.write("selftests/operator/test_a.sh", "echo 1..1; echo not ok 1")
        self.check(0, "1 passed, 0 failed")
        self.check(1, "0 passed, 1 failed", "--on", "system")

    def test_long_tests_need_all_or_their_name(self):
        self.write("selftests/tenants/test_space.sh", "")
        line = "tenants/test_space.sh [6.1]"
        for args, listed in ([], False), (["--all"], True), (["space"], True):
            self.assertEqual(line in subprocess.check_output(
                [self.top / "selftests/run", "--list", *args], text=True),
                listed)

    def test_places_overlap_and_a_timed_test_comes_after_them(self):
        self.write("selftests/test_a.sh", "read -r < pipe; echo 1..1; "
                   "echo ok 1 a; touch done")
        self.write("selftests/operator/test_b.sh",
                   "echo > pipe; echo 1..1; echo ok 1 b")
        self.write("selftests/hostile/test_floods.sh",
                   "echo 1..1; [ -e done ] && echo ok 1 c")
        os.mkfifo(self.top / "pipe")
        self.check(0, "3 passed, 0 failed", "-j2", "--on=here", "--on=system")

    def test_fails_an_unexpected_skip_in_ci(self):
        for name in ("known", "other"):
            self.write(f"selftests/test_{name}.sh", "echo '1..0 # SKIP why'")
        self.check(0, "0 passed, 0 failed, 2 skipped")
        self.check(1, "0 passed, 1 failed, 1 skipped", ci="true")

    def test_fails_a_test_that_hangs_or_was_not_built(self):
        self.write("selftests/test_hang.sh", "sleep 100")
        self.write("selftests/test_unbuilt.c", "")
        self.check(1, "0 passed, 2 failed", "--timeout", "0.2")

    def test_fails_the_tests_of_a_vm_that_ends_early(self):
        self.write("selftests/kmod/host/test_a.sh", "echo 1..1; echo ok 1 a")
        self.write("qemu-configs/vm-run", "#!/bin/sh\n")
        self.check(1, "0 passed, 3 failed")


if __name__ == "__main__":
    ktap.main()
