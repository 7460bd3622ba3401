# SPDX-License-Identifier: MIT
"""The calls of isolated graphics and video, on the fake driver."""

import os
import struct

import inside
from daemon import MEDIATOR
from nvidia_calls import DEVICE, NO_MEMORY, SUBDEVICE, call, pack, words
from test_isolated import (CARD, INVALID, MIB, QUOTA, UNSUPPORTED, Context,
                           Isolated, map_words, refused)

VIDEO = 0x76767676  # what the fake card has written
ONES = 0xffffffff


class Drawer(Context):
    def __init__(self):
        super().__init__()
        self.space = self.make(0x70, pack(24))

    def place(self, handle, size, flags=0):
        """Maps it for the card, and returns the address."""
        request = words(64, self.handle, DEVICE, self.space, handle, 0, 0,
                        size, 0, flags)
        self.escape(0x57, request, 56)
        return struct.unpack_from("Q", request, 48)[0]

    def unplace(self, handle, address, size=0):
        self.escape(0x58, words(48, self.handle, DEVICE, self.space, handle,
                                0, 0, address, 0, size), 40)

    def view(self, handle, kind=2, flags=0, size=1):
        self.escape(0x54, words(56, self.handle, 0, view := next(self.handles),
                                kind, flags, 0, handle, 0, 0, 0, size - 1), 48)
        return view

    def old_memory(self, kind, size, flags, fd=-1):
        request = pack(
            56, (0, "I", self.handle), (4, "I", DEVICE),
            (8, "I", handle := next(self.handles)), (12, "I", kind),
            (16, "I", flags), (32, "Q", max(size - 1, 0)), (48, "i", fd))
        self.escape(0x27, request, 40)
        return handle, struct.unpack_from("Q", request, 32)[0] + 1


def allocates_as_nvdec_does(check):
    drawer = Drawer()
    for size, flags in (0xb0, 0x5010), (0x30000, 0x2010):
        handle, _ = drawer.old_memory(0x3e, size, flags,
                                      fd := drawer.open_node())
        memory = map_words(max(size, 4096), fd)
        os.close(fd)
        address = drawer.place(handle, size)
        check.assertEqual(memory[2], address)


def starts_as_egl_does(check):
    drawer = Drawer()
    for kind, size in (0x3f, 1 << 32), (0x40, QUOTA):
        handle, told = drawer.old_memory(kind, 0, 0x4000)
        check.assertEqual((told, drawer.used()), (size, 0))
        refused(check, UNSUPPORTED, drawer.map, handle, 4096)
        drawer.free(handle)
    drawer.free(drawer.view(drawer.host_memory(4096)))
    refused(check, INVALID, drawer.view, 1)
    drawer.escape(0x41, words(56, drawer.handle, DEVICE), 48)


def names_other_classes_for_a_view(check):
    drawer = Drawer()
    handle = drawer.host_memory(4096)
    for kind in 0, 0x3e, 0x40, 0x71, 0xc640:
        refused(check, UNSUPPORTED, drawer.view, handle, kind)


def makes_semaphores(check):
    drawer = Drawer()
    memory = drawer.map(handle := drawer.host_memory(4096), 4096)
    surface = drawer.make(0xda, words(16, handle), SUBDEVICE)
    check.assertEqual(memory[:], 128 * [0, 0, 0, 0, ONES, ONES, 0, 0])
    drawer.control(surface, 0xda0002, pack(40))
    drawer.free(drawer.make(0xfe, words(24, surface, 8192), SUBDEVICE))
    drawer.free(surface)
    for params in None, words(16, 1), words(16, drawer.memory(MIB)):
        refused(check, INVALID, drawer.make, 0xda, params, SUBDEVICE)
    refused(check, INVALID, drawer.make, 0xfe, pack(24), drawer.handle)


def makes_events_as_vulkan_does(check):
    drawer = Drawer()
    fd = os.open(CARD, os.O_RDWR)
    call(fd, 0xc01046ce, words(16, drawer.handle, DEVICE, fd), 12)
    for kind in 0x79, 0x7e:
        drawer.make(5, words(24, drawer.handle, 0, kind, 0x23, fd), SUBDEVICE)
        refused(check, INVALID, drawer.make, 5,
                words(24, drawer.handle, 0, kind, 0x23, 1), SUBDEVICE)


def maps_what_the_card_has(check):
    drawer = Drawer()
    handle = drawer.memory(2 * MIB, "plain")
    first, gone, second, unnamed = (drawer.place(handle, MIB)
                                    for _ in range(4))
    drawer.unplace(handle, gone)
    drawer.unplace(0, unnamed)
    memory = drawer.map(handle, 2 * MIB)
    check.assertEqual(memory[:4], [0, 0, first + second, 0])
    check.assertEqual(drawer.used(), 0)


def maps_after_freeing_a_space(check):
    drawer = Drawer()
    address = drawer.place(handle := drawer.memory(2 * MIB), MIB)
    drawer.space = drawer.make(0x70, pack(24))
    drawer.place(handle, MIB)
    drawer.free(drawer.space)
    check.assertEqual(drawer.map(handle, 2 * MIB)[2], address)


def maps_what_the_card_has_written(check):
    drawer = Drawer()
    address = drawer.place(handle := drawer.memory(2 * MIB), MIB)
    drawer.run_in(drawer.work)
    memory = drawer.map(handle, 2 * MIB)
    check.assertEqual(memory[1:3], [VIDEO, VIDEO + address])
    check.assertEqual(memory[MIB // 4 - 1:MIB // 4 + 1], [VIDEO, 0])


def maps_what_cannot_be_exchanged(check):
    drawer = Drawer()
    many, part, copied, viewed = (drawer.memory(2 * MIB) for _ in range(4))
    for _ in range(5):
        drawer.place(many, MIB)
    drawer.unplace(part, drawer.place(part, MIB), 4096)
    drawer.duplicate(drawer, copied)
    drawer.view(viewed)
    for handle in many, part, copied, viewed:
        refused(check, UNSUPPORTED, drawer.map, handle, 4096)


def has_the_kernel_map(check):
    def place(handle, size):
        drawer.place(handle, size, 0x20)

    def view(handle, size):
        drawer.view(handle, 2, 0x20100002, size)

    def view_by_class(handle, size):
        drawer.make(2, words(32, 0, 0x20100000, handle, 0, 0, 0, size - 1))

    drawer = Drawer()
    for way in place, view, view_by_class:
        handle = drawer.memory(4 * MIB)
        refused(check, NO_MEMORY, way, handle, 4 * MIB)
        way(handle, MIB // 2)
        check.assertEqual(drawer.used(), 0)
        way(drawer.host_memory(4096), 4096)


def floods_with_addresses(check):
    def reserve():
        drawer.escape(0x4a, pack(
            184, (0, "I", drawer.handle), (4, "I", DEVICE), (8, "I", 2),
            (44, "I", next(drawer.handles)), (52, "I", 1 << 19)), 20)

    drawer = Drawer()
    refused(check, NO_MEMORY, lambda: [reserve() for _ in range(65536)])
    refused(check, NO_MEMORY, drawer.view, drawer.space)


class Graphics(Isolated):
    def test_host_memory_comes_by_the_old_call_and_is_snooped(self):
        self.inside("a", allocates_as_nvdec_does)

    def test_registers_and_all_memory_are_only_handles(self):
        self.inside("a", starts_as_egl_does)

    def test_the_call_for_a_view_makes_nothing_else(self):
        self.inside("a", names_other_classes_for_a_view)

    def test_semaphores_lie_in_a_window_and_raise_no_interrupt(self):
        self.inside("a", makes_semaphores)

    def test_an_event_of_any_class_is_one_for_a_file(self):
        self.inside("a", makes_events_as_vulkan_does)

    def test_a_window_takes_the_places_of_video_memory(self):
        self.inside("a", maps_what_the_card_has)

    def test_a_place_goes_with_its_range_of_addresses(self):
        self.inside("a", maps_after_freeing_a_space)

    def test_that_window_has_what_the_card_wrote(self):
        self.inside("a", maps_what_the_card_has_written)

    def test_memory_that_is_held_in_other_ways_is_not_mapped(self):
        self.inside("a", maps_what_cannot_be_exchanged)

    def test_the_kernel_maps_only_small_parts_of_windows(self):
        self.inside("a", has_the_kernel_map)

    if MEDIATOR != "kernel":  # a VM is too slow
        def test_addresses_and_views_count_as_objects(self):
            self.inside("a", floods_with_addresses)


if __name__ == "__main__":
    inside.main()
