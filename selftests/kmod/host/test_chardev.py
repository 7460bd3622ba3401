# SPDX-License-Identifier: MIT
import fcntl
import os
import resource
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import chardev
import client_abi
import direct
import kernel
import ktap
import vfio
from chardev import PAGE, UAPI, End, refused
from kernel import MIB


class Client(kernel.DeviceTest, client_abi.ClientTests):
    def setUp(self):
        kernel.DeviceTest.setUp(self)
        self.vgpu("abi")
        client_abi.ClientTests.setUp(self)


class Channel(kernel.DeviceTest):
    def test_ends_share_windows_and_count_kicks(self):
        vgpu = self.vgpu()
        client, worker = vgpu.connect()
        self.assertEqual((client.take(), worker.take()), (1, 1))
        self.assertTrue(client.in_state("LIVE"))
        for window in 1, client.alloc(3 * PAGE):
            client.map(window)[-4:] = b"vgpu"
            self.assertEqual(worker.map(window)[-4:], b"vgpu")
        for _ in range(3):
            client.call(chardev.KICK)
        self.assertEqual((worker.take(), client.poll()), (3, 0))
        worker.call(chardev.KICK)
        self.assertEqual((client.take(), vgpu["doorbells"]), (1, 3))

    def test_a_death_wakes_the_peer_and_keeps_its_mappings(self):
        vgpu = self.vgpu()
        for side, state in enumerate(("CLIENT_GONE", "WORKER_GONE")):
            ends = vgpu.connect()
            ends[side].map(1)[0] = 7
            ends[side].close()
            self.assertTrue(ends[not side].ends_as(state))
            self.assertEqual(ends[not side].map(1)[0], 7)
        self.assertEqual((vgpu["faults"], vgpu["channels"]), (1, 0))

    def test_memory_is_bounded_and_returns_with_the_worker(self):
        vgpu = self.vgpu()
        (client, first), (_, second) = vgpu.connect(), vgpu.connect()
        first.call(chardev.CHARGE, 200 * MIB, 0)
        with refused("EDQUOT"):
            second.call(chardev.CHARGE, 57 * MIB, 0)
        with refused("EINVAL"):
            second.call(chardev.UNCHARGE, 1, 0)
        client.close()
        self.assertEqual(vgpu["memory_used_bytes"], 200 * MIB)
        first.close()
        second.call(chardev.CHARGE, 256 * MIB, 0)

    def test_the_timer_passes_the_lease_on(self):
        first, second = (self.vgpu(name).connect()[1] for name in "ab")
        first.report("WANT")
        _, generation, flags, _ = first.status()
        self.assertTrue(generation and flags & 1)
        second.report("WANT")
        ktap.wait_for(lambda: first.status()[3] == generation, "the revoke")
        first.report("DRAINED", generation)
        ktap.wait_for(lambda: second.status()[1] > generation, "the lease")

    def test_a_dead_holder_gives_its_lease_up(self):
        """A living one would lose it too: after a grace, and at a charge."""
        vgpu = self.vgpu()
        (_, holder), (_, waiter) = vgpu.connect(), self.vgpu("b").connect()
        holder.report("WANT")
        generation = holder.status()[1]
        holder.close()
        busy_ns = vgpu["busy_ns"]
        waiter.report("WANT")
        self.assertGreater(waiter.status()[1], generation)
        self.assertEqual(vgpu["busy_ns"], busy_ns)

    def test_a_live_channel_can_be_ended_in_a_fault_alone(self):
        def abort(name):
            self.link.call("CHANNEL_ABORT", channel=channel["channel"],
                           channel_state=chardev.UAPI[f"CHANNEL_{name}"])

        vgpu = self.vgpu()
        client, _ = vgpu.connect()
        channel, = self.link.dump("CHANNEL_GET")
        for name in "LIVE", "DESTROYED":
            with chardev.refused("EINVAL"):
                abort(name)
        abort("EXPELLED")
        self.assertTrue(client.ends_as("EXPELLED"))
        self.assertEqual(vgpu["faults"], 1)

    def test_an_ended_channel_loses_its_lease_for_good(self):
        client, worker = self.vgpu().connect()
        worker.report("WANT")
        generation = worker.status()[1]
        client.close()
        self.assertEqual(worker.status()[1::2], (0, generation))
        worker.report("DRAINED_WANT", generation)
        self.assertEqual(worker.status()[1], 0)

    def test_a_worker_cannot_take_the_daemons_lock(self):
        _, worker = self.vgpu().connect()
        with kernel.unprivileged(), refused("EPERM"):
            fcntl.flock(worker.fd, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def test_windows_are_bounded_by_the_quota(self):
        vgpu = self.vgpu(memory_bytes=MIB)
        client = End(vgpu.node).open_channel()
        with refused("ENOSPC"):
            client.alloc(257 * MIB)
        window = client.alloc(2 * MIB)
        self.assertEqual(vgpu["window_bytes"], 2.5 * MIB)
        client.free(window)
        self.assertEqual(vgpu["window_bytes"], 0.5 * MIB)

    def test_a_shared_window_is_charged_once_until_its_last_end(self):
        vgpu = self.vgpu()
        (first, worker), (second, other) = vgpu.connect(), vgpu.connect()
        window, flags = first.share(2 * MIB, 7)
        self.assertEqual((flags, worker.map(window)[:]), (0, bytes(2 * MIB)))
        first.map(window)[-1] = 5
        window, flags = second.share(2 * MIB, 7)
        self.assertEqual((flags, vgpu["window_bytes"]),
                         (chardev.JOINED, 3 * MIB))
        first.close()
        worker.close()
        ktap.wait_for(lambda: vgpu["window_bytes"] == 2.5 * MIB, "its rings")
        self.assertEqual(other.map(window)[-1], 5)
        second.free(window)
        self.assertEqual(vgpu["window_bytes"], 0.5 * MIB)

    def test_clients_that_race_for_a_key_need_room_for_one_window(self):
        vgpu = self.vgpu()
        clients = [vgpu.connect()[0] for _ in range(2)]
        with ThreadPoolExecutor(len(clients)) as pool:
            flags = pool.map(lambda end: end.share(260 * MIB, 7)[1], clients)
        self.assertCountEqual(flags, [0, chardev.JOINED])

    def test_a_key_is_for_the_clients_on_the_host_of_one_vgpu(self):
        vgpu = self.vgpu()
        client, worker = vgpu.connect()
        client.share(PAGE, 7)
        for size, key in (PAGE, 0), (2 * PAGE, 7), (0, 8), (1, 8):
            with refused("EINVAL"):
                client.share(size, key)
        with refused("EPERM"):
            worker.share(PAGE, 7)
        self.assertEqual(self.vgpu("b").connect()[0].share(PAGE, 7)[1], 0)
        vgpu.add_mdev()
        with vfio.Function(vgpu.mdev) as pci:
            channel = pci.run("OPEN_CHANNEL")[0]
            self.assertEqual(pci.share(channel, PAGE, 7)[2], 0)

    def test_windows_come_back_if_the_daemon_lets_go_last(self):
        vgpu = self.vgpu()
        client, unused = vgpu.connect()
        client.alloc(8 * MIB)
        client.close()
        unused.close()
        self.assertEqual(self.link.dump("CHANNEL_GET"), [])
        ktap.wait_for(lambda: not vgpu["window_bytes"], "the windows to go")

    def test_opens_past_a_burst_are_throttled(self):
        """An emulator may be this slow by itself: see core/test_channel."""
        vgpu, start = self.vgpu(), time.monotonic()
        for _ in range(UAPI["CHANNELS_MAX"] + 401):
            end = End(vgpu.node)
            end.call(direct.OPEN_DIRECT)
            end.close()
        self.assertGreaterEqual(time.monotonic() - start, 4)

    def test_a_flood_of_reports_waits_and_a_neighbour_does_not(self):
        def flood():
            for _ in range(100):
                worker.report("DRAINED_WANT", int.from_bytes(
                    page[8:16], "little"))

        def sleeps():
            return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw

        vgpu, deadline = self.vgpu(), time.monotonic() + 200
        neighbour = self.enterContext(direct.Client(self.vgpu("b").node))
        client, worker = vgpu.connect()
        page, status = worker.map(0), client.map(0)
        # Each new lease is published to every gate, under the lock.
        for _ in range(UAPI["CHANNELS_MAX"] - 1):
            End(vgpu.node).call(direct.OPEN_DIRECT)
        neighbour.open()
        while not status[4] & direct.RATIONED:
            self.assertLess(time.monotonic(), deadline)
            flood()
        before = sleeps()
        while sleeps() < before + 20:
            self.assertLess(time.monotonic(), deadline)
            flood()
            neighbour.report("IDLE")
        self.assertFalse(neighbour.is_rationed())

    def test_a_bandwidth_limit_delays_copies(self):
        _, worker = self.vgpu(bandwidth=MIB).connect()
        worker.call(chardev.CHARGE_COPY, 1000 * MIB, 0)
        delay_ns = worker.call(chardev.CHARGE_COPY, MIB, 0)[1]
        self.assertTrue(940e9 < delay_ns <= 1001e9, delay_ns)

    def test_a_channel_without_a_worker_times_out(self):
        timeout = Path("/sys/module/vgpu/parameters/worker_timeout_ms")
        self.assertEqual(timeout.read_text(), "60000\n")
        self.addCleanup(timeout.write_text, timeout.read_text())
        timeout.write_text("20")
        client = End((vgpu := self.vgpu()).node).open_channel()
        self.assertTrue(client.ends_as("NO_WORKER"))
        self.assertEqual(vgpu["faults"], 1)

    def test_attaching_takes_privilege_and_happens_once(self):
        vgpu = self.vgpu()
        End(vgpu.node).open_channel()
        channel, = vgpu.waiting()
        late = End("/dev/vgpu-control")
        with kernel.unprivileged(), refused("EPERM"):
            late.call(chardev.ATTACH, channel, 0)
        worker = vgpu.attach()
        with refused("ENOENT"):
            late.call(chardev.ATTACH, channel, 0)
        with refused("EPERM"):
            worker.alloc(PAGE)

    def test_channels_are_bounded_and_all_dumped(self):
        vgpu = self.vgpu()
        for _ in range(UAPI["CHANNELS_MAX"]):
            End(vgpu.node).open_channel()
        with refused("EUSERS"):
            End(vgpu.node).open_channel()
        self.assertEqual(len(set(vgpu.waiting())), UAPI["CHANNELS_MAX"])

    def test_windows_are_charged_to_the_memory_cgroup(self):
        root = Path("/sys/fs/cgroup")
        (root / "cgroup.subtree_control").write_text("+memory")
        (group := root / "windows").mkdir()
        self.addCleanup(group.rmdir)
        (group / "memory.max").write_text(str(32 * MIB))
        client = End(self.vgpu().node).open_channel()
        home = Path("/proc/self/cgroup").read_text().strip()[4:]
        self.addCleanup((root / home / "cgroup.procs").write_text, "0")
        (group / "cgroup.procs").write_text("0")
        with refused("ENOMEM"):
            client.alloc(64 * MIB)
        client.alloc(8 * MIB)

    def test_the_node_belongs_to_its_owner(self):
        for name, owner, expected in (
                ("a", {}, (0o600, 0, 0)),
                ("b", {"owner_uid": 7, "owner_gid": 8}, (0o660, 7, 8))):
            node = os.stat(self.vgpu(name, **owner).node)
            self.assertEqual((node.st_mode & 0o777, node.st_uid, node.st_gid),
                             expected)


if __name__ == "__main__":
    ktap.main()
