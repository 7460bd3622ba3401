# SPDX-License-Identifier: MIT
"""A death returns its memory, hangs nobody and leaves neighbours running."""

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
        cls.neighbour.go()

    @classmethod
    def tearDownClass(cls):
        cls.neighbour.finish()

    def start(self, tenant=None, steps=None):
        """Returns a client that is ready, its worker, and all under that."""
        tenant = tenant or self.tenant
        load = self.enterContext(
            Load(tenant.prefix, "--hold-mib", str(HELD_MIB),
                 "--steps", steps or self.neighbour.ready()))
        load.ready()
        self.assertGreaterEqual(tenant["memory_used_bytes"], HELD_MIB << 20)
        worker, = tenant.workers()
        return load, [worker, *processes.descendants(worker)]

    def check_gone(self, workers):
        ktap.wait_for(lambda: not any(map(processes.running, workers)),
                      "the worker to end")
        ktap.wait_for(lambda: not self.tenant["memory_used_bytes"] and
                      not self.tenant["channels"], "the memory to come back")
        self.neighbour.progress()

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

    def test_a_stopped_worker_goes_on_later(self):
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

    def test_a_vgpu_destroyed_in_use(self):
        tenant = self.enterContext(Tenant("time-1of4"))
        load, workers = self.start(tenant)
        load.go()
        tenant.destroy()
        self.check_told(load)
        self.check_gone(workers)

    def test_the_vgpu_still_works_afterwards(self):
        load, workers = self.start()
        load.go()
        load.finish()
        self.check_gone(workers)


if __name__ == "__main__":
    ktap.main()
