# SPDX-License-Identifier: MIT
"""Workers' use beside the drivers' own accounts, which here are fakes."""

import json
import subprocess
import tempfile
import unittest
from pathlib import Path

import fake_cuda
import ktap
import socket_abi as abi
from daemon import GIB, NO_RESERVE, Daemon, stage

AMDGPU = """pos:\t0
drm-driver:\tamdgpu
drm-pdev:\t0000:03:00.0
drm-client-id:\t{}
drm-memory-vram:\t2048 KiB
drm-memory-gtt:\t4096 KiB
drm-resident-vram:\t2 MiB
drm-engine-gfx:\t100 ns
drm-engine-compute:\t7000 ns
drm-engine-capacity-compute:\t99999
"""


class Fdinfo(unittest.TestCase):
    def test_a_worker_is_counted_with_its_family_and_each_client_once(self):
        proc = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for pid, parent, clients in ((10, 1, []), (11, 10, [5, 5]),
                                     (12, 11, [5, 6]), (20, 1, []),
                                     (30, 1, [7])):
            folder = proc / f"{pid}/fdinfo"
            folder.mkdir(parents=True)
            (folder / "../stat").write_text(f"{pid} (a) S 30 (b) S {parent} 0")
            (folder / "0").write_text("pos:\t0\n")
            for fd, client in enumerate(clients, 3):
                (folder / str(fd)).write_text(AMDGPU.format(client))
        report = subprocess.check_output(
            [stage() / "lib/vgpu/vgpu-audit", "", proc, "1000", "10", "20"])
        self.assertEqual(json.loads(report), {
            "10": {"memory_bytes": 4 << 20, "busy_ns": 14000}, "20": {}})


class Nvml(unittest.TestCase):
    def setUp(self):
        self.host = Daemon([fake_cuda.card(0)],
                           "audit_period = 100ms\n" + NO_RESERVE)
        self.host.env["FAKE_USE"] = str(self.host.home / "use")
        self.enterContext(self.host).ok("create", "time-1of4", "--name", "a")
        _, self.worker = map(self.enterContext,
                             abi.open_channel(self.host, "a"))

    def driver_says(self, size, percent):
        (self.host.home / "use").write_text(
            f"{self.worker.pid} {size} {percent}")

    def check_reported_until(self, words, mend):
        self.assertIn(words, ktap.wait_for(self.host.problems, "a report"))
        self.assertIn("a uses more of gpu0", self.host.log())
        mend()
        ktap.wait_for(lambda: not self.host.problems(), "it to be withdrawn")

    def test_memory_that_is_not_charged(self):
        self.driver_says(3 * GIB, 0)
        self.check_reported_until("hold 3 GiB, and are charged 0",
                                  lambda: self.worker.charge(3 * GIB))

    def test_work_outside_a_lease(self):
        self.driver_says(0, 80)
        self.check_reported_until("ran for 80% of the time, and their leases "
                                  "for 0%",
                                  lambda: self.worker.report(abi.WANT))


if __name__ == "__main__":
    ktap.main()
