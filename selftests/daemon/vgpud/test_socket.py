# SPDX-License-Identifier: MIT
"""The userspace mediator, with the test as both client and worker."""

import contextlib
import errno
import mmap
import os
import random
import resource
import select
import signal
import struct
import unittest
import uuid

import direct
import ktap
import socket_abi as abi
from daemon import GIB, NO_RESERVE, SEED, Daemon, mock_device

MIB = 1 << 20


class Case(unittest.TestCase):
    def setUp(self):
        self.daemon = self.enterContext(Daemon(
            [mock_device()], NO_RESERVE + "hang_timeout = 1s\n"))
        self.uuid = self.daemon.ok("create", "time-1of4", "--name", "a")
        self.daemon.ok("create", "time-1of4", "--name", "b")

    def connect(self, name="a"):
        return self.enterContext(abi.connect(self.daemon, name))

    def channel(self, name="a"):
        return [self.enterContext(end)
                for end in abi.open_channel(self.daemon, name)]

    def await_field(self, field, value, name="a"):
        ktap.wait_for(lambda: self.daemon.query("show", name)[field] == value,
                      f"{field} to be {value}")

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.daemon.mediator()}/fd"))


class Requests(Case):
    def test_info_and_capabilities_need_no_channel(self):
        client = self.connect()
        info = struct.unpack("III4xQQ16s64s", client.call(abi.GET_INFO).data)
        self.assertEqual(info, (1, 4, 21, 4 * GIB, 0,
                                uuid.UUID(self.uuid).bytes,
                                b"a".ljust(64, b"\0")))
        reply = client.call(abi.GET_CAPABILITIES, struct.pack("QI", 0, 21))
        self.assertEqual(reply.data[16:].hex(), mock_device()["capabilities"])
        short = client.call(abi.GET_CAPABILITIES, struct.pack("QI", 0, 20))
        self.assertEqual(short[:2],
                         (-errno.ENOSPC, struct.pack("QII", 0, 21, 0)))
        self.assertEqual(client.window(abi.WINDOW_ALLOC, 4096).result,
                         -errno.ENOTCONN)
        self.assertEqual(self.daemon.query("show", "a")["channels"], 0)

    def test_a_worker_gets_its_channel_and_nothing_else(self):
        client, worker = self.channel()
        client.wait("state", abi.LIVE)
        # The last is the listing's own.
        self.assertEqual(worker.inherited, "0,1,2,3,4")
        self.assertEqual(worker.args[:5], ["--device", "libmock.so#0#0",
                                           "--channel", "3", "--cache-dir"])
        self.assertNotIn("--no-sandbox", worker.args)

    def test_each_vgpu_has_a_cache_of_its_own(self):
        caches = [self.channel(name)[1].args[5] for name in "aab"]
        self.assertEqual(caches[0], caches[1])
        self.assertNotEqual(caches[0], caches[2])
        self.assertTrue(all(map(os.path.isdir, caches)))

    def test_each_end_is_refused_the_requests_of_the_other(self):
        client, worker = self.channel()
        self.assertEqual(client.charge(1).result, -errno.ENOTTY)
        self.assertEqual(client.call(abi.OPEN_CHANNEL).result, -errno.EBUSY)
        self.assertEqual(worker.window(abi.WINDOW_ALLOC, 4096).result,
                         -errno.ENOTTY)
        self.assertEqual(worker.call(abi.OPEN_CHANNEL).result, -errno.ENOTTY)

    def test_the_ends_wake_each_other(self):
        client, worker = self.channel()
        for one, other in (client, worker), (worker, client):
            os.eventfd_write(one.peer, 3)
            self.assertEqual(os.eventfd_read(other.own), 3)
            self.assertRaises(BlockingIOError, os.eventfd_read, one.own)

    def test_memory_is_charged_to_the_vgpu(self):
        first, second = self.channel()[1], self.channel()[1]
        self.assertEqual(first.charge(3 * GIB).result, 0)
        self.assertEqual(second.charge(GIB + 1).result, -errno.EDQUOT)
        first.send(abi.UNCHARGE_MEMORY, struct.pack("Q", GIB))
        self.await_field("memory_used_bytes", 2 * GIB)
        self.assertEqual(second.charge(2 * GIB).result, 0)
        self.daemon.ok("set", "a", "--memory", "5G")
        self.assertEqual(second.charge(GIB).result, 0)

    def test_random_requests_harm_only_their_own_channel(self):
        rng = random.Random(SEED)
        known = [value for name, value in vars(abi).items()
                 if name.isupper() and value > 0xffff]
        neighbour = self.channel("b")[1]
        before = self.descriptors()
        for _ in range(20):
            client, worker = abi.open_channel(self.daemon, "a")
            with client, worker, contextlib.suppress(ConnectionError):
                for _ in range(100):
                    cmd = rng.choice(known) ^ (rng.random() < .02) << 17
                    words = [rng.choice([0, 0, 1, 2, 4096, 1 << 31, 2**64 - 1])
                             for _ in range((cmd >> 16 & 0x3fff) // 8)]
                    end = rng.choice([client, worker])
                    end.link.send(struct.pack(f"Ii{len(words)}Q", cmd, 0,
                                              *words))
        self.await_field("channels", 0)
        self.await_field("memory_used_bytes", 0)
        ktap.wait_for(lambda: self.descriptors() <= before, "files to close")
        neighbour.report(abi.WANT)
        neighbour.wait("generation")


class Windows(Case):
    def test_a_window_is_zeroed_shared_and_sealed(self):
        client, worker = self.channel()
        made = client.window(abi.WINDOW_ALLOC, MIB)
        size, _, id, _ = struct.unpack("QQII", made.data)
        ours = mmap.mmap(made.fds[0], size)
        theirs = mmap.mmap(worker.window(abi.WINDOW_QUERY, id=id).fds[0], size)
        self.assertEqual(theirs[:], bytes(MIB))
        ours[-5:] = b"hello"
        self.assertEqual(theirs[-5:], b"hello")
        for size in 0, 2 * MIB:
            self.assertRaises(PermissionError, os.ftruncate, made.fds[0], size)
        stranger = self.channel()[1].window(abi.WINDOW_QUERY, id=id)
        self.assertEqual((stranger.result, stranger.fds), (-errno.ENOENT, []))
        self.assertEqual(client.window(abi.WINDOW_FREE, id=id).result, 0)
        self.assertEqual(worker.window(abi.WINDOW_QUERY, id=id).result,
                         -errno.ENOENT)

    def test_a_shared_window_is_charged_once_until_its_last_end(self):
        (first, worker), (second, _) = self.channel(), self.channel()
        made, joined = first.share(3 * GIB, 7), second.share(3 * GIB, 7)
        self.assertEqual([made.data[20], joined.data[20]], [0, 2])
        os.pwrite(made.fds[0], b"hello", GIB)
        self.assertEqual(worker.share(MIB, 7).result, -errno.ENOTTY)
        first.close()
        worker.close()
        self.await_field("channels", 1)
        self.assertEqual(os.pread(joined.fds[0], 5, GIB), b"hello")
        third, _ = self.channel()
        self.assertEqual([third.share(GIB, key).result for key in (0, 7, 8)],
                         [-errno.EINVAL, -errno.EINVAL, -errno.ENOSPC])
        second.window(abi.WINDOW_FREE, id=joined.data[16])
        self.assertEqual(os.pread(third.share(3 * GIB, 7).fds[0], 5, GIB),
                         bytes(5))

    def test_a_status_page_cannot_be_written(self):
        for end in self.channel():
            fd = end.window(abi.WINDOW_QUERY).fds[0]
            self.assertRaises(OSError, mmap.mmap, fd, 4096)
            self.assertRaises(OSError, os.pwrite, fd, b"x", 0)

    def test_bad_windows_are_refused(self):
        client, _ = self.channel()
        for cmd, fields in [(abi.WINDOW_ALLOC, {"size": 0}),
                            (abi.WINDOW_ALLOC, {"size": 4097}),
                            (abi.WINDOW_ALLOC, {"size": MIB, "flags": 1}),
                            (abi.WINDOW_QUERY, {"id": 256}),
                            (abi.WINDOW_FREE, {"id": 0}),
                            (abi.WINDOW_FREE, {"id": 1})]:
            self.assertEqual(client.window(cmd, **fields).result,
                             -errno.EINVAL)

    def test_the_aperture_bounds_all_channels_of_a_vgpu(self):
        (first, worker), (second, _) = self.channel(), self.channel()
        self.assertEqual(first.window(abi.WINDOW_ALLOC, 3 * GIB).result, 0)
        for size in GIB, 2**64 - MIB:
            self.assertEqual(second.window(abi.WINDOW_ALLOC, size).result,
                             -errno.ENOSPC)
        first.close()
        worker.close()
        self.await_field("channels", 1)
        self.assertEqual(second.window(abi.WINDOW_ALLOC, GIB).result, 0)

    def test_a_small_quota_bounds_them_too(self):
        self.daemon.ok("set", "a", "--memory", "16M")
        client, _ = self.channel()
        self.assertEqual([client.window(abi.WINDOW_ALLOC, size * MIB).result
                          for size in (272, 271)], [-errno.ENOSPC, 0])

    def test_a_vgpu_has_2048_at_most(self):
        made = 0
        for _ in range(9):
            client, _ = self.channel()
            while not (reply := client.window(abi.WINDOW_ALLOC, 4096)).result:
                os.close(client.fds.pop())
                made += 1
        self.assertEqual((made, reply.result), (2048, -errno.ENOSPC))

    def test_ids_run_out(self):
        client, _ = self.channel()
        results = [client.window(abi.WINDOW_ALLOC, 1 << 16).result
                   for _ in range(255)]
        self.assertEqual(results, [0] * 254 + [-errno.ENOSPC])


class Leases(Case):
    def test_a_lease_passes_back_and_forth(self):
        holder, waiter = self.channel("a")[1], self.channel("b")[1]
        holder.report(abi.WANT)
        generation = holder.wait("generation")
        self.assertEqual(holder.status().flags, abi.OPEN_ENDED)
        waiter.report(abi.WANT)
        seen = []
        for _ in range(10):
            holder.wait("revoked", generation)
            holder.report(abi.DRAINED_WANT, generation, copied=100)
            seen.append(generation)
            while not (ready := [
                    end for end in (holder, waiter)
                    if max(end.status()[1::2]) > generation]):
                for fd in select.select([holder.notice, waiter.notice],
                                        [], [], 60)[0] or self.fail():
                    os.read(fd, 64)
            holder, waiter = ready[0], waiter if ready[0] is holder else holder
            generation = max(holder.status()[1::2])
        self.assertEqual(seen, sorted(set(seen)))
        ktap.wait_for(lambda: sum(vgpu["copied_bytes"] for vgpu in
                                  self.daemon.query("list")) == 1000, "copies")
        for name in "ab":
            self.assertGreater(self.daemon.query("show", name)["busy_ns"], 0)

    def test_a_dead_holder_gives_its_lease_up(self):
        """A living one would lose it too: after a grace, and at a charge."""
        (client, holder), waiter = self.channel("a"), self.channel("b")[1]
        holder.report(abi.WANT)
        generation = holder.wait("generation")
        holder.close()
        client.wait("state", abi.WORKER_GONE)
        busy_ns = self.daemon.query("show", "a")["busy_ns"]
        waiter.report(abi.WANT)
        # Requests are served in order, so the report has been by now.
        waiter.call(abi.GET_INFO)
        self.assertGreater(waiter.status().generation, generation)
        self.assertEqual(waiter.status().flags, abi.OPEN_ENDED)
        self.assertEqual(self.daemon.query("show", "a")["busy_ns"], busy_ns)

    def test_a_hung_worker_is_killed_and_its_vgpu_lives(self):
        (client, holder), waiter = self.channel("a"), self.channel("b")[1]
        holder.report(abi.WANT)
        holder.wait("generation")
        waiter.report(abi.WANT)
        waiter.wait("generation")
        client.wait("state", abi.HUNG)
        holder.await_reaping()
        self.await_field("faults", 1)
        self.channel("a")[0].wait("state", abi.LIVE)

    def test_a_stopped_worker_is_spared_until_it_runs_again(self):
        client = self.connect()
        client.call(abi.OPEN_CHANNEL)
        client.start()
        holder = self.enterContext(abi.Worker(self.daemon))
        pid = os.fork()
        if not pid:
            holder.report(abi.WANT)
            os.kill(os.getpid(), signal.SIGSTOP)
            signal.pause()
        self.addCleanup(os.waitpid, pid, 0)
        self.addCleanup(os.kill, pid, signal.SIGKILL)
        os.waitpid(pid, os.WUNTRACED)
        holder.start()
        holder.wait("generation")
        self.channel("b")[1].report(abi.WANT)
        ktap.wait_for(lambda: self.daemon.query("show", "b")["busy_ns"] > 12e8,
                      "a neighbour to work past the hang timeout")
        self.assertEqual(client.status().state, abi.LIVE)
        os.kill(pid, signal.SIGCONT)
        client.wait("state", abi.HUNG)

    def test_a_new_bandwidth_limit_reaches_the_gate(self):
        worker = self.channel()[1]
        self.daemon.ok("set", "a", "--bandwidth", "1M")
        worker.wait("flags", abi.METER_COPIES)
        delays = [struct.unpack("QQ", worker.charge(GIB, abi.CHARGE_COPY).data)
                  for _ in range(2)]
        self.assertGreater(delays[1][1], 500e9)


class Endings(Case):
    def test_a_client_goes(self):
        client, worker = self.channel()
        worker.charge(MIB)
        client.close()
        worker.wait("state", abi.CLIENT_GONE)
        worker.await_reaping()
        self.assertEqual(self.daemon.query("show", "a")["memory_used_bytes"],
                         MIB, "it is held until the worker's end closes")
        worker.close()
        self.await_field("channels", 0)
        shown = self.daemon.query("show", "a")
        self.assertEqual((shown["memory_used_bytes"], shown["faults"]), (0, 0))

    def test_a_worker_goes(self):
        client, worker = self.channel()
        worker.charge(MIB)
        worker.close()
        client.wait("state", abi.WORKER_GONE)
        self.await_field("memory_used_bytes", 0)
        self.await_field("faults", 1)

    def test_an_ended_channel_gets_nothing_more(self):
        client, worker = self.channel()
        worker.close()
        client.wait("state", abi.WORKER_GONE)
        self.assertEqual(client.window(abi.WINDOW_ALLOC, 4096).result,
                         -errno.EPIPE)
        client, worker = self.channel()
        client.close()
        worker.wait("state", abi.CLIENT_GONE)
        for cmd in abi.CHARGE_MEMORY, abi.CHARGE_BUFFER, abi.CHARGE_COPY:
            self.assertEqual(worker.charge(MIB, cmd).result, -errno.EPIPE)

    def test_a_worker_cannot_start(self):
        os.unlink(self.daemon.bin / "vgpu-worker")
        client = self.connect()
        self.assertEqual(client.call(abi.OPEN_CHANNEL).result, 0)
        client.start()
        client.wait("state", abi.NO_WORKER)
        ktap.wait_for(lambda: "of a failed with status" in self.daemon.log(),
                      "the log to say so")

    def test_a_worker_that_breaks_the_protocol_is_killed(self):
        for message in b"", b"short", bytes(4096):
            client, worker = self.channel()
            worker.link.send(message)
            client.wait("state", abi.WORKER_GONE)
        worker.await_reaping()

    def test_a_vgpu_is_destroyed_in_use(self):
        client, worker = self.channel()
        cache = worker.args[5]
        os.symlink(self.daemon.bin, f"{cache}/link")
        refusal = self.daemon.vgpuctl("destroy", "a")
        self.assertIn("--force", refusal.stderr)
        with self.daemon.connect() as link:
            link.send(b'{"version":1,"command":"destroy","vgpu":"a",'
                      b'"force":true}\n')
            client.wait("state", abi.DESTROYED)
            worker.await_reaping()
            self.await_field("state", "removing")
            worker.close()
            self.assertIn(b"result", link.recv(4096))
        self.assertEqual(self.daemon.names(), ["b"])
        ktap.wait_for(lambda: not os.listdir(os.path.dirname(cache)),
                      "the cache to go")
        self.assertTrue(os.listdir(self.daemon.bin))

    def test_destroy_fails_while_a_worker_holds_on(self):
        client, worker = self.channel()
        worker.call(abi.GET_INFO)
        result = self.daemon.vgpuctl("destroy", "a", "--force")
        self.assertEqual(result.returncode, 1)
        self.assertIn(f"held by a worker (process {os.getpid()})",
                      result.stderr)
        self.await_field("state", "removing")
        worker.close()
        ktap.wait_for(lambda: self.daemon.names() == ["b"], "it to go")

    def test_the_daemon_stops(self):
        client, worker = self.channel()
        self.assertEqual(self.daemon.stop(), 0)
        for end in client, worker:
            self.assertEqual(end.call(abi.GET_INFO).result, 0)
            self.assertEqual(end.status().state, abi.LIVE)

    def test_the_daemon_and_its_mediator_are_killed(self):
        client, _ = self.channel()
        self.daemon.stop(9)
        self.daemon.end_mediator()
        ktap.wait_for(lambda: select.select([client.notice], [], [], 0)[0] and
                      not os.read(client.notice, 64), "the end of notices")
        self.daemon.start()
        self.assertCountEqual(os.listdir(self.daemon.home / "run/vgpus"), "ab")
        self.channel()

    def test_running_out_of_descriptors_is_an_error_and_passes(self):
        pid = self.daemon.mediator()
        limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
        client = self.connect()
        client.call(abi.GET_INFO)
        before = self.descriptors()
        for spare in range(9):
            resource.prlimit(pid, resource.RLIMIT_NOFILE,
                             (before + spare, limits[1]))
            self.assertEqual(client.call(abi.OPEN_CHANNEL).result,
                             -errno.EMFILE)
            self.assertLessEqual(self.descriptors(), before)
        resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
        self.assertEqual(client.call(abi.OPEN_CHANNEL).result, 0)


class Killing(unittest.TestCase):
    def test_a_hung_direct_process_is_killed_on_request(self):
        with Daemon([mock_device()], "[device]\nhang_timeout = 100ms\n"
                    "kill_hung_direct = yes\n") as daemon:
            for name in "ab":
                daemon.ok("create", "time-1of4", "--name", name)
            direct.check_killing(*(vgpu["path"]
                                   for vgpu in daemon.query("list")))
            self.assertEqual(daemon.query("show", "a")["faults"], 1)


class Direct(Case):
    def gate(self, name="a"):
        end = self.connect(name)
        self.assertEqual(end.call(abi.OPEN_DIRECT).result, 0)
        end.start()
        return end

    def test_a_gate_that_never_drains_lives_by_default(self):
        hog, rival = self.gate(), self.gate("b")
        for end in hog, rival:
            end.report(abi.WANT)
            end.wait("generation")
        ktap.wait_for(lambda: self.daemon.metrics("b")
                      ["vgpu_busy_seconds_total"] > 1.5, "the hang timeout")
        self.assertEqual(hog.status().state, abi.LIVE)

    def test_a_malformed_request_closes_it_and_leaks_nothing(self):
        def descriptors_of_channels():
            return [link for link in os.scandir(
                f"/proc/{self.daemon.mediator()}/fd")
                if "memfd" in os.path.realpath(link)]

        end = self.gate()
        end.charge(MIB)
        self.assertTrue(descriptors_of_channels())
        end.link.send(b"x")
        end.wait("state", abi.CLIENT_GONE)
        self.await_field("channels", 0)
        self.await_field("memory_used_bytes", 0)
        self.assertEqual(descriptors_of_channels(), [])


if __name__ == "__main__":
    ktap.main()
