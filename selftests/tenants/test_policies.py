# SPDX-License-Identifier: MIT
"""The equal and fixed policies on PoCL, by the work that tenants get done."""

import unittest

import daemon
import ktap
from load import Load, rates
from tenant import Tenant, serve

STRETCH_SECONDS = 2
STRETCHES_MAX = 12


class Policies(unittest.TestCase):
    def serve(self, policy):
        self.enterContext(serve(f"[device]\npolicy = {policy}\nslice = 30ms"))
        device = daemon.Host().query("devices")[0]
        self.assertEqual((device["policy"], device["time_slice_us"]),
                         (policy, 30000))
        self.assertRegex(daemon.Host().ok("devices"), f"{policy} +30 ms")

    def check_ratio(self, measure, percent):
        # Other programs disturb a short count, so it goes on while in doubt.
        part = whole = 0
        for _ in range(STRETCHES_MAX):
            more = measure()
            part, whole = part + more[0], whole + more[1]
            ktap.note(f"{100 * part / whole:.1f}%, for {percent}%")
            if abs(100 * part / whole - percent) <= 5:
                return
        self.fail(f"that is not within 5 points of {percent}%")

    def test_equal_shares_ignore_weights(self):
        self.serve("equal")
        tenants = [self.enterContext(Tenant("time-1of4", "--weight", weight))
                   for weight in ("900", "100")]
        first = self.enterContext(
            Load(tenants[0].prefix, "--kernel-us", "10000"))
        loads = [first, self.enterContext(
            Load(tenants[1].prefix, "--steps", first.ready()))]
        loads[1].ready()
        first.go()
        ktap.wait_for(lambda: tenants[0]["throttled_ns"],
                      "the idle neighbour's turns to go unused")
        loads[1].go()

        def measure():
            work = rates(loads, STRETCH_SECONDS)
            return work[0], sum(work)

        self.check_ratio(measure, 50)
        for load in loads:
            load.finish()

    def test_a_fixed_share_holds_on_an_idle_device(self):
        self.serve("fixed")
        tenant = self.enterContext(Tenant("time-1of4"))
        # Long beside an emulator's gaps between kernels, which are paid for.
        load = self.enterContext(Load(tenant.prefix, "--kernel-us", "30000"))
        load.go()

        def rate_at(weight):
            tenant.set("--weight", weight)
            load.progress(0.1)
            return rates([load], STRETCH_SECONDS)[0]

        self.check_ratio(lambda: (rate_at("400"), rate_at("1600")), 25)
        load.finish()

        refusal = tenant.host.vgpuctl("create", "time-1of16")
        self.assertIn("fixed policy 0 of 1600 is free", refusal.stderr)
        refusal = tenant.host.vgpuctl("set", tenant.uuid, "--weight", "1601")
        self.assertIn("under the fixed policy 0 more is free", refusal.stderr)


if __name__ == "__main__":
    ktap.main()
