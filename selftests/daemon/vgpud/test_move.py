# SPDX-License-Identifier: MIT
"""What vgpud refuses to move, and how it puts a failed move back."""

import errno
import unittest
from concurrent.futures import ThreadPoolExecutor

import ktap
import socket_abi as abi
from daemon import Daemon, mock_device


class Moves(unittest.TestCase):
    def setUp(self):
        self.host = self.enterContext(Daemon(
            [mock_device(0, name="Twin"), mock_device(1, name="Twin"),
             mock_device(2)]))
        self.host.ok("create", "time-1of4", "--name", "a", "--device", "gpu0",
                     "--persistent")

    def move(self):
        return self.host.vgpuctl("move", "a", "--device", "gpu1")

    def place(self):
        vgpu = self.host.query("show", "a")
        return vgpu["device"], vgpu["state"]

    def test_each_refusal_names_its_cause(self):
        for words, status, text in (
                ("a", 2, "give the --device"),
                ("b --device gpu1", 1, "there is no vGPU 'b'"),
                ("a --device gpu7", 1, "there is no device 'gpu7'"),
                ("a --device gpu2", 1, "another model")):
            result = self.host.vgpuctl("move", *words.split())
            self.assertEqual(result.returncode, status)
            self.assertIn(text, result.stderr)

    def test_a_persistent_vgpu_comes_back_on_its_new_device(self):
        self.assertEqual(self.move().stderr, "")
        self.host.reboot()
        self.assertEqual(self.place(), ("gpu1", "idle"))

    def test_a_direct_channel_neither_pages_nor_moves(self):
        end = self.enterContext(abi.connect(self.host, "a"))
        self.assertEqual(end.call(abi.OPEN_DIRECT).result, 0)
        self.assertEqual(end.charge(1, abi.CHARGE_BUFFER).result, -errno.EPERM)
        self.assertEqual(end.charge(1 << 20).result, 0)
        self.assertIn("it has a CUDA program", self.move().stderr)
        self.assertEqual(self.place(), ("gpu0", "in-use"))
        self.assertRegex(self.host.vgpuctl("suspend", "a").stderr,
                         "warning: 1.* stay on the device")

    def test_a_worker_that_cannot_follow_has_it_put_back(self):
        _, worker = map(self.enterContext, abi.open_channel(self.host, "a"))
        for size in 0, 1 << 20:
            self.assertEqual(worker.charge(size, abi.CHARGE_BUFFER).result, 0)
        with ThreadPoolExecutor() as pool:
            moving = pool.submit(self.move)
            for order, device in enumerate(("gpu0", "gpu1", None, "gpu0"), 1):
                worker.wait("paging", order)
                self.assertIn(device, (None, self.place()[0]))
                worker.report(abi.PAGING_FAILED if device == "gpu1"
                              else abi.PAGED, order)
        self.assertRegex(moving.result().stderr,
                         "cannot go on .* it runs on where it was")
        self.assertEqual(self.place(), ("gpu0", "in-use"))


if __name__ == "__main__":
    ktap.main()
