# SPDX-License-Identifier: MIT
"""What crosses the network, and what happens when that stops."""

import subprocess
import unittest
from pathlib import Path

import ktap
import processes
import suite
import tenant
from exported import LISTEN, Cable, Exported
from tapfile import FAIL

LOST = "-5"  # CL_OUT_OF_RESOURCES


def setUpModule():
    unittest.enterModuleContext(tenant.serve(LISTEN))


class Link(unittest.TestCase):
    def setUp(self):
        self.vgpu = self.enterContext(Exported("time-1of4"))

    def cable(self, *options):
        cable = Cable(self.vgpu.credential["address"], *options)
        self.vgpu.forge(address=cable.address)
        return self.enterContext(cable)

    def hold(self):
        client = self.enterContext(subprocess.Popen(
            [*self.vgpu.prefix, "vgpu-hold"], text=True, bufsize=1,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            stderr=subprocess.PIPE))
        self.addCleanup(client.kill)
        print("alloc 8", file=client.stdin)
        self.assertEqual(client.stdout.readline(), "0\n")
        self.assertGreater(self.vgpu["memory_used_bytes"], 0)
        return client

    def wait_for_its_memory(self):
        ktap.wait_for(lambda: not self.vgpu["memory_used_bytes"],
                      "its memory to come back")

    def check_lost(self, client, cause):
        output, errors = client.communicate("check\n", timeout=60)
        self.assertEqual(output.split()[0], LOST)
        self.assertRegex(errors, cause)

    def test_the_icds_own_tests_pass_over_it(self):
        for test in filter(lambda test: test.startswith(suite.ON_A_VGPU) and
                           test.endswith(".c"), suite.find()):
            cases, output = suite.execute(
                [*self.vgpu.prefix, suite.command(test)[-1]],
                self.vgpu.host.env, 200)
            self.assertFalse([case for case in cases if case.outcome == FAIL],
                             f"{test}:\n{output}")

    def test_records_may_arrive_in_any_pieces(self):
        self.cable(7)
        self.assertEqual(self.hold().communicate("check\n")[0], "0\n")

    def test_launches_are_batched_and_nothing_is_in_the_clear(self):
        cable = self.cable()
        subprocess.run([*self.vgpu.prefix, "vgpu-measure", "idle"],
                       input=b"\n", stdout=subprocess.DEVNULL, check=True)
        # It has made 1,000 launches with events.
        self.assertLess(cable.turns, 500)
        self.assertGreater(len(cable.seen), 1000 * 8)
        self.assertNotIn(b"kernel void", cable.seen)

    def test_both_ends_notice_a_pulled_cable(self):
        cable = self.cable()
        client = self.hold()
        cable.pull()
        self.check_lost(client, "lost 127.0.0.1:.* silent for 8 s")
        self.wait_for_its_memory()

    def test_a_killed_client_gives_its_memory_back(self):
        self.hold().kill()
        self.wait_for_its_memory()

    def test_a_destroyed_vgpu_says_so(self):
        client = self.hold()
        workers = self.vgpu.workers()
        self.vgpu.destroy()
        ktap.wait_for(lambda: not any(map(processes.running, workers)),
                      "its worker to end")
        self.check_lost(client, "destroyed")

    def test_a_vgpus_revocation_ends_one_whose_record_is_damaged(self):
        client = self.hold()
        state = Path(self.vgpu.host.env["XDG_STATE_HOME"])
        record, = state.rglob(f"{self.vgpu.credential['id']}.json")
        record.write_text("{")
        self.vgpu.export()
        self.vgpu.host.ok("revoke", self.vgpu.uuid)
        self.wait_for_its_memory()
        self.check_lost(client, "revoked")

    def test_a_credential_expires_under_its_user(self):
        self.vgpu.export("--expires", "6s")
        client = self.hold()
        self.wait_for_its_memory()
        self.check_lost(client, "has expired")
        result = subprocess.run([*self.vgpu.prefix, "true"], text=True,
                                capture_output=True)
        self.assertIn("refuses: the credential has expired", result.stderr)


if __name__ == "__main__":
    ktap.main()
