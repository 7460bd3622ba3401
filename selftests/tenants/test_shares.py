# SPDX-License-Identifier: MIT
"""Weights divide the work that saturating tenants get done."""

import unittest

import ktap
from load import Load, rates
from tenant import Tenant, serve

STRETCH_SECONDS = 4
STRETCHES_MAX = 8


def setUpModule():
    unittest.enterModuleContext(serve())


class Shares(unittest.TestCase):
    def check_split(self, loads, percent):
        # Other programs disturb a short count, so it goes on while in doubt.
        work = [0, 0]
        for _ in range(STRETCHES_MAX):
            work = [a + b for a, b in zip(work, rates(loads, STRETCH_SECONDS))]
            part = 100 * work[0] / sum(work)
            ktap.note(f"the first tenant has done {part:.1f}% of the work")
            if abs(part - percent) <= 5:
                return
        self.fail(f"that is not within 5 points of {percent}%")

    def test_weights_hold_and_change_while_tenants_run(self):
        tenants = [self.enterContext(Tenant("time-1of4", "--weight", weight))
                   for weight in ("300", "100")]
        first = self.enterContext(
            Load(tenants[0].prefix, "--kernel-us", "10000"))
        loads = [first, self.enterContext(
            Load(tenants[1].prefix, "--steps", first.ready()))]
        loads[1].ready()
        for load in loads:
            load.go()

        self.check_split(loads, 75)
        tenants[1].set("--weight", "900")
        self.check_split(loads, 25)
        for load in loads:
            load.finish()


if __name__ == "__main__":
    ktap.main()
