# SPDX-License-Identifier: MIT
"""Which device a new vGPU goes to, when its creator names none."""

import random
import unittest

import ktap
from daemon import GIB, NO_RESERVE, SEED, Daemon, mock_device

DEVICES = [mock_device(0), mock_device(1, memory_bytes=32 * GIB),
           mock_device(2)]


class Placement(unittest.TestCase):
    def start(self, config):
        self.host = self.enterContext(Daemon(DEVICES, config + NO_RESERVE))

    def place(self, *args):
        return self.host.query("create", *args)["device"]

    def test_it_spreads_by_default(self):
        self.start("")
        self.assertEqual([self.place("time-1of4") for _ in range(4)],
                         ["gpu0", "gpu1", "gpu2", "gpu0"])
        self.assertEqual(self.place("time-1of4", "--device", "gpu0"), "gpu0")

    def test_packing_keeps_whole_devices_free(self):
        self.start("placement = Pack\n")
        self.place("time-1of2", "--device", "gpu2")
        self.assertEqual([self.place(f"time-1of{n}") for n in (4, 2, 4, 1)],
                         ["gpu2", "gpu0", "gpu2", "gpu1"])

    def test_any_sequence_follows_the_policy_of_the_moment(self):
        self.start("")
        dice, made = random.Random(SEED), []
        free = dict.fromkeys(("gpu0", "gpu1", "gpu2"), 16)
        for _ in range(60):
            policy, sign = dice.choice([("spread", -1), ("pack", 1),
                                        ("first", 0)])
            self.host.configure(f"placement = {policy}\n{NO_RESERVE}")
            self.host.ok("reload")
            size = dice.choice([1, 2, 4, 8])
            fits = [name for name in free if free[name] >= size]
            if fits:
                vgpu = self.host.query("create", f"time-1of{16 // size}")
                self.assertEqual(vgpu["device"],
                                 min(fits, key=lambda at: sign * free[at]))
                free[vgpu["device"]] -= size
                made.append((vgpu, size))
            else:
                self.assertEqual(self.host.vgpuctl(
                    "create", f"time-1of{16 // size}").returncode, 1)
            if not fits or dice.random() < 0.3:
                vgpu, size = made.pop(dice.randrange(len(made)))
                self.host.ok("destroy", vgpu["uuid"])
                free[vgpu["device"]] += size


if __name__ == "__main__":
    ktap.main()
