# SPDX-License-Identifier: MIT
"""An isolated tenant's page tables count against its quota, on the fake."""

import errno
import itertools
import os
import random

import inside
from daemon import MEDIATOR
from nvidia_calls import (DEVICE, NO_MEMORY, SUBDEVICE, Refusal, call, pack,
                          words)
from test_isolated import (CARD_UUID, INVALID, MIB, QUOTA, Client, Isolated,
                           fails, map_words, open_uvm, refused, reserve)
from test_isolated_graphics import Drawer

GIB, TIB = 1 << 30, 1 << 40
STEP = 2 * MIB
LAZY, VIRTUAL, SPARSE = 1 << 10, 1 << 19, 1 << 26
SMALL_PAGES = 1 << 23
PAGES_OF_512M, PAGES_OF_256G = 2 << 20, 3 << 20


def tables(size):
    """About 4,352 bytes for each 2 MiB, in whole steps."""
    return (size // (2 * MIB) * 4352 + size // (512 * MIB) * 4096) \
        // STEP * STEP


class Mapper(Drawer):
    def reserve(self, size, flags=0, way="class", space=0, address=TIB,
                more=0):
        if way == "class":
            return self.make(0x50a0, pack(
                128, (8, "I", flags | VIRTUAL), (64, "Q", size),
                (80, "Q", address), (108, "I", space), (28, "I", more)))
        self.escape(0x4a, pack(
            184, (0, "I", self.handle), (4, "I", DEVICE), (8, "I", 2),
            (12, "I", space), (44, "I", handle := next(self.handles)),
            (52, "I", flags | VIRTUAL), (88, "Q", size),
            (104, "Q", address), (144, "I", more)), 20)
        return handle

    def put(self, home, memory, address, size, device=DEVICE):
        self.escape(0x57, pack(
            64, (0, "16s", bytes(words(16, self.handle, device, home,
                                       memory))),
            (24, "Q", size), (32, "I", 1 << 15), (48, "Q", address)), 56)

    def take(self, home, address, size=0, device=DEVICE):
        self.escape(0x58, pack(
            48, (0, "12s", bytes(words(12, self.handle, device, home))),
            (24, "Q", address), (32, "Q", size)), 40)


class Uvm:
    def __init__(self):
        self.fd = open_uvm()

    def call(self, number, base, size, status=16):
        call(self.fd, number, pack(40, (0, "Q", base), (8, "Q", size), *[
            (16, "16s", CARD_UUID)] * (status > 16)), status)

    def make(self, base, size):
        self.call(73, base, size)

    def free(self, base):
        self.call(34, base, 0)

    def unmap(self, base, size):
        self.call(66, base, size, 32)

    def map(self, base, size, client, memory, offset=0):
        call(self.fd, 33, pack(
            9264, (0, "Q", base), (8, "Q", size), (16, "Q", offset),
            (24, "16s", CARD_UUID), (9240, "Q", 1), (9248, "i", -1),
            (9252, "I", client.handle), (9256, "I", memory)), 9260)


def reserves(check):
    mapper = Mapper()
    for way, flags in itertools.product(("class", "heap"), (0, LAZY | SPARSE)):
        refused(check, NO_MEMORY, mapper.reserve, TIB, flags, way)
        refused(check, NO_MEMORY, mapper.reserve, 2**64 - 1, flags, way)
        handle = mapper.reserve(256 * GIB, flags, way)
        check.assertEqual(mapper.used(), tables(256 * GIB))
        refused(check, NO_MEMORY, mapper.memory, QUOTA // 2)
        refused(check, NO_MEMORY, mapper.duplicate, mapper, handle)
        mapper.free(handle)
        check.assertEqual(mapper.used(), 0)
    copy = mapper.duplicate(mapper, handle := mapper.reserve(64 * GIB))
    mapper.free(handle)
    check.assertEqual(mapper.used(), tables(64 * GIB))
    mapper.free(copy)
    mapper.memory(QUOTA)


def reserves_lazily(check):
    mapper = Mapper()
    memory = mapper.host_memory(4096)
    huge, large = (mapper.reserve(size, LAZY) for size in (TIB, 64 * GIB))
    check.assertEqual(mapper.used(), 0)
    refused(check, NO_MEMORY, mapper.put, huge, memory, TIB, 4096)
    mapper.put(large, memory, TIB, 4096)
    mapper.take(large, TIB)
    check.assertEqual(mapper.used(), tables(64 * GIB))


def maps_past_the_end(check):
    """The driver fills its pool for that length before it looks at it."""
    mapper = Mapper()
    memory = mapper.host_memory(4096)
    for flags in 0, LAZY:
        refused(check, NO_MEMORY, mapper.put, mapper.reserve(STEP, flags),
                memory, TIB, 64 * TIB)
    check.assertEqual(mapper.used(), 0)


def reserves_one_giant_page(check):
    mapper = Mapper()
    mapper.memory(QUOTA // 2)
    for way in "class", "heap":
        mapper.reserve(4096, way=way, more=PAGES_OF_512M)
        refused(check, NO_MEMORY, lambda way=way: mapper.reserve(
            4096, way=way, more=PAGES_OF_256G))


def exchanges_after_the_range_has_gone(check):
    mapper = Mapper()
    home, memory = mapper.make(0x70, pack(24)), mapper.memory(2 * MIB)
    mapper.put(home, memory, TIB, 64 * GIB)
    mapper.free(home)
    mapper.handles = itertools.chain([home], mapper.handles)
    check.assertEqual(mapper.make(0x70, pack(24)), home)
    mapper.map(memory, 4096)
    check.assertEqual(mapper.used(), 0)


def frees_in_any_order(check):
    mapper = Mapper()
    for order in itertools.permutations(range(5), 2):
        space = mapper.make(0x90f1, pack(56))
        home = mapper.make(0x70, pack(24, (16, "I", space)))
        memory, device = mapper.host_memory(4096), mapper.make(0x2080)
        mapper.put(home, memory, TIB, 64 * GIB, device)
        check.assertEqual(mapper.used(), tables(64 * GIB))
        for index in order:
            if index < 4:
                mapper.free((space, home, memory, device)[index])
            else:
                mapper.take(home, TIB, 0, device)
            check.assertEqual(mapper.used(), 0)
    refused(check, INVALID, mapper.put, memory, memory, TIB, 4096)
    other = Mapper()
    other.reserve(64 * GIB)
    os.close(other.fd)
    mapper.memory(QUOTA)


def scatters(check):
    """Each takes three tables of its own, however small it is."""
    mapper = Mapper()
    memory = mapper.host_memory(4096)
    mapper.memory(QUOTA - STEP)
    with check.assertRaises(Refusal) as refusal:
        for count in range(1000):
            mapper.put(mapper.space, memory, count << 38, 4096)
    check.assertEqual(refusal.exception.status, NO_MEMORY)
    check.assertAlmostEqual(count, 2 * STEP / (13 * 1024 + 256), delta=8)
    check.assertEqual(mapper.used(), QUOTA)
    mapper.take(mapper.space, 0, 0, SUBDEVICE)
    refused(check, NO_MEMORY, mapper.put, mapper.space, memory, 4096, 4096)
    mapper.take(mapper.space, 0)
    mapper.put(mapper.space, memory, 0, 4096)
    mapper.run_in(mapper.map(mapper.host_memory(4096), 4096))


def exchanges(check):
    mapper = Mapper()
    mapper.put(mapper.space, memory := mapper.memory(2 * MIB), TIB, 64 * GIB)
    mapper.map(memory, 4096)
    check.assertEqual(mapper.used(), tables(64 * GIB))
    mapper.take(mapper.space, TIB)
    check.assertEqual(mapper.used(), 0)


def maps_as_cuda_does(check):
    client, uvm = Client(), Uvm()
    uvm.make(TIB, TIB)
    for address in range(TIB, TIB + QUOTA, 2 * MIB):
        uvm.map(address, 2 * MIB, client, memory := client.memory(2 * MIB))
        client.free(memory)
    check.assertEqual(client.used(), QUOTA)
    uvm.unmap(TIB, QUOTA)
    check.assertEqual(client.used(), 0)


def maps_small_pages(check):
    client, uvm, size = Client(), Uvm(), 64 * GIB
    large = client.memory(2 * MIB)
    small = client.make(0x40, pack(128, (24, "I", SMALL_PAGES),
                                   (64, "Q", 2 * MIB)))
    uvm.make(TIB, TIB)
    for memory, offset, cost in ((large, 0, 8 * MIB),
                                 (large, 4096, tables(size)),
                                 (small, 0, tables(size))):
        uvm.map(TIB, size, client, memory, offset)
        check.assertEqual(client.used(), 4 * MIB + cost)
    refused(check, NO_MEMORY, uvm.map, TIB, TIB, client, small)
    uvm.unmap(TIB + size // 4, size // 2)
    check.assertEqual(client.used(), 4 * MIB + tables(size // 2))
    # The fake fails a mapping of no memory, and leaves the old ones.
    refused(check, INVALID, uvm.map, TIB, size // 4, client, 0)
    check.assertEqual(client.used(), 4 * MIB + tables(size // 4))
    uvm.free(TIB)
    check.assertEqual(client.used(), 4 * MIB)


def makes_a_range_first(check):
    uvm = Uvm()
    uvm.make(TIB, GIB)
    client = Client()
    uvm.map(TIB, QUOTA, client, memory := client.memory(QUOTA))
    client.free(memory)
    refused(check, NO_MEMORY, client.memory, 2 * MIB)


def fills_the_quota_with_ranges(check):
    client, uvm = Client(), Uvm()
    client.memory(QUOTA)
    with check.assertRaises(Refusal):
        for count in range(1000):
            uvm.call(65, count << 38, 4096, 32)
    check.assertAlmostEqual(count, STEP / (13 * 1024 + 256), delta=8)
    base = reserve(MIB)
    fails(check, errno.ENOMEM, map_words, MIB, uvm.fd, base)
    for index in range(count):
        uvm.free(index << 38)
    map_words(MIB, uvm.fd, base)


def acts_at_random(check):
    chance = random.Random(os.environ.get("VGPU_TEST_SEED", "1"))
    mapper, uvm, undo, refusals = Mapper(), Uvm(), [], 0
    memory = mapper.host_memory(4096)
    for base in range(TIB, 200 * TIB, TIB):
        size = chance.randrange(4096, 64 * GIB, 4096)
        try:
            if (way := chance.randrange(4)) == 0:
                undo.append((mapper.free, mapper.reserve(size, address=base)))
            elif way == 1:
                mapper.put(mapper.space, memory, base, size)
                undo.append((mapper.take, mapper.space, base))
            elif way == 2:
                uvm.make(base, size)
                undo.append((uvm.free, base))
                uvm.map(base, size, mapper, memory)
                uvm.unmap(base + chance.randrange(0, size, 4096), 4096)
            elif undo:
                function, *args = undo.pop(chance.randrange(len(undo)))
                function(*args)
        except Refusal as refusal:
            check.assertEqual(refusal.status, NO_MEMORY)
            refusals += 1
    check.assertTrue(refusals)
    chance.shuffle(undo)
    for function, *args in undo:
        function(*args)
    check.assertEqual(mapper.used(), 0)


def fails_to_reserve(check):
    client = Client()
    for size in 4 * GIB, 64 * GIB:
        refused(check, INVALID, client.make, 0x50a0,
                pack(128, (64, "Q", size), (108, "i", -1)))
    check.assertEqual(client.used(), 0)


class Tables(Isolated):
    def test_scattered_pages_meet_the_quota_and_the_program_goes_on(self):
        self.inside("a", scatters)

    if MEDIATOR != "kernel":  # a VM is slow, and the worker is the same there
        def test_a_reservation_and_its_copy_count_until_they_are_freed(self):
            self.inside("a", reserves)

        def test_a_lazy_one_counts_from_its_first_mapping(self):
            self.inside("a", reserves_lazily)

        def test_a_mapping_longer_than_its_reservation_needs_room(self):
            self.inside("a", maps_past_the_end)

        def test_a_reservation_needs_room_for_whole_pages(self):
            self.inside("a", reserves_one_giant_page)

        def test_a_window_does_not_bring_back_a_mapping_that_has_ended(self):
            self.inside("a", exchanges_after_the_range_has_gone)

        def test_a_mapping_ends_with_anything_that_it_needs(self):
            self.inside("a", frees_in_any_order)

        def test_a_window_takes_over_the_tables_of_video_memory(self):
            self.inside("a", exchanges)

        def test_uvm_counts_by_the_size_of_the_pages(self):
            self.inside("a", maps_small_pages)

        def test_a_range_that_comes_before_any_client_keeps_its_memory(self):
            self.inside("a", makes_a_range_first)

        def test_ranges_for_launches_and_managed_memory_count(self):
            self.inside("a", fills_the_quota_with_ranges)

        def test_large_pages_leave_a_small_quota_whole(self):
            self.inside("a", maps_as_cuda_does)

        def test_all_comes_back_in_any_order(self):
            self.inside("a", acts_at_random)


class Pool(Isolated):
    sandbox = "sandbox = off\n"  # or the fake could not write its log

    def test_the_worker_frees_a_space_after_a_large_call_alone(self):
        self.inside("a", fails_to_reserve)
        orders = self.log.read_text()
        self.assertEqual(orders.count("space"), 1)
        self.assertIn("space 1\nfreed", orders)


if __name__ == "__main__":
    inside.main()
