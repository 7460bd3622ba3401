# SPDX-License-Identifier: MIT
"""A running program goes from one of PoCL's devices to another."""

import os
import unittest

import daemon
import ktap
from load import Load
from tenant import Tenant, serve

# vgpud is started again for a configuration, and so gets PoCL's setting.
TWO_DEVICES = "[daemon]\nplacement = first\n"


class Running(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        os.environ["POCL_DEVICES"] = "pthread pthread"
        cls.host = cls.enterClassContext(serve(TWO_DEVICES))

    def setUp(self):
        self.tenant = self.enterContext(Tenant("time-1of4", "--name", "a"))

    def start(self):
        load = self.enterContext(Load(self.tenant.prefix, "--steps", "100",
                                      "--data-mib", "8"))
        load.go()
        return load

    def busy(self, device):
        return self.host.metrics(device, "device")[
            "vgpu_device_busy_seconds_total"]

    def test_it_goes_on_with_its_data_and_its_counts(self):
        load = self.start()
        before = self.host.query("show", "a")
        self.host.ok("move", "a", "--device", "gpu1")
        after = self.host.query("show", "a")
        self.assertEqual((after["device"], after["state"]), ("gpu1", "in-use"))
        self.assertEqual(after["memory_resident_bytes"],
                         before["memory_used_bytes"])
        self.assertGreaterEqual(after["busy_ns"], before["busy_ns"])
        old, new = self.host.query("devices")
        self.assertEqual(old["memory_free_bytes"], old["memory_bytes"])
        self.assertEqual(new["memory_bytes"] - new["memory_free_bytes"],
                         after["memory_limit_bytes"])
        left, found = self.busy("gpu0"), self.busy("gpu1")
        load.progress()
        self.assertEqual(self.busy("gpu0"), left)
        self.assertGreater(self.busy("gpu1"), found)
        self.start().finish()
        load.finish()
        self.assertIn("was on gpu0", self.host.ok(
            "events", "a", "--since", "10min", "--duration", "1ms"))

    def test_a_full_device_is_refused_without_a_pause(self):
        load = self.start()
        with Tenant("time-1of1", "--device", "gpu1"):
            result = self.host.vgpuctl("move", "a", "--device", "gpu1")
        self.assertRegex(result.stderr, "cannot move a to gpu1: it needs")
        self.assertEqual(self.tenant["paged_bytes"], 0)
        load.finish()

    @unittest.skipIf(daemon.MEDIATOR == "kernel", "too slow under emulation")
    def test_the_api_tests_pass_between_moves(self):
        def there_and_back():
            for device in "gpu1", "gpu0":
                result = self.host.vgpuctl("move", "a", "--device", device)
                self.assertRegex(result.stderr, "^$|still starting")

        for name in "buffers", "images", "events", "programs":
            self.tenant.run_api_tests(name, there_and_back)


if __name__ == "__main__":
    ktap.main()
