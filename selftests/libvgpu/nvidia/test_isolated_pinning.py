# SPDX-License-Identifier: MIT
"""Memory that an isolated program registers, on the fake driver."""

import ctypes
import mmap
import os
import struct
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import inside
import ktap
import nvidia_calls as rm
from daemon import MEDIATOR
from test_isolated import (MAP_FIXED, MIB, TOKEN, Client, Context, Isolated,
                           Peer, map_words, refused, reserve, unmap)


def private_words(size):
    memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    return (ctypes.c_uint32 * (size // 4)).from_buffer(memory)


def part(memory, offset, size):
    return (ctypes.c_uint32 * (size // 4)).from_buffer(memory, offset)


def pin(client, memory):
    return client.pin(ctypes.addressof(memory), ctypes.sizeof(memory))


def registers_filled_memory(check):
    context, whole = Context(), private_words(8 * MIB)
    memory = part(whole, 4096, 5 * MIB)
    ctypes.memset(whole, 1, 3 * MIB)
    for _ in range(3):
        expected = bytearray(whole)
        struct.pack_into("I", expected, 4096, memory[0] + TOKEN)
        handle = pin(context, memory)
        second, memory[1] = memory[1], 0  # or the card would work so long
        context.run_in(memory)
        memory[1] = second
        context.free(handle)
        window = context.map(handle := context.host_memory(5 * MIB), 5 * MIB)
        check.assertEqual(window[1000], 0)
        window[1000] = 77
        context.free(handle)
        check.assertTrue(bytes(whole) == expected)
    rm.libc.madvise(memory, 4096, mmap.MADV_DONTNEED)
    check.assertEqual(memory[1000], 0)


def registers_a_window(check):
    context, private = Context(), private_words(MIB)
    whole = pin(context, private)
    for memory in private, context.map(context.host_memory(MIB), MIB):
        for _ in range(2):
            handle = pin(context, inner := part(memory, 8192, 4096))
            context.run_in(inner)
            context.free(handle)
    pin(context, inner := part(private, 0, 4096))
    context.free(whole)
    context.run_in(inner)


def registers_what_has_gone(check):
    context, base = Context(), reserve(MIB)

    def replace():
        rm.libc.mmap(base, MIB, mmap.PROT_READ | mmap.PROT_WRITE, MAP_FIXED |
                     mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, 0)
        return (ctypes.c_uint32 * 1024).from_address(base)

    replace()[0] = 1
    handle = context.pin(base, MIB)
    (memory := replace())[0] = 2
    context.free(handle)
    check.assertEqual(memory[0], 2)


def closes_with_registered_memory(check):
    for _ in range(20):
        client = Client()
        pin(client, memory := private_words(4096))
        memory[0] = 1
        os.close(client.fd)
        rm.libc.madvise(memory, 4096, mmap.MADV_DONTNEED)
        check.assertEqual(memory[0], 0)


def registers_beside_a_writer(check):
    """libc's semaphores count atomically, and without Python's lock."""
    def count():
        while not is_over:
            for counter in counters:
                rm.libc.sem_post(counter)
            rounds.append(None)

    client, memory = Client(), private_words(4 * MIB)
    counters = [part(memory, at, 64) for at in range(0, 4 * MIB, MIB // 2)]
    rounds, is_over = [], False
    writer = threading.Thread(target=count)
    sys.setswitchinterval(1e-4)
    writer.start()
    for _ in range(30):
        client.free(pin(client, memory))
    is_over = True
    writer.join()
    check.assertEqual({counter[0] for counter in counters}, {len(rounds)})


def registers_shared_memory(check):
    client = Client()
    file = os.memfd_create("shared")
    os.ftruncate(file, MIB)
    inherited = map_words(MIB)
    peer = Peer(check, lambda check, peer: (
        peer.receive(), check.assertEqual(inherited[0], 3)))
    refused(check, rm.NO_MEMORY, pin, client, inherited)
    inherited[0] = 3
    peer.send()
    peer.join()
    refused(check, rm.NO_MEMORY, pin, client, memory := map_words(MIB, file))
    memory[0] = 4
    check.assertEqual(os.pread(file, 1, 0), b"\4")
    refused(check, rm.NO_MEMORY, client.pin, reserve(MIB), MIB)


def shares_events(check):
    def imports(check, peer):
        context = Context()
        peer.receive()
        events = map_words(size, os.open(file.name, os.O_RDWR))
        check.assertEqual(events[2:4], [5, 6])
        pin(context, events)
        context.run_in(events)
        peer.send()
        peer.receive()
        context.run_in(events)
        check.assertEqual(events[0], 3 * TOKEN)

    size = 0x14000
    with tempfile.NamedTemporaryFile(dir="/dev/shm",
                                     prefix="cuda.shm.") as file:
        file.truncate(size)
        os.pwrite(file.fileno(), b"\5", 8)
        peer, context = Peer(check, imports), Context()
        (events := map_words(size, file.fileno()))[3] = 6
        handle = pin(context, events)
        context.run_in(events)
        peer.send()
        peer.receive()
        check.assertEqual(events[0], 2 * TOKEN)
        context.free(handle)
        unmap(events)
        context.map(context.host_memory(4096), 4096)[0] = 1
        peer.send()
        peer.join()
        for _ in range(300):  # more than a channel has windows
            handle = pin(context, events := map_words(size, file.fileno()))
            context.free(handle)
            unmap(events)


def marks_events(check):
    """Prints what it finds, and holds the file while another vGPU looks."""
    context = Context()
    events = map_words(4096, os.open(sys.stdin.readline().strip(), os.O_RDWR))
    pin(context, events)
    found, events[2] = events[2], 1
    print(found, flush=True)
    sys.stdin.read()


def forks_with_registered_memory(check):
    def writes(check, peer):
        peer.receive()
        check.assertEqual(memory[0], 1)
        memory[0] = 3
        for window in windows:
            check.assertEqual(rm.libc.msync(window, 4096, 0), -1)

    # libc writes to the lock in each stream as a threaded program forks.
    rm.libc.fopen.restype = ctypes.c_void_p
    stream = rm.libc.fopen(b"/dev/null", b"r")
    context, memory = Context(), private_words(MIB)
    context.pin(stream & ~4095, 8192 if stream % 4096 > 3584 else 4096)
    pin(context, fresh := map_words(4096))
    windows = context.work, fresh
    pin(context, memory)
    memory[0] = 1
    peer = Peer(check, writes)
    context.run_in(memory)
    peer.send()
    peer.join()
    check.assertEqual(memory[0], 1 + TOKEN)


def frees_and_goes_idle(check):
    """One empty window stays. No thread waits for the end of the other."""
    def windows():
        with open("/proc/self/maps") as maps:
            spans = [line.split()[0].split("-") for line in maps]
        return sum(int(end, 16) - int(start, 16) == size
                   for start, end in spans)

    client, size = Client(), 70 * MIB
    for _ in range(10):
        handles = [client.host_memory(size) for _ in range(2)]
        check.assertEqual(windows(), 2)
        for handle in handles:
            client.free(handle)
        ktap.wait_for(lambda: windows() == 1, "the end of a window")


def pins_one_large_buffer(check):
    def filled_mib():
        status = Path("/proc/self/status").read_text()
        return int(status.split("RssShmem:")[1].split()[0]) / 1024

    client = Client()
    before = filled_mib()
    client.host_memory(56 * MIB)
    check.assertLess(filled_mib() - before, 60)


def pins_8_gib(check):
    client = Client()
    for _ in range(8192 // 32):
        client.host_memory(32 * MIB)
    refused(check, rm.NO_MEMORY, client.host_memory, 2048 * MIB)


class Registering(Isolated):
    def test_filled_memory_is_registered_again_and_again(self):
        self.inside("a", registers_filled_memory)

    def test_a_window_is_registered_in_place(self):
        self.inside("a", registers_a_window)

    def test_what_took_the_place_of_registered_memory_is_left_alone(self):
        self.inside("a", registers_what_has_gone)

    def test_memory_has_turned_back_when_its_file_is_closed(self):
        self.inside("a", closes_with_registered_memory)

    def test_no_write_of_another_thread_is_lost(self):
        self.inside("a", registers_beside_a_writer)

    def test_shared_memory_is_refused_and_stays_shared(self):
        self.assertIn("cannot pin memory that another process may share",
                      self.inside("a", registers_shared_memory))

    def test_an_idle_program_gives_back_a_window_that_it_has_freed(self):
        self.inside("a", frees_and_goes_idle)

    def test_a_child_has_a_copy_and_no_window(self):
        self.inside("a", forks_with_registered_memory)

    def test_a_program_with_address_sanitizer_can_register_its_heap(self):
        asan = subprocess.check_output(["cc", "-print-file-name=libasan.so"],
                                       text=True).strip()
        self.inside("a", forks_with_registered_memory, **(
            inside.SANITIZER or
            {"LD_PRELOAD": asan, "LSAN_OPTIONS": "detect_leaks=0"}))

    @inside.threads_after_fork
    def test_two_processes_pin_the_same_file_of_events(self):
        self.inside("a", shares_events)

    def test_another_vgpu_has_other_events(self):
        self.host.ok("create", "time-1of4", "--name", "d", "--device",
                     "gpu0", "--memory", "256M")
        self.addCleanup(self.host.vgpuctl, "destroy", "d", "--force")
        file = self.enterContext(tempfile.NamedTemporaryFile(
            dir="/dev/shm", prefix="cuda.shm."))
        file.truncate(4096)
        for vgpu, found in ("a", "0\n"), ("d", "0\n"), ("a", "1\n"):
            process = self.start(vgpu, marks_events)
            print(file.name, file=process.stdin, flush=True)
            # A slow machine first says that it waits for a worker.
            self.assertEqual(next(line for line in process.stdout
                                  if not line.startswith("vgpu: ")), found)

    if MEDIATOR != "kernel":  # a VM has too little memory
        def test_a_large_quota_pins_8_gib(self):
            self.host.ok("create", "time-1of2", "--name", "c", "--device",
                         "gpu0", "--memory", "9G")
            self.addCleanup(self.host.vgpuctl, "destroy", "c", "--force")
            self.inside("c", pins_8_gib)

        def test_a_large_quota_fills_no_more_than_a_buffer_needs(self):
            self.host.ok("create", "time-1of2", "--name", "e", "--device",
                         "gpu0", "--memory", "9G")
            self.addCleanup(self.host.vgpuctl, "destroy", "e", "--force")
            self.inside("e", pins_one_large_buffer)


if __name__ == "__main__":
    inside.main()
