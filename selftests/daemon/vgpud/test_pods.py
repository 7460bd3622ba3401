# SPDX-License-Identifier: MIT
"""The pod that a vGPU serves, as the device plugin tells it."""

import signal
import unittest

import ktap
from daemon import Daemon, mock_device

UUID = "4b20d080-1b54-4048-85b3-a6a62d165c01"


class Pods(unittest.TestCase):
    def setUp(self):
        self.host = self.enterContext(Daemon([mock_device()]))

    def create(self, **identity):
        return self.host.request("create", profile="time-1of4", identity={
            "name": "a", "uuid": UUID, **identity})

    def pod(self):
        vgpu = self.host.query("show", "a")
        return vgpu["namespace"], vgpu["pod"]

    def test_it_labels_every_series_and_outlasts_the_daemon(self):
        self.create(pod="team/train-0.x")
        self.host.stop(signal.SIGKILL)
        self.host.start()
        self.assertEqual(self.pod(), ("team", "train-0.x"))
        with self.host.fetch() as reply:
            own = [line for line in reply.read().decode().splitlines()
                   if 'vgpu="a"' in line]
        self.assertGreater(len(own), 10)
        for line in own:
            self.assertIn(',namespace="team",pod="train-0.x"', line)

    def test_it_goes_with_its_vgpu(self):
        self.create(pod="team/train")
        self.host.ok("destroy", "a")
        ktap.wait_for(lambda: not list(self.host.home.glob("run/pods/*")),
                      "its file to go")
        self.create()
        self.assertEqual(self.pod(), (None, None))

    def test_only_a_pods_name_is_taken(self):
        for text in ("", "a", "a/", "/b", "a/b/c", 'a/b"}', "a/B", "a/b\n",
                     "a/" + "b" * 400, 7):
            self.assertIn("'pod' is invalid", str(self.create(pod=text)))
        self.assertEqual(self.host.names(), [])


if __name__ == "__main__":
    ktap.main()
