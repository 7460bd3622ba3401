# SPDX-License-Identifier: MIT
"""What a client sees of /dev/vgpu/abi. It runs on the host and in a guest."""

import array
import mmap
import os
import random
import unittest

import chardev
import ktap
from chardev import PAGE, UAPI, End, refused


class ClientTests(unittest.TestCase):
    def setUp(self) -> None:
        self.addCleanup(End.close_all)
        self.idle = End("/dev/vgpu/abi")
        self.client = End("/dev/vgpu/abi").open_channel()

    def test_info_and_capabilities_need_no_channel(self) -> None:
        major, _, size, _, limit, used, _, name = self.idle.call(
            chardev.GET_INFO)
        self.assertEqual((major, limit, used, name.rstrip(b"\0")),
                         (1, 256 << 20, 0, b"abi"))
        capabilities = array.array("B", bytes(size))
        address = capabilities.buffer_info()[0]
        with refused("ENOSPC"):
            self.idle.call(chardev.GET_CAPABILITIES, address, size - 1, 0)
        with refused("EFAULT"):
            self.idle.call(chardev.GET_CAPABILITIES, 0, size, 0)
        self.idle.call(chardev.GET_CAPABILITIES, address, size, 0)
        self.assertEqual(bytes(capabilities), bytes(range(256)) * 128)

    def test_calls_out_of_turn_are_refused(self) -> None:
        for call in chardev.KICK, chardev.QUERY, chardev.ALLOC, chardev.FREE:
            with refused("ENOTCONN"):
                self.idle.call(call)
        with refused("ENOTCONN"):
            mmap.mmap(self.idle.fd, PAGE)
        with refused("EBUSY"):
            self.client.open_channel()
        for call in (chardev.ATTACH, chardev.REPORT, chardev.UNCHARGE,
                     chardev.CHARGE_BUFFER, chardev.UNCHARGE_BUFFER,
                     chardev.REPORT_USE, chardev.SKIP_METERING):
            with refused("EPERM"):
                self.client.call(call)
        with refused("ENOTTY"):
            self.client.call(chardev.request(3, 0x7f, "Q"))
        with refused("EAGAIN"):
            os.read(self.client.fd, 8)

    def test_bad_windows_are_refused(self) -> None:
        for size, error in ((0, "EINVAL"), (PAGE + 1, "EINVAL"),
                            (1 << 31, "ENOSPC"), (2**64 - PAGE, "ENOSPC")):
            with refused(error):
                self.client.alloc(size)
        for window, error in (0, "EINVAL"), (1, "EINVAL"), (2, "ENOENT"):
            with refused(error):
                self.client.free(window)
        with refused("EINVAL"):
            self.client.call(chardev.ALLOC, PAGE, 0, 0, 1)

    def test_mappings_stay_inside_their_window(self) -> None:
        size, offset, *_ = self.client.call(chardev.QUERY, 0, 0, 1, 0)
        with refused("EINVAL"):
            mmap.mmap(self.client.fd, size + PAGE, offset=offset)
        with refused("EINVAL"):
            mmap.mmap(self.client.fd, size, mmap.MAP_PRIVATE, offset=offset)
        with refused("EPERM"):
            mmap.mmap(self.client.fd, PAGE)
        self.assertTrue(self.client.in_state("WAITING"))

    def test_a_freed_window_is_unmapped(self) -> None:
        window = self.client.alloc(PAGE)
        memory = self.client.map(window)
        memory[0] = 1
        self.client.free(window)
        source, sink = os.pipe()
        with refused("EFAULT"):
            os.write(sink, memory)
        os.close(source)
        os.close(sink)

    def test_window_ids_run_out(self) -> None:
        for _ in range(2, UAPI["WINDOWS_MAX"]):
            self.client.alloc(PAGE)
        with refused("ENOSPC"):
            self.client.alloc(PAGE)

    def test_windows_start_zeroed_and_never_overlap(self) -> None:
        rng = random.Random(os.environ.get("VGPU_TEST_SEED", "1"))
        ends = self.client, self.idle.open_channel()
        live: list[tuple[End, int, mmap.mmap, bytes]] = []
        for step in range(80):
            if live and rng.random() < 0.45:
                end, window, memory, data = live.pop(rng.randrange(len(live)))
                self.assertTrue(memory[:] == data)
                end.free(window)
                continue
            end, size = rng.choice(ends), PAGE * rng.randint(1, 5)
            memory = end.map(window := end.alloc(size))
            self.assertTrue(memory[:] == bytes(size))
            memory[:] = data = bytes([step + 1]) * size
            live.append((end, window, memory, data))


if __name__ == "__main__":
    ktap.main()
