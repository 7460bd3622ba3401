# SPDX-License-Identifier: MIT
"""The tracepoints and /dev/vgpu-trace."""

import os
import re
import struct
import subprocess
import unittest
from pathlib import Path

import kernel
import ktap
from chardev import refused

RECORD = struct.Struct("QQI4x16s64s64s")
RING = 16384
WAITING, LEASED, DRAINING = 1, 2, 4
TRACING = Path("/sys/kernel/tracing")


class Trace(kernel.DeviceTest):
    def reader(self):
        fd = os.open("/dev/vgpu-trace", os.O_RDONLY)
        self.addCleanup(os.close, fd)
        return fd

    def read(self, fd):
        """The name, state and drops of each record."""
        data = os.read(fd, 2 * RING * RECORD.size)
        return [(name.rstrip(b"\0").decode(), state, dropped)
                for _, dropped, state, _, name, _ in RECORD.iter_unpack(data)]

    def test_a_reader_gets_the_present_and_then_each_change(self):
        first, second = (self.vgpu(name).connect()[1] for name in "ab")
        first.report("WANT")
        fd = self.reader()
        self.assertCountEqual(self.read(fd), [("a", LEASED, 0), ("b", 0, 0)])
        with refused("EAGAIN"):
            self.read(fd)
        second.report("WANT")
        ktap.wait_for(lambda: second.status()[1], "the lease")
        with refused("EINVAL"):
            os.read(fd, RECORD.size - 1)
        records = self.read(fd)
        self.assertEqual(records[:2],
                         [("b", WAITING, 0), ("a", LEASED | DRAINING, 0)])
        self.assertIn(("b", LEASED, 0), records)

    def test_a_slow_reader_learns_its_loss_and_the_present(self):
        self.vgpu("quiet")
        worker = self.vgpu().connect()[1]
        fd = self.reader()
        worker.report("WANT")
        generation = worker.status()[1]
        self.read(fd)
        for turn in range(RING // 4):
            worker.report("DRAINED", generation + turn)
            worker.report("WANT")
        records = self.read(fd)
        self.assertGreater(records[0][2], RING // 2)
        self.assertFalse(any(dropped for _, _, dropped in records[1:]))
        self.assertCountEqual(records[-2:],
                              [("quiet", 0, 0), ("a", LEASED, 0)])

    def test_it_takes_privilege(self):
        with kernel.unprivileged(), refused("EACCES"):
            self.reader()

    @unittest.skipUnless(TRACING.exists(), "the kernel has no tracing")
    def test_tracepoints_name_the_vgpu(self):
        subprocess.run(["mount", "-t", "tracefs", "none", TRACING], check=True)
        self.addCleanup(subprocess.run, ["umount", TRACING], check=True)
        switch = TRACING / "events/vgpu/enable"
        switch.write_text("1")
        self.addCleanup(switch.write_text, "0")
        worker = self.vgpu().connect()[1]
        worker.report("WANT")
        worker.report("DRAINED", worker.status()[1])
        self.assertEqual(
            re.findall(r"vgpu_(\w+): device=test0 name=a\n",
                       (TRACING / "trace").read_text()),
            ["wait_begin", "wait_end", "lease_begin", "revoke", "lease_end"])


if __name__ == "__main__":
    ktap.main()
