# SPDX-License-Identifier: MIT
"""More of what test_nvidia.py runs in its guest: files of CUDA's events."""

import ctypes
import errno
import mmap
import os
import tempfile
import threading
from pathlib import Path

import chardev
import ktap
import nvidia_calls as rm
from chardev import PAGE
from test_isolated import (MAP_FIXED, MIB, TOKEN, Client, Context, Peer,
                           fails, map_words, refused, unmap)
from test_isolated_pinning import part, pin

SIZE = 20 * PAGE  # as CUDA's is
WORDS = PAGE // 4
LARGEST = 16 * MIB
CHANNEL_WINDOWS, SHARED_WINDOWS = 254, 256
WRITABLE = mmap.PROT_READ | mmap.PROT_WRITE


def make_file(size=SIZE, prefix="cuda.shm.", folder="/dev/shm"):
    fd, path = tempfile.mkstemp(prefix=prefix, dir=folder)
    os.ftruncate(fd, size)
    os.close(fd)
    return path


def map_file(path, size=SIZE):
    memory = map_words(size, fd := os.open(path, os.O_RDWR))
    os.close(fd)
    return memory


def mount(check, kind):
    folder = tempfile.mkdtemp()
    check.assertEqual(rm.libc.mount(b"", folder.encode(), kind, 0, None), 0)
    return folder


def is_pinned(client, memory):
    try:
        return pin(client, memory)
    except rm.Refusal:
        return False


def shares_events(check):
    def imports(check, peer):
        context, memory = Context(), map_file(path)
        peer.receive()
        check.assertEqual((memory[0], memory[-2]), (0, 5))
        pin(context, memory)
        check.assertEqual((memory[0], memory[-2]), (TOKEN, 6))
        context.run_in(memory)
        memory[2] = 7
        peer.send()
        peer.receive()
        check.assertEqual(memory[WORDS], TOKEN)

    path = make_file(SIZE - 4)
    peer = Peer(check, imports)
    context, memory = Context(), map_file(path)
    memory[-2] = 5
    before = Path(path).read_bytes()
    handle = pin(context, memory)
    check.assertEqual(memory[-2], 5)
    context.run_in(memory)
    memory[-2] = 6
    peer.send()
    peer.receive()
    check.assertEqual(memory[:3], [2 * TOKEN, 0, 7])

    context.free(handle)
    pin(context, again := map_file(path))
    pin(context, inner := part(again, PAGE, PAGE))
    context.run_in(inner)
    check.assertEqual((memory[WORDS], again[2]), (TOKEN, 7))
    peer.send()
    peer.join()
    check.assertTrue(Path(path).read_bytes() == before)


def keeps_events_whoever_ends_first(check):
    def pins(check, peer):
        context, memory = Context(), map_file(path)
        pin(context, memory)
        context.run_in(memory)
        peer.send(memory[0])
        peer.receive()

    def start(count):
        peer = Peer(check, pins)
        check.assertEqual(peer.receive()[0], count * TOKEN)
        return peer

    def end(peer):
        peer.send()
        peer.join()

    path = make_file()
    first = start(1)
    end(start(2))
    third = start(3)
    end(first)
    fourth = start(4)
    end(third)
    end(fourth)


def pins_events_at_once(check):
    def pins(check, peer):
        client, memory = Client(), map_file(path)
        peer.send()
        word = peer.receive()[0]
        pin(client, memory)
        check.assertEqual(memory[-1], 9)
        memory[word] = 1
        ktap.wait_for(lambda: memory[:3] == [1, 1, 1], "the others")

    map_file(path := make_file())[-1] = 9
    peers = [Peer(check, pins) for _ in range(3)]
    for peer in peers:
        peer.receive()
    for word, peer in enumerate(peers):
        peer.send(word)
    for peer in peers:
        peer.join()


def pins_no_events_that_have_changed(check):
    def writes_early(check, peer):
        client, memory = Client(), map_file(path)
        memory[-1] = 3
        refused(check, rm.NO_MEMORY, pin, client, memory)
        check.assertEqual((memory[2], memory[-1]), (0, 3))
        memory[-1] = 0  # it is the file again, so that can be undone
        pin(client, memory)
        check.assertEqual(memory[2], 1)

    client, path = Client(), make_file()
    pin(client, memory := map_file(path))
    memory[2] = 1
    Peer(check, writes_early).join()
    for size, mapped in (SIZE - 4, SIZE), (2 * SIZE, 2 * SIZE):
        os.truncate(path, size)
        refused(check, rm.NO_MEMORY, pin, client, map_file(path, mapped))
    check.assertEqual((memory[2], memory[-1]), (1, 0))


def loses_no_write_of_another_thread_to_events(check):
    """The pin may be refused, if a write comes while the window is filled."""
    client, memory = Client(), map_file(make_file())
    places, rounds = range(0, len(memory), WORDS), []

    def count():
        while len(rounds) < 2 or pinned is None:
            for place in places:
                memory[place] += 1
            rounds.append(None)

    pinned, writer = None, threading.Thread(target=count)
    writer.start()
    pinned = is_pinned(client, memory)
    writer.join()
    pin(client, memory)
    check.assertEqual({memory[place] for place in places}, {len(rounds)})


def keeps_files_of_events_apart(check):
    client, path = Client(), make_file()
    pin(client, first := map_file(path))
    first[0] = 1
    os.unlink(path)
    os.rename(make_file(), path)
    (second := map_file(path))[2] = 2
    pin(client, second)
    client.map(client.host_memory(PAGE), PAGE)[0] = 3
    check.assertEqual((first[:3], second[:3]), ([1, 0, 0], [0, 0, 2]))
    fails(check, errno.EOPNOTSUPP,
          chardev.End("/dev/vgpu/a").open_channel().share, SIZE, 1)


def pins_no_other_file(check):
    client, path = Client(), make_file()
    ramfs = mount(check, b"ramfs")
    shifted, read_only = map_words(SIZE), map_words(SIZE)
    longer, fd = map_words(2 * SIZE), os.open(path, os.O_RDWR)
    for memory, access, offset in ((shifted, WRITABLE, PAGE),
                                   (read_only, mmap.PROT_READ, 0),
                                   (longer, WRITABLE, 0)):
        check.assertEqual(
            rm.libc.mmap(memory, SIZE, access, mmap.MAP_SHARED | MAP_FIXED, fd,
                         offset), ctypes.addressof(memory))
    for memory in (map_file(make_file(prefix="torch_")),
                   map_file(make_file(folder=ramfs)), map_file(path, PAGE),
                   map_file(path, 2 * SIZE), shifted, read_only, longer,
                   part(map_file(path), 0, PAGE)):
        refused(check, rm.NO_MEMORY, pin, client, memory)
    pin(client, map_file(path))


def pins_no_huge_file_of_events(check):
    """All other processes would wait while it is read."""
    client, path = Client(), make_file(LARGEST + PAGE)
    refused(check, rm.NO_MEMORY, pin, client, map_file(path, LARGEST + PAGE))
    os.truncate(path, LARGEST)
    pin(client, map_file(path, LARGEST))
    os.unlink(path)


def leaks_no_window_of_events(check):
    def free_blocks():
        return os.statvfs(folder).f_bfree

    folder = mount(check, b"tmpfs")
    client, before = Client(), free_blocks()
    for _ in range(SHARED_WINDOWS + 4):
        memory = map_file(path := make_file(PAGE, folder=folder), PAGE)
        handle = pin(client, memory)
        check.assertEqual(memory[0], 0)
        memory[0] = 1
        os.unlink(path)
        client.free(handle)
        unmap(memory)
    ktap.wait_for(lambda: free_blocks() == before, "the files to go")
    ktap.wait_for(lambda: not rm.libc.umount(folder.encode()), "the unmount")


def runs_out_of_windows_of_events(check):
    client, pinned = Client(), []
    for _ in range(SHARED_WINDOWS):
        (memory := map_file(make_file(PAGE), PAGE))[0] = 1
        if not (handle := is_pinned(client, memory)):
            break
        pinned.append((handle, memory))
    check.assertEqual(len(pinned), CHANNEL_WINDOWS)
    client.free(pinned[0][0])
    unmap(pinned[0][1])
    pin(client, memory)
    check.assertEqual(memory[0], 1)
