# SPDX-License-Identifier: MIT
"""
What test_nvidia.py runs in its guest. Each line of input names a function,
which runs in a process of its own: one from here, or one that isolated
programs run on a host too.
"""

import contextlib
import ctypes
import errno
import fcntl
import mmap
import os
import signal
import socket
import struct
import threading
import time
import traceback
import unittest
from pathlib import Path

import cases_events as events
import chardev
import direct
import ktap
import nvidia_calls as rm
import test_isolated as host
import test_isolated_sharing as sharing
from nvidia_calls import SUBDEVICE, pack
from test_isolated import MIB, TOKEN, Client, Context, fails, refused
from test_isolated_pinning import pin, private_words

NODE, MONITOR = "/dev/vgpu/a", "/dev/vgpu-monitor"
FUNCTION = Path("/sys/class/vgpu_guest/vgpu!a/device")
OFFER = 0x40a8b930
BUS_ID = "0000:3b:00.0"
PAGE = 4096
UEVENTS = 15
FOR_FIRMWARE = 0x2080a000


def offer(node=NODE, minor=1, flags=0, version=b"580.1", bus_id=BUS_ID):
    with open(node, "r+b", 0) as device:
        fcntl.ioctl(device, OFFER, struct.pack(
            "2I32s16s48s64s", minor, flags, version, bus_id.encode(), b"GPU-1",
            b"Fake card"))


def nodes():
    return sorted(path.name for path in Path("/dev").glob("nvidia*"))


def pause():
    print("= paused", flush=True)
    os.read(0, 1)


def offers_the_nodes(check):
    offer(minor=3, version=b"570.2")
    check.assertEqual(nodes(), ["nvidia-uvm", "nvidia3", "nvidiactl"])
    for _ in range(2):
        offer()
    check.assertEqual(nodes(), ["nvidia-uvm", "nvidia1", "nvidiactl"])
    check.assertEqual(os.stat("/dev/nvidiactl").st_rdev, os.makedev(195, 255))
    major = os.major(os.stat("/dev/nvidia-uvm").st_rdev)
    for path, text in {
            "/proc/devices": f"{major} nvidia-uvm\n",
            "/proc/driver/nvidia/params": "ModifyDeviceFiles: 0\n",
            "/proc/driver/nvidia/version": "Kernel Module  580.1\n",
            f"/proc/driver/nvidia/gpus/{BUS_ID}/information": "Minor: \t 1\n",
            "/sys/module/nvidia/version": "580.1\n",
            "/sys/module/nvidia_uvm/initstate": "live\n"}.items():
        check.assertIn(text, Path(path).read_text())

    for wrong in ({"minor": 255}, {"flags": 1}, {"version": b"5" * 32},
                  {"version": b"5\n"}, {"bus_id": ".."}, {"bus_id": "0/1"}):
        fails(check, errno.EINVAL, lambda: offer(**wrong))
    fails(check, errno.EBUSY, offer, "/dev/vgpu/b")
    os.chmod(NODE, 0o666)
    os.setuid(1000)
    fails(check, errno.EPERM, offer)


def has_another_version(check):
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, UEVENTS) as udev:
        udev.bind((0, 1))
        host.has_another_version(check)
        check.assertRegex(udev.recv(4096), rb"^change@.*/vgpu!a\0")


def monitored():
    with direct.Client(MONITOR) as monitor:
        return monitor.activity().processes


def is_monitored(check):
    def ask_in_a_namespace():
        check.assertEqual(rm.libc.unshare(direct.CLONE_NEWPID), 0)
        direct.in_a_child(be_process_1)

    def be_process_1():
        Client().memory(2 * MIB)
        check.assertEqual(monitored(), {1: 2 * MIB})

    Client().memory(100 * MIB)
    direct.in_a_child(ask_in_a_namespace)
    os.setuid(1000)
    ktap.wait_for(lambda: monitored() == {os.getpid(): 100 * MIB},
                  "this one alone")
    monitor = chardev.End(MONITOR)
    check.assertEqual(monitor.call(chardev.GET_INFO)[-1].rstrip(b"\0"), b"a")
    for call in chardev.OPEN_CHANNEL, (OFFER, "168x"):
        fails(check, errno.ENOTTY, monitor.call, call)

    for query in monitored, lambda: monitor.call(chardev.GET_INFO):
        began = time.monotonic()
        for _ in range(101):
            query()
        check.assertGreaterEqual(time.monotonic() - began, 100 * 2 / 1000)


def is_never_told_an_old_figure(check):
    def keep_asking():
        while not done.is_set():
            monitored()

    client, done = Client(), threading.Event()
    for _ in range(4):
        threading.Thread(target=keep_asking).start()
    try:
        for count in range(1, 20):
            client.memory(2 * MIB)
            check.assertEqual(monitored()[os.getpid()], count * 2 * MIB)
    finally:
        done.set()


def takes_any_descriptor_of_a_file(check):
    client = Client()
    fd, other = os.open(host.CARD, os.O_RDWR), os.open("/dev/null", os.O_RDWR)

    def open_event(fd):
        rm.call(client.fd, 0xc01046cf, rm.words(16, client.handle, 0, fd), 12)

    open_event(copy := os.dup(fd))
    os.close(fd)
    open_event(copy)
    os.dup2(other, copy)
    refused(check, host.INVALID, open_event, copy)


def sends_more_than_the_rings_hold(check):
    client, data = Client(), os.urandom(MIB)
    params = pack(MIB, (0, f"{MIB}s", data))
    for _ in range(3):
        client.control(SUBDEVICE, FOR_FIRMWARE, params)
    check.assertTrue(params.raw == data)
    check.assertEqual(client.sizes(), (0, host.QUOTA))


def passes_bad_addresses(check):
    client = Client()
    fails(check, errno.EFAULT, rm.call, client.fd, 0xc020462a, 8, 0)
    refused(check, rm.NO_MEMORY, client.pin, host.reserve(PAGE), PAGE)
    memory = client.map(client.host_memory(PAGE), PAGE)
    for page in 1, 1 << 22:  # the second is where the rings are
        check.assertEqual(rm.libc.remap_file_pages(
            memory, ctypes.c_size_t(PAGE), 0, ctypes.c_size_t(page), 0), -1)


def pins_what_another_thread_writes(check):
    context, memory = Context(), private_words(8 * MIB)
    places, rounds = range(2, len(memory), 16 * PAGE), []

    def count():
        while len(rounds) < 2 or not pinned:
            for place in places:
                memory[place] += 1
            rounds.append(None)

    pinned, writer = None, threading.Thread(target=count)
    writer.start()
    pinned = context.pin(ctypes.addressof(memory), 8 * MIB)
    writer.join()
    check.assertEqual({memory[place] for place in places}, {len(rounds)})
    context.run_in(memory)


def pins_again(check):
    context, memory = Context(), private_words(4 * PAGE)
    start, page = ctypes.addressof(memory), PAGE // 4
    memory[2::page] = range(4)
    first = context.pin(start + PAGE, 2 * PAGE)
    inside = context.pin(start + 2 * PAGE, PAGE)
    context.run_in((ctypes.c_uint32 * 1).from_address(start + 2 * PAGE))
    refused(check, rm.NO_MEMORY, context.pin, start, 4 * PAGE)
    context.free(first)
    context.free(inside)
    context.pin(start, 4 * PAGE)
    context.run_in(memory)
    check.assertEqual(memory[::page], [TOKEN, 0, TOKEN, 0])
    check.assertEqual(memory[2::page], [0, 1, 2, 3])


def pins_nothing_that_is_shared(check):
    client, fd = Client(), os.memfd_create("dev/zero")
    os.ftruncate(fd, PAGE)
    named, inherited = host.map_words(PAGE, fd), host.map_words(PAGE)
    os.close(fd)
    ours, theirs = os.pipe()
    if not (pid := os.fork()):
        os._exit(len(os.read(ours, 1)) - 1)
    for memory in named, inherited:
        refused(check, rm.NO_MEMORY, client.pin, ctypes.addressof(memory),
                PAGE)
    os.write(theirs, b".")
    check.assertEqual(os.waitpid(pid, 0)[1], 0)

    client.pin(ctypes.addressof(inherited), PAGE)
    peer = host.Peer(check, lambda check, peer: inherited[0])
    check.assertEqual(os.waitpid(peer.pid, 0)[1] & 0x7f, signal.SIGSEGV)


def gets_zeroes_and_keeps_what_it_maps(check):
    client = Client()
    kept = client.map(handle := client.host_memory(PAGE), PAGE)
    kept[0] = 1
    client.free(handle)
    for _ in range(3):
        memory = client.map(handle := client.host_memory(PAGE), PAGE)
        check.assertEqual(memory[0], 0)
        memory[0] = 2
        host.unmap(memory)
        client.free(handle)
    check.assertEqual(kept[0], 1)


def launches(check):
    context = Context()
    context.memory(100 * MIB)
    pause()
    context.run_in(context.work)
    pause()
    for _ in range(10000):
        context.submit()
    pause()
    os.kill(os.getpid(), signal.SIGKILL)


def is_killed_in_a_call(check):
    def calls(check, peer):
        client = Client()
        peer.send()
        peer.receive()
        client.control(SUBDEVICE, FOR_FIRMWARE, pack(MIB))

    peer = host.Peer(check, calls)
    peer.receive()
    pause()
    peer.send()
    ktap.wait_for(lambda: ") D " in Path(f"/proc/{peer.pid}/stat").read_text(),
                  "its call")
    os.kill(peer.pid, signal.SIGKILL)
    check.assertEqual(os.waitpid(peer.pid, 0)[1], signal.SIGKILL)
    pause()


def uses_its_parents_file(check):
    def calls(check, peer):
        fails(check, errno.EPERM, client.sizes)
        fails(check, errno.EPERM, host.map_words, PAGE, client.fd)

    client = Client()
    host.Peer(check, calls).join()


def unpins(check):
    def reads(check, peer):
        check.assertEqual(memory[::PAGE // 4], [TOKEN, 5, 0, 7])
        memory[0] = 1

    context, memory = Context(), private_words(4 * PAGE)
    handle = context.pin(start := ctypes.addressof(memory), 4 * PAGE)
    context.run_in(memory)
    memory[PAGE // 4::PAGE // 4] = 5, 6, 7
    context.free(context.memory(MIB))  # so that the next needs no more heap
    strictness = Path("/proc/sys/vm/overcommit_memory")
    strictness.with_name("overcommit_kbytes").write_text("4")
    with strictness.open("wb", 0) as setting:
        setting.write(b"2")
        context.free(handle)
        os.pwrite(setting.fileno(), b"0", 0)
    check.assertEqual(rm.libc.madvise(ctypes.c_void_p(start + 2 * PAGE), PAGE,
                                      mmap.MADV_DONTNEED), 0)
    host.Peer(check, reads).join()
    check.assertEqual(memory[0], TOKEN)
    check.assertNotIn(f"\n{start:x}-{start + 4 * PAGE:x} rw-s",
                      Path("/proc/self/maps").read_text())


@contextlib.contextmanager
def losing_the_card(check):
    context = Context()
    context.run_in(context.work)
    yield
    ktap.wait_for(lambda: host.has_lost(context), "the loss")
    context.submit()
    context.work[0] = 1


def loses_its_worker(check):
    def joins(check, peer):
        pin(Client(), own := events.map_file(path))
        check.assertEqual((memory[0], own[0]), (3, 4))

    with losing_the_card(check):
        Client().pin(ctypes.addressof(memory := private_words(PAGE)), PAGE)
        pin(Client(), shared := events.map_file(path := events.make_file()))
        memory[0], shared[0] = 3, 4
        pause()
    host.Peer(check, joins).join()


def meets_a_reset(check):
    with losing_the_card(check):
        Client().pin(ctypes.addressof(memory := private_words(PAGE)), PAGE)
        pin(Client(), shared := events.map_file(path := events.make_file()))
        (FUNCTION / "reset").write_text("1")
    host.runs_work(check)
    with open("/tmp/saved", "wb", 0) as saved:
        for lost in memory, shared:
            fails(check, errno.EFAULT, saved.write, lost)
    for _ in range(2):
        refused(check, rm.NO_MEMORY, pin, Client(), events.map_file(path))
    events.shares_events(check)


def meets_an_unplug(check):
    monitor = direct.Client(MONITOR)
    with losing_the_card(check):
        function = FUNCTION.resolve()
        (function / "driver/unbind").write_text(function.name)
    check.assertEqual(nodes(), [])
    fails(check, errno.ENODEV, monitor.activity)
    fails(check, errno.ENODEV, direct.Client, MONITOR)
    for path in "/proc/driver/nvidia", "/sys/module/nvidia":
        check.assertFalse(os.path.exists(path))


def finds_no_card(check):
    offer("/dev/vgpu/b", minor=2)
    host.finds_no_card(check)


def run(name):
    try:
        cases = vars(events) | vars(sharing) | vars(host) | globals()
        cases[name](unittest.TestCase())
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def read_name():
    """Unbuffered, since the input is a case's too."""
    return b"".join(iter(lambda: os.read(0, 1).strip(), b"")).decode()


if __name__ == "__main__":
    while name := read_name():
        pid = os.fork() or run(name)
        print("=", os.waitpid(pid, 0)[1], flush=True)
