# SPDX-License-Identifier: MIT
"""Space vGPUs on PoCL: the processors of their threads, and the work done."""

import contextlib
import os
import unittest

import daemon
import ktap
import processes
from load import Load, rates
from tenant import Tenant, serve

EVERY = frozenset(os.sched_getaffinity(0))


def setUpModule():
    unittest.enterModuleContext(serve())


def processors(tenant):
    """Where all of the worker's threads may run, or None if they differ."""
    family = {pid for root in tenant.workers()
              for pid in (root, *processes.descendants(root))}
    found = set()
    for pid in family:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            threads = os.listdir(f"/proc/{pid}/task")
            if len(threads) > 1:
                found |= {frozenset(os.sched_getaffinity(int(thread)))
                          for thread in threads}
    return found.pop() if len(found) == 1 else None


def available():
    return {profile["name"]: profile["available"]
            for profile in daemon.Host().query("profiles")}


@unittest.skipIf(len(EVERY) < 2, "one processor cannot be divided")
class Space(unittest.TestCase):
    def start(self, *tenants):
        loads = [self.enterContext(Load(tenant.prefix, "--kernel-us", "10000"))
                 for tenant in tenants]
        for load in loads:
            load.ready()
        return loads

    def check_both_run_at_once(self, tenants, loads):
        before = [tenant["wait_ns"] for tenant in tenants]
        self.assertTrue(all(rates(loads, 1)))
        for tenant, waited in zip(tenants, before):
            self.assertEqual(tenant["wait_ns"], waited)

    def test_space_vgpus_run_together_on_processors_of_their_own(self):
        tenants = [self.enterContext(Tenant("space-1of2")) for _ in range(2)]
        self.assertEqual(available()["space-1of2"], 0)
        loads = self.start(*tenants)
        for load in loads:
            load.go()
        self.check_both_run_at_once(tenants, loads)
        first, second = map(processors, tenants)
        self.assertTrue(first and second and not first & second)

        # Nothing is lent to a space vGPU.
        loads[1].finish()
        loads[0].progress(0.2)
        self.assertEqual(processors(tenants[0]), first)
        loads[0].finish()

    def test_a_time_vgpu_borrows_slices_while_their_owner_is_idle(self):
        tenants = time, space = [self.enterContext(Tenant(profile)) for profile
                                 in ("time-1of4", "space-1of2")]
        loads = self.start(*tenants)
        own = processors(space)
        self.assertLess(own, EVERY)

        def expect(wanted, what):
            ktap.wait_for(lambda: processors(time) == wanted, what)

        loads[0].go()
        expect(EVERY, "the idle slices to be lent")
        loads[1].go()
        expect(EVERY - own, "the owner to get its slices back")
        self.check_both_run_at_once(tenants, loads)
        loads[1].finish()
        expect(EVERY, "the slices to be lent again")
        loads[0].finish()

    def test_time_vgpus_keep_a_slice(self):
        host = daemon.Host()
        slices = host.query("devices")[0]["slices"]
        self.assertEqual({name for name in available() if "space" in name},
                         {f"space-1of{n}" for n in (2, 4, 8) if n <= slices})
        with Tenant("time-1of16"), Tenant("space-1of2", "--memory", "1%") as a:
            self.assertEqual((a["mode"], a["slices"]), ("space", slices // 2))
            a.set("--cap", "50")
            self.assertEqual(host.query("devices")[0]["slices_free"],
                             slices - slices // 2)
            self.assertEqual(available()["space-1of2"], slices % 2)
            if not slices % 2:
                self.assertIn("the time vGPUs keep one",
                              host.vgpuctl("create", "space-1of2").stderr)
        self.assertEqual(available()["space-1of2"], 2)


if __name__ == "__main__":
    ktap.main()
