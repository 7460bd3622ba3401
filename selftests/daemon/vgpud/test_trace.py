# SPDX-License-Identifier: MIT
"""vgpuctl trace, with the test as the workers."""

import os
import random
import signal
import time
import unittest
from pathlib import Path

import ktap
import socket_abi as abi
from daemon import NO_RESERVE, SEED, Daemon, mock_device
from timeline import Timeline, Tracer

RING = 16384
TURNS = 1024


class Trace(unittest.TestCase):
    def setUp(self):
        self.daemon = self.enterContext(
            Daemon([mock_device(0), mock_device(1)],
                   f"placement = first\n{NO_RESERVE}hang_timeout = 200ms\n"))

    def worker(self, name, *options):
        self.daemon.ok("create", "time-1of8", "--name", name, *options)
        client, worker = map(self.enterContext,
                             abi.open_channel(self.daemon, name))
        worker.client = client
        return worker

    def tracer(self):
        return self.enterContext(Tracer(self.daemon))

    def take_turns(self, worker, count):
        for _ in range(count):
            worker.report(abi.WANT)
            worker.report(abi.DRAINED, worker.wait("generation"))
            worker.wait("generation", 0)

    def test_a_lease_that_outlasts_the_trace_fills_it(self):
        worker = self.worker("a", "--device", "gpu1")
        self.worker("idle", "--device", "gpu0")
        worker.report(abi.WANT)
        worker.wait("generation")
        before = time.monotonic_ns()
        timeline = Timeline(self.daemon.ok("trace", "-", "--duration", "0.1s"))
        self.assertEqual(set(timeline.tracks), {"gpu0/idle", "gpu1/a"})
        (start, end, name), = timeline.tracks["gpu1/a"]
        self.assertEqual((name, timeline.tracks["gpu0/idle"]), ("lease", []))
        self.assertTrue(before < start < end - 100e6 < time.monotonic_ns())

    def test_a_hang_from_first_to_last(self):
        tracer = self.tracer()
        first, second = self.worker("a"), self.worker("b")
        first.report(abi.WANT)
        first.wait("generation")
        second.report(abi.WANT)
        first.wait("state", abi.HUNG)
        first.close()
        self.daemon.ok("destroy", "a", "--force")

        timeline = tracer.finish()
        lease, drain, hang, *_ = timeline.tracks["gpu0/a"]
        overrun, = timeline.tracks["gpu0/a (overruns)"]
        wait, heir = timeline.tracks["gpu0/b"]
        self.assertEqual(
            [piece.name for piece in (lease, drain, hang, wait, heir)],
            ["lease", "drain", "hang", "wait", "lease"])
        self.assertEqual({lease.end, drain.end, overrun.start, wait.end},
                         {heir.start})
        self.assertTrue(overrun.start < hang.start <= overrun.end)

    def test_the_slices_add_up_to_the_metrics_whatever_workers_say(self):
        rng = random.Random(SEED)
        workers = self.worker("a"), self.worker("b", "--cap", "10")
        tracer = self.tracer()
        for _ in range(3000):
            worker = rng.choice(workers)
            status = worker.status()
            worker.report(rng.randrange(4),
                          status.generation or status.revoked)
            worker.charge(0)
        for worker in workers:
            worker.client.close()
            worker.close()
        ktap.wait_for(lambda: not any(vgpu["channels"] for vgpu in
                                      self.daemon.query("list")), "the end")

        timeline = tracer.finish()
        self.assertEqual(timeline.dropped, 0)
        leases = sorted(timeline.slices("gpu0/a", "lease") +
                        timeline.slices("gpu0/b", "lease"))
        for earlier, later in zip(leases, leases[1:]):
            self.assertLessEqual(earlier.end, later.start)
        for name in "ab":
            track, vgpu = f"gpu0/{name}", self.daemon.query("show", name)
            # The metric leaves out a wait that was given up.
            grants = {lease.start for lease in timeline.slices(track, "lease")}
            self.assertEqual(vgpu["wait_ns"], sum(
                end - start for start, end, _ in timeline.slices(track, "wait")
                if end in grants))
            self.assertEqual(vgpu["throttled_ns"], sum(
                end - start
                for start, end, _ in timeline.slices(track, "throttled")))

    def test_a_slow_reader_counts_its_loss_and_harms_no_other(self):
        quiet, busy = self.worker("a", "--device", "gpu1"), self.worker("b")
        slow, quick = self.tracer(), self.tracer()
        os.kill(slow.process.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, slow.process.pid, os.WSTOPPED)
        quiet.report(abi.WANT)
        quiet.wait("generation")
        for done in range(0, RING // 4, TURNS):
            self.take_turns(busy, TURNS)
            ktap.wait_for(
                lambda: Path(quick.file.name).read_text().count("lease") >=
                done + TURNS, "the quick one to keep up")
        os.kill(slow.process.pid, signal.SIGCONT)
        ktap.wait_for(lambda: os.stat(slow.file.name).st_size > 10000,
                      "it to catch up")

        partial, whole = slow.finish(), quick.finish()
        self.assertEqual((whole.dropped, quick.messages), (0, ""))
        self.assertEqual(len(whole.slices("gpu0/b", "lease")), RING // 4)
        (when, count), = partial.gaps
        self.assertEqual(count, partial.dropped)
        self.assertIn(f"{count} events were dropped", slow.messages)
        self.assertEqual(partial.slices("gpu0/b", "lease")[-100:],
                         whole.slices("gpu0/b", "lease")[-100:])
        self.assertGreater(partial.slices("gpu1/a", "lease")[-1].start, when)

    def test_the_file_is_whole_if_the_daemon_dies(self):
        self.worker("a")
        tracer = self.tracer()
        self.daemon.stop(signal.SIGKILL)
        self.assertEqual(list(tracer.wait(1).tracks), ["gpu0/a"])
        self.assertIn("lost the connection", tracer.messages)

    def test_a_file_that_cannot_be_written(self):
        for path, says in (("/dev/full", "No space"),
                           (f"{self.daemon.home}/no/such", "No such")):
            result = self.daemon.vgpuctl("trace", path)
            self.assertEqual(result.returncode, 1)
            self.assertIn(f"cannot write {path}: {says}", result.stderr)


if __name__ == "__main__":
    ktap.main()
