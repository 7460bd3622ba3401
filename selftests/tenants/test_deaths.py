# SPDX-License-Identifier: MIT
"""A death returns its memory, hangs nobody and leaves neighbours running.

The victims share one vGPU, in the order of their names, which shows that it
stays usable and spares each a compilation.
"""

import os
import signal
import unittest

import ktap
import processes
from load import Load
from tenant import Tenant, serve

HELD_MIB = 32
ENDLESS_STEPS = str(1 << 30)


def setUpModule():
    unittest.enterModuleContext(serve())


class Deaths(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        other = cls.enterClassContext(Tenant("time-1of4"))
        cls.tenant = cls.enterClassContext(Tenant("time-1of4"))
        cls.neighbour = cls.enterClassContext(Load(other.prefix))
        with Load(cls.tenant.prefix, "--steps", "1") as compiling:
            compiling.ready()
        cls.neighbour.ready()
        # The cap leaves an emulated machine the time to start the victims.
        other.set("--cap", "10")
        cls.neighbour.go()

    @classmethod
    def tearDownClass(cls):
        cls.neighbour.finish()

    def start(self, steps=None):
        """Returns a client that is ready, its worker, and all under that."""
        tenant = self.tenant
        load = self.enterContext(
            Load(tenant.prefix, "--hold-mib", str(HELD_MIB),
                 "--steps", steps or self.neighbour.ready()))
        load.ready()
        self.assertGreaterEqual(tenant["memory_used_bytes"], HELD_MIB << 20)
        # The worker of the client before may still be on its way out.
        worker, = ktap.wait_for(
            lambda: len(found := tenant.workers()) == 1 and found,
            "one worker")
        return load, [worker, *processes.descendants(worker)]

    def check_ended(self, workers):
        ktap.wait_for(lambda: not any(map(processes.running, workers)),
                      "the worker to end")
        self.neighbour.progress()

    def check_gone(self, workers):
        self.check_ended(workers)
        ktap.wait_for(lambda: not self.tenant["memory_used_bytes"] and
                      not self.tenant["channels"], "the memory to come back")

    def check_told(self, load):
        self.assertEqual(load.wait(), 1, load.messages)
        self.assertIn("failed with OpenCL error", load.messages)

    def test_a_busy_client(self):
        load, workers = self.start()
        load.go()
        load.process.kill()
        self.check_gone(workers)

    def test_a_client_in_an_endless_kernel(self):
        load, workers = self.start(steps=ENDLESS_STEPS)
        before = self.tenant["busy_ns"]
        load.release()
        ktap.wait_for(lambda: self.tenant["busy_ns"] > before + 200e6,
                      "the kernel to outlast its grace")
        self.neighbour.progress()
        load.process.kill()
        self.check_gone(workers)

    def test_a_busy_worker(self):
        faults = self.tenant["faults"]
        load, workers = self.start()
        load.go()
        os.kill(workers[0], signal.SIGKILL)
        self.check_told(load)
        self.check_gone(workers)
        self.assertEqual(self.tenant["faults"], faults + 1)

    def test_a_worker_that_is_only_stopped_goes_on(self):
        load, workers = self.start()
        load.go()
        os.kill(workers[-1], signal.SIGSTOP)
        try:
            self.neighbour.progress(0.5)
        finally:
            os.kill(workers[-1], signal.SIGCONT)
        load.progress()
        load.finish()
        self.check_gone(workers)

    def test_the_vgpu_itself_last_of_all(self):
        load, workers = self.start()
        load.go()
        host, last = self.tenant.host, self.tenant["busy_ns"]
        device = self.tenant["device"]
        self.tenant.destroy()
        self.check_told(load)
        self.check_ended(workers)
        # No scrape ever saw it, and its device's counters have its use.
        ktap.wait_for(lambda: len(host.names()) == 1, "it to leave the list")
        rest = host.query("list")[0]["busy_ns"]
        totals = host.metrics(device, of="device")
        self.assertGreaterEqual(totals["vgpu_device_busy_seconds_total"],
                                (last + rest) / 1e9)


if __name__ == "__main__":
    ktap.main()
