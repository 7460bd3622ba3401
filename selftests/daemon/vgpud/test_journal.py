# SPDX-License-Identifier: MIT
"""Whose events the journal keeps when it is full."""

import random
import unittest

import direct
import fake_cuda
import ktap
from daemon import SEED

ENTRIES = 1024


class Journal(unittest.TestCase):
    def setUp(self):
        self.host = self.enterContext(fake_cuda.daemon())

    def do(self, command, **fields):
        reply = self.host.request(command, **fields)
        self.assertIn("result", reply)
        return reply["result"]

    def create(self, name, **identity):
        return self.do("create", profile="time-1of16",
                       identity={"name": name, **identity})

    def check_kept(self, before):
        after = self.do("events")
        self.assertEqual(len(after), ENTRIES)
        self.assertEqual([event for event in before if event not in after], [])
        order = [event["sequence"] for event in after]
        self.assertEqual(order, sorted(set(order)))

    def test_a_tenant_flushes_only_its_own_comings_and_goings(self):
        direct.Client(self.create("quiet")["path"]).open().close()
        ktap.wait_for(lambda: self.do("events")[-1]["event"] == "closed",
                      "the channel to close")
        path = self.create("noisy")["path"]
        self.do("set", vgpu="noisy", limits={"cap": "5"})
        before = self.do("events")
        for _ in range(ENTRIES * 2 // 3):
            direct.Client(path).open().close()
        self.check_kept(before)

    def test_pods_that_come_and_go_flush_only_their_namespaces(self):
        self.create("ended", pod="quiet/a")
        self.do("destroy", vgpu="ended")
        self.create("running", pod="noisy/a")
        before = self.do("events")
        for index in range(ENTRIES * 2 // 3):
            self.create("brief", pod=f"noisy/p{index}")
            self.do("destroy", vgpu="brief")
        self.check_kept(before)

    def test_each_vgpu_keeps_its_latest_up_to_an_equal_share(self):
        dice, made = random.Random(SEED), {name: [] for name in "abcde"}
        for name in made:
            self.create(name)
        rates = [dice.random() ** 3 for _ in made]
        for weight in range(1000, 1000 + 2 * ENTRIES):
            name, = dice.choices(list(made), rates)
            self.do("set", vgpu=name, limits={"weight": str(weight)})
            made[name].append(f"weight {weight}")
        events = self.do("events")
        for name, details in made.items():
            kept = [event["detail"] for event in events
                    if (event["name"], event["event"]) == (name, "changed")]
            self.assertEqual(kept, details[len(details) - len(kept):])
            self.assertGreaterEqual(
                len(kept), min(len(details), ENTRIES // (len(made) + 1)))


if __name__ == "__main__":
    ktap.main()
