# SPDX-License-Identifier: MIT
"""The PCI device, by either transport. The test plays QEMU and the driver."""
import contextlib
import os
import random
import select
import struct
import subprocess
import tempfile
import unittest

import chardev
import ktap
import played
from chardev import JOINED, PAGE, UAPI, refused
from daemon import GIB, SEED
from vfio import (APERTURE, CONFIG, GET_INFO, GET_IRQ_INFO, MAILBOX, MEMORY,
                  MSIX, NONE, REGISTERS, REQUEST, SET_IRQS, STATES, TRIGGER)


def take(irq):
    assert select.select([irq], [], [], 60)[0], "no interrupt came"
    return os.eventfd_read(irq)


class Sizes(unittest.TestCase):
    def test_the_aperture_follows_the_quota(self):
        for quota, size in (GIB, 2), (2 * GIB + PAGE, 4), (80 * GIB, 16):
            with played.vgpu("a", quota) as a, a.open() as pci:
                pci.write(CONFIG, 0x18, 2**64 - 1, 8)
                mask, = struct.unpack("q", pci.read(CONFIG, 0x18, 8))
                self.assertEqual((pci.region(APERTURE)[1], -(mask & ~15)),
                                 (size * GIB, size * GIB))
                pci.bar[-1] = 7
                self.assertEqual(pci.read(APERTURE, size * GIB - 1, 1), b"\7")

    def test_a_write_that_waits_makes_no_window_over_2_gib(self):
        with played.vgpu("a", 4 * GIB) as a, a.open() as pci:
            pci.submit("WINDOW_ALLOC", pci.run("OPEN_CHANNEL")[0],
                       size=2 * GIB + PAGE, register="COMMAND")
            pci.finish("NO_SPACE")

    def test_a_worker_is_told_of_windows_beyond_2_gib(self):
        with played.vgpu("a", 4 * GIB) as a, a.open() as pci:
            channel = pci.run("OPEN_CHANNEL")[0]
            worker = a.attach()
            made = [pci.run("WINDOW_ALLOC", channel, size=size)
                    for size in (2 * GIB - (1 << 20), 1 << 20)]
            self.assertEqual([worker.flags(each[1]) for each in made], [0, 1])
            worker.map(made[1][1])[-1] = 5
            self.assertGreater(made[1][2] + (1 << 20), 2 * GIB)
            self.assertEqual(pci.bar[made[1][2] + (1 << 20) - 1], 5)


class Device(unittest.TestCase):
    def setUp(self):
        self.a = self.enterContext(played.vgpu("a"))
        self.pci = self.enterContext(self.a.open())

    def connect(self):
        channel, _, rings = self.pci.run("OPEN_CHANNEL")
        worker = self.a.attach()
        worker.take()
        ktap.wait_for(lambda: self.pci.bar[STATES + 4 * channel], "its state")
        return channel, rings, worker

    def test_regions_and_irqs_are_what_qemu_needs(self):
        self.assertEqual(self.pci.ioctl(GET_INFO, "4I", 0, 0, 0), (3, 9, 5))
        self.assertEqual(
            {i: self.pci.region(i)[:2] for i in range(9)
             if self.pci.region(i)[1]},
            {REGISTERS: (3, 0x4000), APERTURE: (7, 1 << 31),
             CONFIG: (3, 4096)})
        self.assertEqual([self.pci.ioctl(GET_IRQ_INFO, "4I", 0, index, 0)[2]
                          for index in (0, 1, MSIX, REQUEST)], [0, 0, 1, 1])
        self.assertEqual(self.pci.read(REGISTERS, 0, 8), b"vGPU\4\0\1\0")
        self.assertTrue(self.a.has_vm())

    def test_lspci_understands_the_config_space(self):
        self.pci.write(CONFIG, 0x10, 0xfe000000)
        self.pci.write(CONFIG, 0x1c, 8)
        self.pci.write(CONFIG, 4, 2, 2)
        config = self.pci.read(CONFIG, 0, 4096)
        with tempfile.NamedTemporaryFile("w") as dump:
            print("01:00.0 x", *(f"{at:03x}: {config[at:at + 16].hex(' ')}"
                                 for at in range(0, 4096, 16)),
                  sep="\n", file=dump, flush=True)
            text = subprocess.check_output(
                ["lspci", "-nvv", "-F", dump.name], text=True)
        for line in ("1200: 1234:7667", "Express (v2) Endpoint", "FLReset+",
                     "Region 0: Memory at fe000000 (32-bit, non-prefetchable)",
                     "Region 2: Memory at 800000000 (64-bit, prefetchable)",
                     "MSI-X: Enable- Count=1", "table: BAR=0 offset=00002000"):
            self.assertIn(line, text)
        self.assertNotRegex(text, "<chain|<unreadable|!!!|Unknown")

    def test_bars_give_their_sizes_and_identity_is_read_only(self):
        identity = self.pci.read(CONFIG, 0)
        self.pci.write(CONFIG, 0, 2**512 - 1, 64)
        self.assertEqual(struct.unpack("6I", self.pci.read(CONFIG, 0x10, 24)),
                         (0xffffc000, 0, 0x8000000c, 0xffffffff, 0, 0))
        self.assertEqual(self.pci.read(CONFIG, 0), identity)

    def test_accesses_outside_a_region_are_refused(self):
        for region, offset in ((CONFIG, 4093), (REGISTERS, 0x4000), (1, 0),
                               (APERTURE, (1 << 31) - 3)):
            with refused("EINVAL"):
                self.pci.read(region, offset)
        self.pci.run("OPEN_CHANNEL", flags=1, expect="INVALID")
        self.pci.run("NONSENSE", expect="UNSUPPORTED")
        self.pci.run("CLOSE_CHANNEL", 2**32 - 1, expect="NOT_FOUND")

    def test_a_command_ends_with_an_interrupt(self):
        irq = self.pci.listen(MSIX)
        traps = self.a.count("traps")
        self.pci.submit("GET_INFO")
        self.assertEqual((take(irq), self.pci.bar[MAILBOX]), (1, 0))
        self.assertEqual(self.pci.bar[0x128:0x12a], b"a\0")
        self.assertEqual(self.a.count("traps") - traps, 1)
        ktap.wait_for(lambda: self.a.count("interrupts") == 1, "its count")

    def test_use_is_told_for_each_open_channel(self):
        def use():
            self.pci.bar[MEMORY:MEMORY + 2048] = b"\xff" * 2048
            self.pci.run("GET_USE")
            return list(struct.unpack_from("256Q", self.pci.bar, MEMORY))

        workers = [self.connect()[2] for _ in range(3)]
        for pages, worker in zip((3, 0, 5), workers):
            worker.call(chardev.CHARGE, pages * PAGE, 0)
        self.pci.run("OPEN_CHANNEL")  # it has no worker
        self.assertEqual(use(), [3 * PAGE, 0, 5 * PAGE] + [0] * 253)
        self.pci.run("CLOSE_CHANNEL", 0)
        self.assertEqual(use(), [0, 0, 5 * PAGE] + [0] * 253)

    def test_doorbells_pass_a_command_that_is_under_way(self):
        def overtakes():
            self.pci.submit("WINDOW_ALLOC", channel, size=256 << 20)
            self.pci.write(REGISTERS, UAPI["PCI_REG_DOORBELL"], channel)
            passed = self.pci.bar[MAILBOX] == 99 and self.pci.is_busy()
            self.assertEqual(worker.take(), 1)
            self.pci.run("WINDOW_FREE", channel, self.pci.finish()[1])
            return passed

        channel, _, worker = self.connect()
        ktap.wait_for(overtakes, "a doorbell to come before the result")

    def test_doorbells_and_interrupts_cross(self):
        self.pci.run("OPEN_CHANNEL")
        self.a.attach()
        channel, rings, worker = self.connect()
        ktap.wait_for(lambda: self.pci.bar[0] == 3, "both channels' bits")
        irq = self.pci.listen(MSIX)
        self.pci.bar[0], self.pci.bar[rings] = 0, 42
        self.pci.write(REGISTERS, UAPI["PCI_REG_DOORBELL"], channel)
        self.assertEqual((worker.take(), worker.map(1)[0]), (1, 42))
        worker.call(chardev.KICK)
        ktap.wait_for(lambda: take(irq) and self.pci.bar[0], "its bit")
        self.assertEqual(self.pci.bar[0], 2)

    def test_a_guest_of_release_0_1_0_gets_each_result_within_its_write(self):
        self.pci.write(REGISTERS, 0x10, 1 << 16 | 2)
        self.assertEqual(self.pci.read(REGISTERS, 0x10), bytes(4))
        for command in "RESET", "GET_INFO", "OPEN_CHANNEL", "WINDOW_ALLOC":
            self.pci.submit(command, size=64 << 20, register="COMMAND")
            self.assertEqual(self.pci.bar[MAILBOX], UAPI["PCI_OK"], command)

    def test_a_trigger_can_be_taken_away(self):
        for disable in (
                lambda: self.pci.set_trigger(MSIX, -1),
                lambda: self.pci.ioctl(SET_IRQS, "5I", NONE | TRIGGER, MSIX,
                                       0, 0)):
            irq = self.pci.listen(MSIX)
            self.pci.ioctl(SET_IRQS, "5I", NONE | TRIGGER, MSIX, 0, 1)
            self.assertEqual(os.eventfd_read(irq), 1)
            disable()
            self.pci.run("GET_INFO")
            with refused("EAGAIN"):
                os.eventfd_read(irq)
        with refused("EINVAL"):
            self.pci.set_trigger(MSIX, self.pci.fd)

    def test_each_kind_of_reset_ends_channels(self):
        for reset in (self.pci.reset,
                      lambda: self.pci.write(CONFIG, 0x48, 0x8000, 2),
                      lambda: self.pci.run("RESET")):
            channel, _, worker = self.connect()
            resets = self.pci.bar[64]
            reset()
            self.assertTrue(worker.ends_as("RESET"))
            self.pci.run("CLOSE_CHANNEL", channel, expect="NOT_FOUND")
            self.assertEqual(self.pci.bar[64], resets + 1)

    def test_windows_come_zeroed_after_a_reset_and_to_the_next_vm(self):
        def dirty(pci):
            channel, _, rings = pci.run("OPEN_CHANNEL")
            at = pci.run("WINDOW_ALLOC", channel, size=64 * PAGE)[2]
            for start in rings, at, len(pci.bar) - 64 * PAGE:
                self.assertEqual(pci.bar[start:start + PAGE], bytes(PAGE))
                pci.bar[start:start + 64 * PAGE] = b"x" * 64 * PAGE

        dirty(self.pci)
        self.pci.run("RESET")
        dirty(self.pci)
        self.pci.close()
        with self.a.open() as pci:
            dirty(pci)

    def test_a_worker_never_reaches_another_channels_window(self):
        """Whether its client frees a window under it, or has gone."""
        dice, maps = random.Random(SEED), []
        for _ in range(4):
            channel, _, worker = self.connect()
            others = list(maps)
            maps.append(worker.map(1))
            for _ in range(3):
                size = PAGE * dice.randint(1, 40)
                _, window, at = self.pci.run("WINDOW_ALLOC", channel,
                                             size=size)
                source, sink = os.pipe()
                for old in others:
                    # A mapping that was taken away gives EFAULT, not SIGBUS.
                    os.write(sink, b"y")
                    with contextlib.suppress(OSError):
                        os.readv(source, [memoryview(old)[:1]])
                os.close(source)
                os.close(sink)
                self.assertEqual(self.pci.bar[at:at + size], bytes(size))
                maps.append(worker.map(window))
                if dice.random() < 0.7:
                    self.pci.run("WINDOW_FREE", channel, window, expect=None)
            self.pci.run("CLOSE_CHANNEL", channel)

    def test_a_shared_window_outlives_its_first_channel(self):
        pci, (first, _, one), (second, _, two) = (self.pci, self.connect(),
                                                  self.connect())
        window, at, flags = pci.share(first, 2 * PAGE, 7)
        self.assertEqual((flags, pci.bar[at:at + 2 * PAGE]),
                         (0, bytes(2 * PAGE)))
        one.map(window)[PAGE] = 1
        joined, *place = pci.share(second, 2 * PAGE, 7)
        self.assertEqual(place, [at, JOINED])
        pci.run("WINDOW_FREE", second, pci.share(second, 2 * PAGE, 7)[0])
        pci.run("CLOSE_CHANNEL", first)
        one.close()
        ktap.wait_for(lambda: self.a.count("channels") == 1, "its end")
        for _ in range(3):
            other = pci.run("WINDOW_ALLOC", second, size=PAGE)[2]
            self.assertNotEqual(other, at)
        two.map(joined)[PAGE] += 1
        self.assertEqual(pci.bar[at + PAGE], 2)

    def test_each_worker_is_told_that_a_window_is_shared(self):
        for _ in range(2):
            channel, _, worker = self.connect()
            own = self.pci.run("WINDOW_ALLOC", channel, size=PAGE)[1]
            shared = self.pci.share(channel, PAGE, 7)[0]
            self.assertEqual([worker.flags(own), worker.flags(shared)], [0, 4])

    def test_a_key_ends_with_its_last_open_channel(self):
        """The worker stays, and with it the pages."""
        for end in (lambda: self.pci.run("CLOSE_CHANNEL", channel),
                    lambda: self.pci.run("RESET"), lambda: None):
            channel, _, worker = self.connect()
            window, at, flags = self.pci.share(channel, PAGE, 7)
            self.assertEqual((flags, self.pci.bar[at]), (0, 0))
            self.pci.share(channel, PAGE, 7)
            worker.map(window)[0] = 1
            end()
        self.pci.close()
        with self.a.open() as pci:
            _, at, flags = pci.share(pci.run("OPEN_CHANNEL")[0], PAGE, 7)
            self.assertEqual((flags, pci.bar[at]), (0, 0))

    def test_a_shared_window_is_charged_once_and_bounded(self):
        pci, size = self.pci, 260 << 20
        channels = [pci.run("OPEN_CHANNEL")[0] for _ in range(2)]
        pci.share(channels[0], PAGE, 0, "INVALID")
        windows = [pci.share(channel, size, 1)[0] for channel in channels]
        pci.share(channels[1], PAGE, 1, "INVALID")
        pci.share(channels[1], size, 1, "NO_SPACE")
        for channel, window in zip(channels, windows):
            pci.share(channels[0], size, 2, "NO_SPACE")
            pci.run("WINDOW_FREE", channel, window)
        for key in range(1, UAPI["SHARED_WINDOWS_MAX"] + 1):
            pci.share(channels[key % 2], 1 << 20, key)
        pci.share(channels[0], PAGE, 1000, "NO_SPACE")
        self.assertEqual(pci.share(channels[0], 1 << 20, 1)[2], JOINED)

    def test_destroying_tells_the_guest_and_asks_for_an_unplug(self):
        request = self.pci.listen(REQUEST)
        self.pci.run("OPEN_CHANNEL")
        self.a.destroy()
        take(request)
        ktap.wait_for(
            lambda: self.pci.bar[STATES] == UAPI["CHANNEL_DESTROYED"], "news")
        self.pci.run("OPEN_CHANNEL", expect="DESTROYED")
        self.assertTrue(self.a.is_listed())
        self.pci.close()
        ktap.wait_for(lambda: not self.a.is_listed(), "the vGPU to go")


if __name__ == "__main__":
    ktap.main()
