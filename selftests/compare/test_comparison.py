# SPDX-License-Identifier: MIT
"""What a comparison of isolated programs reports, on the fake driver."""

import contextlib
import json
import os
import sys
import unittest
from unittest import mock

HERE = os.path.dirname(os.path.abspath(__file__))
sys.path.insert(0, f"{HERE}/../bench")

import comparison  # noqa: E402
import fake_cuda  # noqa: E402
import inside  # noqa: E402
import ktap  # noqa: E402
import processes  # noqa: E402
import testbed  # noqa: E402
from programs import Program, kernel, said_ok  # noqa: E402

# Each does its harm only on the vGPU.
OVERSTEPS = f"""
import os, sys
sys.path += [{HERE!r} + "/../lib", {HERE!r} + "/../libvgpu/nvidia"]
import test_isolated as tenant
if "VGPU_DEVICES" in os.environ:
    tenant.Client().control(tenant.SUBDEVICE, 0x2080110b, tenant.pack(536))
"""
HANGS = """
import os, subprocess
if "VGPU_DEVICES" in os.environ:
    child = subprocess.Popen(["sleep", "300"])
    print(child.pid, flush=True)
    child.wait()
"""


def isolating(cls, **cuda):
    """A testbed that lasts as long as that class of tests."""
    def steered(config):
        host = fake_cuda.steered()
        host.set_devices([dict(fake_cuda.card(0, **cuda), steerable=True)])
        host.configure(config)
        return host

    probe = json.dumps({"devices": [fake_cuda.card(0)]})
    cls.enterClassContext(mock.patch.dict(
        os.environ, LD_LIBRARY_PATH=str(fake_cuda.FAKES), **inside.SANITIZER))
    with (mock.patch.object(testbed, "Daemon", steered),
          mock.patch.object(testbed.Side, "output", return_value=probe)):
        made = testbed.Testbed(cls.enterClassContext(contextlib.ExitStack()))
    made.set_isolated(True)
    cls.enterClassContext(made.emptied())
    return made


class Comparison(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.testbed = isolating(cls)

    def compare(self, source):
        return comparison.compare_isolated(self.testbed, "host", Program(
            "a", [sys.executable, "-c", source], said_ok))

    def test_one_kernel_agrees(self):
        outcome = comparison.compare_isolated(self.testbed, "host",
                                              next(kernel(False)))
        self.assertEqual((len(outcome.native), outcome.lost), (2, set()),
                         outcome.log)

    def test_a_refusal_is_told_of_its_own_program_alone(self):
        outcome = self.compare(OVERSTEPS)
        self.assertEqual(outcome.lost, {"exit status"})
        self.assertIn("refused control 0x2080110b", outcome.remarks)
        self.assertNotIn("refused", str(self.compare("").remarks))

    def test_one_that_hangs_is_ended_and_says_where(self):
        with mock.patch.object(comparison, "GRACE_SECONDS", 10):
            outcome = self.compare(HANGS)
        self.assertEqual(outcome.lost, {"exit status"})
        self.assertRegex(outcome.log, "(?s)in wait.*it ran for over")
        ktap.wait_for(lambda: not processes.running(
            int(outcome.log.split()[0])), "its child's end")


if __name__ == "__main__":
    ktap.main()
