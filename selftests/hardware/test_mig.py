# SPDX-License-Identifier: MIT
"""MIG instances as devices: the real probe and daemon, on the fake NVML."""

import sys
import unittest

import fake_cuda
import ktap
from daemon import GIB, NO_RESERVE, Daemon

CARD, PLAIN = "fa4e:01:00.0", "fa4e:02:00.0"
TENANT = """
import ctypes
cuda, seen = ctypes.CDLL("libcuda.so.1"), ctypes.c_char_p()
assert not cuda.cuInit(0) and not cuda.cuFakeVisibleDevices(ctypes.byref(seen))
print(seen.value.decode())
"""


class Mig(unittest.TestCase):
    """One card's life, in order."""

    @classmethod
    def setUpClass(cls):
        cls.host = host = Daemon(config=NO_RESERVE)
        # The real NVML must never be what these commands change.
        assert (fake_cuda.FAKES / "libnvidia-ml.so.1").exists()
        (vendors := host.home / "vendors").mkdir()
        (vendors / "pocl.icd").write_text("libpocl.so.2\n")
        host.env.pop("VGPU_DRIVER", None)
        host.env.update(LD_LIBRARY_PATH=str(fake_cuda.FAKES),
                        OCL_ICD_VENDORS=str(vendors),
                        FAKE_MIG=f"{host.home}/mig")
        cls.enterClassContext(host)

    def refused(self, *args, fault=""):
        result = self.host.vgpuctl(
            *args, env=dict(self.host.env, FAKE_MIG_FAULT=fault))
        self.assertEqual((result.returncode, result.stdout), (1, ""), result)
        return result.stderr

    def card(self):
        return self.host.query("inventory", CARD)[0]

    def instances(self):
        return [row["id"] for row in self.host.query("inventory", CARD)[1:]]

    def test_1_the_mode_changes_only_on_an_idle_card_that_has_it(self):
        self.assertEqual(self.card()["mig"], "off")
        self.assertIn("has no MIG", self.refused("mig", "enable", PLAIN))
        self.assertIn("has no card", self.refused("mig", "enable", "1:2.3"))
        self.assertIn("mig enable", self.refused("mig", "create", CARD, "x"))
        for fault, says, mode in (("busy", "is in use", "off"),
                                  ("user", "needs root", "off"),
                                  ("reset", "waits for a reset", "pending")):
            self.assertIn(says,
                          self.refused("mig", "enable", CARD, fault=fault))
            self.assertEqual(self.card()["mig"], mode)
        self.host.ok("mig", "enable", CARD.upper())
        self.assertEqual((self.card()["mig"], self.card()["use"]),
                         ("on", "mig"))

    def test_2_instances_become_devices(self):
        self.assertIn("has 1g.10gb, 3g.40gb",
                      self.refused("mig", "create", CARD, "9g"))
        self.refused("mig", "create", CARD, "3g.40gb", fault="compute")
        made = [self.host.ok("mig", "create", CARD, "3g.40gb") for _ in "ab"]
        self.assertEqual(self.instances(), made)
        self.assertIn("no room",
                      self.refused("mig", "create", CARD, "3g.40gb"))
        self.assertRegex(self.host.ok("inventory", CARD),
                         r"\n1g.10gb +10 GiB +1\n3g.40gb +30 GiB +0")
        self.assertEqual(
            [(device["name"], f"MIG-{device['uuid']}", device["memory_bytes"])
             for device in self.host.query("devices")],
            [("gpu1", made[0], 30 * GIB), ("gpu2", made[1], 30 * GIB)])

    def test_3_a_tenant_gets_its_instance_for_cuda_alone(self):
        self.host.ok("create", "time-1of2", "--name", "a", "--device", "gpu2")
        self.assertEqual(
            self.host.ok("run", "a", "--", sys.executable, "-c", TENANT),
            self.instances()[1])
        self.assertIn("serves CUDA alone", self.host.vgpuctl(
            "run", "a", "--", "clinfo", "-l").stderr)

    def test_4_what_is_in_use_stays(self):
        idle, taken = before = self.instances()
        self.assertIn("it has vGPUs", self.refused("mig", "destroy", taken))
        self.assertIn("is in use",
                      self.refused("mig", "destroy", idle, fault="busy"))
        self.assertIn("has MIG instances",
                      self.refused("mig", "disable", CARD))
        self.assertEqual(self.instances(), before)
        self.assertEqual(len(self.host.query("devices")), 2)

    def test_5_all_of_it_can_be_undone(self):
        self.host.ok("destroy", "a")
        for instance in self.instances():
            self.host.ok("mig", "destroy", instance)
        self.assertEqual(self.card()["mig_profiles"][0]["available"], 7)
        self.host.ok("mig", "disable", CARD)
        device, = self.host.query("devices")
        self.assertEqual((device["name"], device["kind"]), ("gpu0", "cpu"))
        self.host.ok("create", "time-1of1")


if __name__ == "__main__":
    ktap.main()
