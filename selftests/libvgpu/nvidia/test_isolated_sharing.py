# SPDX-License-Identifier: MIT
"""Memory that the isolated processes of a vGPU share, on the fake driver."""

import fcntl
import os
import socket
import struct

import inside
import ktap
import libcuda
import nvidia_calls as rm
from nvidia_calls import DEVICE, SUBDEVICE, Refusal, pack, words
from test_isolated import (INVALID, INVALID_CLIENT, MIB, QUOTA, UNSUPPORTED,
                           Client, Isolated, Peer, has_lost, open_uvm, ready,
                           refused, runs_work, stranger)


def distinct_client():
    """The fake numbers each worker's clients from the same start."""
    return [Client() for _ in range(8)][-1]


def exports_within_a_process(check):
    first, second = Client(), Client()
    for as_list in False, True:
        fd = first.export(whole := first.memory(QUOTA), as_list)
        first.free(whole)
        copy = os.dup(fd)
        os.close(fd)
        refused(check, rm.NO_MEMORY, first.memory, 2 * MIB)
        adopted = second.adopt(copy, as_list)
        second.free(adopted)
        adopted = second.adopt(copy, as_list)
        os.close(copy)
        refused(check, rm.NO_MEMORY, first.memory, 2 * MIB)
        refused(check, UNSUPPORTED, second.map, adopted, 4096)
        second.free(adopted)
        ktap.wait_for(lambda: not first.used(), "the quota")

    window = first.host_memory(4096)
    first.map(window, 4096)[0] = 5
    check.assertEqual(second.map(second.adopt(first.export(window)), 4096)[0],
                      5)


def exports_wrongly(check):
    client = Client()
    memory, fd = client.memory(2 * MIB), client.open_node()
    refused(check, INVALID, client.adopt, fd)
    refused(check, UNSUPPORTED, client.export, client.make(0xa06c))
    refused(check, INVALID, client.export_at, fd, 4, memory)
    client.export_at(fd, 3, memory)
    refused(check, INVALID, client.export_at, fd, 4, memory, 8)
    refused(check, INVALID, client.adopt_at, fd, 4)
    refused(check, INVALID, client.adopt_at, fd, 0, SUBDEVICE)
    for parent, second in (77, 8), (DEVICE, 7):
        refused(check, INVALID, client.control, client.handle, 0x3d0c, pack(
            652, (0, "i", fd), (4, "I", parent), (8, "I", 7),
            (12, "I", second), (648, "H", 2)))
    for other in 2**32 - 1, 999, socket.socketpair()[0].detach(), open_uvm():
        refused(check, INVALID, client.adopt, other)
    for _ in range(15):
        client.export_at(client.open_node(), 0, 0, 65535)
    client.export_at(last := client.open_node(), 0, 0, 65535)
    refused(check, rm.NO_MEMORY, client.export_at, client.open_node(), 0, 0,
            65535)
    os.close(last)
    client.export_at(client.open_node(), 0, 0, 65535)

    # Sharing with every client on the host would end the fake.
    client.escape(0x35, words(24, client.handle, memory, 0, 1, 1), 20)
    client.control(client.handle, 0xd04, words(12, 0, 1, 1))
    client.free(memory)


def exports_much(check):
    def export(client, fd, index):
        client.control(client.handle, 0x3d0b, pack(
            2128, (0, "i", fd), (8, "H", 8192), (2124, "H", 512),
            (76, "2048s", struct.pack("I", client.memory(2 * MIB)) * 512),
            (2126, "H", index)))

    def finds_no_room(check, peer):
        client = Client()
        peer.receive()
        refused(check, rm.NO_MEMORY, client.export, client.memory(2 * MIB))
        peer.send()
        peer.receive()
        export(client, client.open_node(), 0)

    peer, client = Peer(check, finds_no_room), Client()
    fd = client.open_node()
    for index in range(0, 8192, 512):
        export(client, fd, index)
    peer.send()
    peer.receive()
    os.close(fd)
    client.used()
    peer.send()
    peer.join()


def passes_a_descriptor(check):
    def imports(check, peer):
        client = Client()
        peer.receive()
        fd = peer.receive()[2]
        check.assertEqual(client.note_of(fd), b"a pool")
        refused(check, INVALID, client.export_at, fd, 0, client.memory(0))
        refused(check, INVALID, client.adopt_at, fd, 4)
        refused(check, UNSUPPORTED, client.adopt_at, fd, 2)
        handle = client.adopt_at(fd, 1)
        os.close(fd)
        peer.send()
        peer.receive()
        client.free(handle)
        peer.send()
        peer.receive()

    peer, client = Peer(check, imports), Client()
    fd = client.open_node()
    for index, size in enumerate((QUOTA // 4, 3 * QUOTA // 4)):
        client.export_at(fd, index, memory := client.memory(size))
        client.free(memory)
    client.export_at(fd, 2, client.host_memory(4096), note=b"a pool")
    peer.send()
    peer.send(fds=[fd])
    os.close(fd)
    peer.receive()
    ktap.wait_for(lambda: client.used() == 3 * QUOTA // 4, "the other part")
    refused(check, rm.NO_MEMORY, client.memory, QUOTA // 2)
    peer.send()
    peer.receive()
    ktap.wait_for(lambda: not client.used(), "the quota")
    peer.send()
    peer.join()


def swaps_descriptors(check):
    def swaps(check, peer):
        client = Client()
        for _ in range(20):
            fd = client.export(memory := client.memory(2 * MIB))
            peer.send(fds=[fd])
            os.close(fd)
            client.free(memory)
            client.adopt(fd := peer.receive()[2])
            os.close(fd)
        peer.send()
        peer.receive()
        check.assertEqual(client.used(), 80 * MIB)
        peer.send()
        peer.receive()

    swaps(check, peer := Peer(check, swaps))
    peer.join()


def lends_much(check, peer):
    client = distinct_client()
    peer.send(client.handle, client.memory(3 * QUOTA // 4))
    peer.send(client.handle, client.host_memory(4096))
    peer.receive()


def duplicates_a_siblings_memory(check):
    peer, client = Peer(check, lends_much), Client()
    owner, memory = peer.receive()
    owner = stranger(owner)
    refused(check, UNSUPPORTED, client.duplicate, owner, peer.receive()[1])
    refused(check, UNSUPPORTED, client.duplicate, owner, SUBDEVICE)
    refused(check, INVALID, client.duplicate, owner, 77)
    copy = client.duplicate(owner, memory)
    check.assertEqual(client.used(), 3 * QUOTA // 4)
    peer.send()
    peer.join()

    def has_ended():
        with check.assertRaises(Refusal) as refusal:
            client.duplicate(owner, 77)
        return refusal.exception.status == INVALID_CLIENT

    ktap.wait_for(has_ended, "the lender's worker")
    refused(check, rm.NO_MEMORY, client.memory, QUOTA // 2)
    check.assertEqual(client.used(), 3 * QUOTA // 4)
    client.free(copy)
    client.memory(QUOTA)


def borrows_more_than_it_can_pay(check):
    peer, client = Peer(check, lends_much), Client()
    owner, memory = peer.receive()
    for _ in range(2):
        client.duplicate(stranger(owner), memory)
    peer.receive()
    peer.send()
    peer.join()
    ktap.wait_for(lambda: has_lost(client), "the worker's end")


def starts_forwarded_cuda(check):
    libcuda.Library().start()


def offers_memory(check):
    client = distinct_client()
    memory = client.memory(2 * MIB)
    with socket.socket(socket.AF_UNIX) as way:
        way.connect(os.environ["MEETING"])
        socket.send_fds(way, [bytes(words(8, client.handle, memory))],
                        [client.export(memory)])
        way.recv(1)


def is_offered_memory(check):
    client = Client()
    with socket.create_server(os.environ["MEETING"],
                              family=socket.AF_UNIX) as server:
        ready()
        way, _ = server.accept()
    data, (fd,), _, _ = socket.recv_fds(way, 8, 1)
    owner, memory = struct.unpack("2I", data)
    for take in (lambda: client.adopt(fd),
                 lambda: client.duplicate(stranger(owner), memory)):
        try:
            take()
            print("taken")
        except Refusal as refusal:
            print(refusal)
    way.close()


class Sharing(Isolated):
    def test_an_export_is_charged_until_its_last_use(self):
        self.inside("a", exports_within_a_process)

    def test_exports_are_checked_and_bounded(self):
        self.inside("a", exports_wrongly)

    def test_the_bound_on_exports_is_the_whole_vgpus(self):
        self.inside("a", exports_much)

    def test_no_other_worker_takes_memory_that_a_borrower_still_has(self):
        self.inside("a", runs_work)
        self.options = ("--forward-cuda",)
        path, = self.host.home.glob(
            f"**/{self.host.query('show', 'a')['uuid']}/**/workers/registry")
        with path.open() as registry:
            # A hold on a rank that has no worker
            fcntl.lockf(registry, fcntl.LOCK_SH, 1, 100 << 48)
            process = self.start("a", starts_forwarded_cuda)
            self.assertIn("less is free", process.communicate()[0])
        self.inside("a", starts_forwarded_cuda)

    def test_a_descriptor_that_was_sent_and_closed_is_imported(self):
        self.inside("a", passes_a_descriptor)

    @inside.threads_after_fork
    def test_two_processes_import_from_each_other_at_once(self):
        self.inside("a", swaps_descriptors)

    def test_a_duplicate_is_charged_after_its_owner_has_gone(self):
        self.inside("a", duplicates_a_siblings_memory)

    def test_a_borrower_that_cannot_pay_loses_its_worker(self):
        self.inside("a", borrows_more_than_it_can_pay)
        ktap.wait_for(lambda: "has no room for 768 MiB" in self.host.log(),
                      "the reason")

    def test_nothing_passes_to_another_vgpu_of_the_card(self):
        self.host.ok("create", "time-1of16", "--name", "c", "--device", "gpu0")
        self.addCleanup(self.host.vgpuctl, "destroy", "c", "--force")
        for name, results in ("a", "taken\ntaken\n"), ("c", "0x1f\n0x23\n"):
            meeting = f"{self.host.home}/meeting-{name}"
            taker = self.start(name, is_offered_memory, MEETING=meeting)
            self.assertIn("ready\n", iter(taker.stdout.readline, ""))
            self.inside("a", offers_memory, MEETING=meeting)
            self.assertEqual(self.end(taker), results)


if __name__ == "__main__":
    inside.main()
