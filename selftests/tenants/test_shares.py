# SPDX-License-Identifier: MIT
"""What a tenant gets done, under limits that change and beside bad neighbours.

A program takes long to start under emulation, so the tests share two vGPUs,
each with a load that is paused between them.
"""

import contextlib
import os
import signal
import time
import unittest

import ktap
import processes
from daemon import MEDIATOR
from load import Load, rates
from tenant import Tenant, serve
from timeline import Tracer

STRETCH_SECONDS = 2
STRETCHES_MAX = 12
ENDLESS_STEPS = str(1 << 30)
HANG_SECONDS = 3
WAIT_MAX_NS = 100e6


def setUpModule():
    global a, b, load_a, load_b
    enter = unittest.enterModuleContext
    enter(serve(f"[device]\nhang_timeout = {HANG_SECONDS}s\n"))
    a, b = (enter(Tenant("time-1of4", "--name", name)) for name in "ab")
    # One at a time: a compilation that another waits for looks like a hang.
    load_a = enter(Load(a.prefix, "--kernel-us", "5000"))
    load_b = enter(Load(b.prefix, "--steps", load_a.ready()))
    load_b.ready()
    for load in load_a, load_b:
        load.go()
        load.pause()


def tearDownModule():
    for load in load_a, load_b:
        load.resume()
        load.finish()


class Case(unittest.TestCase):
    def tearDown(self):
        for tenant, load in (a, load_a), (b, load_b):
            load.pause()
            tenant.set("--weight", "400", "--priority", "normal",
                       "--cap", "none", "--bandwidth", "none")


class Limits(Case):
    def check_percent(self, percent, count):
        """count() gives a part and its whole, over a new stretch of time."""
        # Other programs disturb a short count, so it goes on while in doubt.
        part = whole = 0
        for _ in range(STRETCHES_MAX):
            part, whole = map(sum, zip((part, whole), count()))
            ktap.note(f"{100 * part / whole:.1f}%, for {percent}%")
            if abs(100 * part / whole - percent) <= 5:
                return
        self.fail(f"that is not within 5 points of {percent}%")

    def test_weights_and_priority(self):
        def first_of_both():
            work = rates([load_a, load_b], STRETCH_SECONDS)
            return work[0], sum(work)

        load_a.resume()
        load_b.resume()
        a.set("--weight", "1200")
        self.check_percent(75, first_of_both)
        b.set("--weight", "3600")
        self.check_percent(25, first_of_both)
        a.set("--priority", "high")
        self.check_percent(95, first_of_both)

    def test_a_cap_on_an_idle_device(self):
        def rate_under(cap):
            a.set("--cap", cap)
            return rates([load], STRETCH_SECONDS / 2)[0]

        # Under a cap, kernels go one at a time and the gaps are paid for. An
        # emulator makes each gap a millisecond or two, so kernels are long.
        steps = int(load_a.ready()) * (6 if MEDIATOR == "kernel" else 1)
        load = self.enterContext(Load(a.prefix, "--steps", str(steps)))
        load.go()
        self.check_percent(30, lambda: (rate_under("30"), rate_under("none")))
        load.finish()

    def test_bandwidth(self):
        load = self.enterContext(
            Load(a.prefix, "--steps", "1", "--copy-mib", "1"))
        load.go()
        for mib in 10, 25:
            a.set("--bandwidth", f"{mib}M")
            load.progress(0.2)
            self.check_percent(
                100, lambda: (rates([load], STRETCH_SECONDS)[0], mib))
        load.finish()


class Neighbours(Case):
    """a gets stuck with the lease, and then b wants the device."""

    def longest_wait(self, stick):
        with Tracer(a.host) as tracer, stick():
            stuck = time.monotonic_ns()
            load_b.resume(0.3)
            load_b.pause()
            timeline = tracer.finish()
        self.assertTrue(timeline.slices("gpu0/a", "lease"))
        self.assertGreater(timeline.slices("gpu0/b", "lease")[-1].end, stuck)
        return max((end - start for start, end, _ in
                    timeline.slices("gpu0/b", "wait")), default=0)

    def check_no_long_wait(self, stick):
        # A busy machine can make a timer late, but a fault shows every time.
        for _ in range(8):
            longest = self.longest_wait(contextlib.contextmanager(stick))
            ktap.note(f"the neighbour waited {longest / 1e6:.0f} ms at most")
            if longest <= WAIT_MAX_NS:
                return
        self.fail("that is too long")

    def test_a_stopped_client(self):
        def stick():
            load_a.resume()
            load_a.pause()
            yield

        self.check_no_long_wait(stick)

    def test_a_stopped_worker(self):
        def stick():
            load_a.resume()
            os.kill(worker, signal.SIGSTOP)
            try:
                yield
            finally:
                os.kill(worker, signal.SIGCONT)

        ktap.wait_for(lambda: len(a.workers()) == 1, "other workers to end")
        worker = processes.descendants(*a.workers())[-1]
        self.check_no_long_wait(stick)

    def test_a_user_event_that_does_not_fire(self):
        def stick():
            with a.holder() as ask:
                self.assertEqual([ask("alloc 1"), ask("block")], ["0", "0"])
                yield
                self.assertEqual([ask("fire"), ask("check")], ["0", "0"])

        self.check_no_long_wait(stick)

    def test_an_endless_kernel_which_ends_at_the_hang_timeout(self):
        def faults():
            return a.host.metrics("a")["vgpu_faults_total"]

        def stick():
            with Load(a.prefix, "--steps", ENDLESS_STEPS) as load:
                load.ready()
                busy, before = a["busy_ns"], faults()
                load.release()
                ktap.wait_for(lambda: a["busy_ns"] > busy + 100e6, "its start")
                start = time.monotonic()
                yield
                load_b.resume()
                self.assertEqual(load.wait(), 1, load.messages)
                load_b.pause()
            self.assertGreaterEqual(time.monotonic() - start, HANG_SECONDS)
            self.assertIn("failed with OpenCL error", load.messages)
            self.assertEqual(faults(), before + 1)

        self.check_no_long_wait(stick)


if __name__ == "__main__":
    ktap.main()
