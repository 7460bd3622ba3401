# SPDX-License-Identifier: MIT
"""A tenant with no node of the driver, whose worker is on the fake one."""

import ctypes
import errno
import mmap
import os
import select
import socket
import struct
import sys
import tempfile
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fake_cuda
import inside
import kernel
import ktap
import nvidia_calls as rm
import processes
from daemon import MEDIATOR, NO_RESERVE
from nvidia_calls import DEVICE, SUBDEVICE, Refusal, pack, words
from unseen import UNSEEN_MS, WARY_SECONDS, seconds_awake

MIB = 1 << 20
QUOTA = 1024 * MIB
TOKEN = 0x42
FAKE_AWAITS = 0x77616974
MAP_FIXED = 0x10
INVALID, INVALID_CLIENT, UNSUPPORTED = 0x1f, 0x23, 0x56
CARD = "/dev/nvidia1"
CARD_UUID = (1).to_bytes(16, "big")

rm.libc.mmap.restype = ctypes.c_void_p
rm.libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3,
                         ctypes.c_long]
rm.libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]


def ready():
    print("ready", flush=True)


def refused(check, status, function, *args):
    with check.assertRaises(Refusal) as refusal:
        function(*args)
    check.assertEqual(refusal.exception.status, status)


def fails(check, number, function, *args):
    with check.assertRaises(OSError) as failure:
        function(*args)
    check.assertEqual(failure.exception.errno, number)


def map_words(size, fd=-1, base=0):
    """UVM's node is mapped at `base`, which is the offset too."""
    address = rm.libc.mmap(base, size, mmap.PROT_READ | mmap.PROT_WRITE,
                           mmap.MAP_SHARED | (mmap.MAP_ANONYMOUS * (fd < 0)) |
                           (MAP_FIXED * bool(base)), fd, base)
    if address == 2**64 - 1:
        raise OSError(ctypes.get_errno(), "mmap")
    return (ctypes.c_uint32 * (size // 4)).from_address(address)


def reserve(size):
    return rm.libc.mmap(None, size, 0, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS,
                        -1, 0)


def unmap(memory):
    rm.libc.munmap(memory, ctypes.sizeof(memory))


class Client(rm.Client):
    def __init__(self):
        self.fd = self.open_node()
        request = words(32, 0, 0, 0, 0x41)
        self.escape(0x2b, request, 28)
        self.handle = struct.unpack_from("I", request, 8)[0]
        self.alloc(self.handle, DEVICE, 0x80, words(56, 1))
        self.alloc(DEVICE, SUBDEVICE, 0x2080)

    @staticmethod
    def open_node():
        return os.open("/dev/nvidiactl", os.O_RDWR)

    def make(self, kind, params=None, parent=DEVICE):
        self.alloc(parent, handle := next(self.handles), kind, params)
        return handle

    def host_memory(self, size):
        return self.make(0x3e, pack(128, (64, "Q", size)))

    def map(self, handle, size, offset=0):
        fd = os.open(CARD, os.O_RDWR)
        self.escape(0x4e, pack(
            56, (0, "I", self.handle), (4, "I", DEVICE), (8, "I", handle),
            (16, "Q", offset), (24, "Q", size), (48, "i", fd)), 40)
        memory = map_words(size, fd)
        os.close(fd)
        return memory

    def pin(self, address, size):
        self.escape(0x27, pack(
            56, (0, "I", self.handle), (4, "I", DEVICE),
            (8, "I", handle := next(self.handles)), (12, "I", 0x71),
            (24, "Q", address), (32, "Q", size - 1)), 40)
        return handle

    def export_at(self, fd, index, handle, places=4, note=b""):
        self.control(self.handle, 0x3d0b, pack(
            2128, (0, "i", fd), (8, "H", places), (10, "64s", note),
            (76, "I", handle), (2124, "H", 1), (2126, "H", index)))

    def adopt_at(self, fd, index, handle=None):
        handle = handle or next(self.handles)
        self.control(self.handle, 0x3d0c, pack(
            652, (0, "i", fd), (4, "I", DEVICE), (8, "I", handle),
            (648, "H", 1), (650, "H", index)))
        return handle

    def note_of(self, fd):
        self.control(self.handle, 0x3d08, info := words(80, fd))
        assert struct.unpack_from("i", info)[0] == fd
        return info.raw[14:78].rstrip(b"\0")

    def used(self):
        return self.sizes()[0]


class Context(Client):
    """A channel, whose work the fake card does in what is pinned last."""

    def __init__(self):
        super().__init__()
        self.doorbell = self.map(self.make(0xc661, parent=SUBDEVICE), 65536)
        rings = self.memory(2 * MIB)
        self.alloc(self.make(0xa06c), rm.CHANNEL, 0xc86f,
                   pack(368, (32, "I", rings), (64, "Q", 0x1200)))
        self.make(rm.COMPUTE, parent=rm.CHANNEL)
        self.rings = self.map(rings, 4096, 4096)
        self.control(rm.CHANNEL, 0xc36f0108, pack(4))
        self.work = self.map(self.host_memory(4096), 4096)

    def submit(self):
        self.rings[(0x200 + 0x8c) // 4] += 1
        self.doorbell[0x90 // 4] = TOKEN

    def run_in(self, work):
        before = work[0]
        self.submit()
        ktap.wait_for(lambda: work[0] == before + TOKEN, "the card")


class Peer:
    """A forked process that runs `body(check, peer)`, and the way to it."""

    def __init__(self, check, body):
        self.check = check
        self.socket, other = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self.pid = os.fork()
        if self.pid:
            other.close()
            return
        self.socket.close()
        self.socket = other
        try:
            body(check, self)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)

    def send(self, *numbers, fds=()):
        socket.send_fds(self.socket, [bytes(words(8, *numbers))], fds)

    def receive(self):
        """Two numbers, and then the descriptors."""
        data, fds, _, _ = socket.recv_fds(self.socket, 8, 4)
        return *struct.unpack("2I", data), *fds

    def join(self):
        self.check.assertEqual(os.waitpid(self.pid, 0)[1], 0)


def stranger(handle):
    """Stands for a client that this process does not have."""
    client = rm.Client.__new__(rm.Client)
    client.handle = handle
    return client


def open_uvm():
    fd = os.open("/dev/nvidia-uvm", os.O_RDWR)
    flags = pack(16)
    rm.call(fd, 0x30000001, flags, 8)
    assert not any(flags.raw)
    return fd


def runs_work(check):
    context = Context()
    check.assertEqual(context.sizes(), (0, QUOTA))
    for _ in range(20):
        context.run_in(context.work)


def chooses_what_the_card_caches(check):
    client = Client()
    for attribute, is_cached in (0, 0), (5, 1), (9, 0), (13, 0):
        handle = client.make(0x3e, pack(128, (28, "I", attribute),
                                        (64, "Q", 4096)))
        check.assertEqual(client.map(handle, 4096)[3], is_cached)


def hears_events(check):
    context = Context()
    fd = os.open(CARD, os.O_RDWR)
    rm.call(fd, 0xc01046ce, words(16, context.handle, DEVICE, fd), 12)
    waiter = select.poll()
    waiter.register(fd, select.POLLIN | select.POLLPRI)
    for _ in range(3):
        check.assertEqual(waiter.poll(0), [])
        context.submit()
        check.assertEqual(waiter.poll(60000),
                          [(fd, select.POLLIN | select.POLLPRI)])


def follows_pointers(check):
    client = Client()
    texts = [ctypes.create_string_buffer(8) for _ in range(2)]
    params = pack(40, (0, "I", 5), (8, "Q", ctypes.addressof(texts[0])),
                  (24, "Q", ctypes.addressof(texts[1])))
    before = params.raw
    client.control(client.handle, 0x101, params)
    check.assertEqual([text.value for text in texts], [b"aaaaa", b"ccccc"])
    check.assertEqual(params.raw, before)


def has_another_version(check):
    client, strict, relaxed, query = Client(), 0, ord("1"), ord("2")
    for command, text, answer in ((strict, b"580.1", b"580.1"),
                                  (relaxed, b"580.9", b"580.9"),
                                  (query, b"", b"580.1")):
        version = pack(76, (0, "I", command), (8, "5s", text))
        rm.call(client.fd, 0xc04846d2, version, 72)
        check.assertEqual(version.raw[4:14], b"\1\0\0\0" + answer + b"\0")
    for command, text in (strict, b"580.10"), (relaxed, b"58.1"):
        version = pack(72, (0, "I", command), (8, "6s", text))
        fails(check, errno.EINVAL, client.escape, 0xd2, version, 0)
        check.assertEqual(version.raw[4:14], b"\1\0\0\0" b"580.1\0")


def pins_memory(check):
    context = Context()
    memory = map_words(MIB)
    memory[0], memory[1000] = 7, 9
    handle = context.pin(ctypes.addressof(memory), MIB)
    context.run_in(memory)
    context.free(handle)
    context.map(context.host_memory(MIB), MIB)[1000] = 1
    check.assertEqual((memory[0], memory[1000]), (7 + TOKEN, 9))


def uses_uvm(check):
    context, fd, base = Context(), open_uvm(), reserve(2 * MIB)
    rm.call(fd, 68, pack(9248, (0, "Q", base), (8, "Q", 8192)), 9240)
    pool = map_words(8192, fd, base)
    context.run_in(pool)
    managed = map_words(MIB, fd, base + MIB)
    context.run_in(managed)
    rm.call(fd, 51, pack(80, (0, "Q", base + MIB), (8, "Q", MIB),
                         (40, "Q", base + 4100), (48, "I", 77)), 72)
    check.assertEqual(pool[1025], 77)
    refused(check, rm.FORBIDDEN, rm.call, fd, 37,
            pack(40, (0, "16s", bytes(16)), (24, "i", -1)), 36)
    rm.call(fd, 37, pack(40, (0, "16s", CARD_UUID), (24, "i", -1)), 36)


def calls_from_threads(check):
    """Whichever of them spins or sleeps, no result and no event is missed."""
    def call(pause):
        for _ in range(300):
            check.assertEqual(client.sizes()[1], QUOTA)
            time.sleep(pause)

    client = Client()
    with ThreadPoolExecutor() as pool:
        calls = [pool.submit(call, pause) for pause in (0, 0, 1e-4, 1e-3)]
        while not all(future.done() for future in calls):
            client.free(client.host_memory(4096))
        for future in calls:
            future.result()
    hears_events(check)


def starts_uvm_for_nvml_too(check):
    def start():
        fd = open_uvm()
        rm.call(os.open("/dev/nvidia-uvm", os.O_RDWR), 75, words(8, fd), 4)
        rm.call(fd, 39, pack(8), 4)
        return fd

    before, cuda, after, base = start(), start(), start(), reserve(2 * MIB)
    map_words(MIB, cuda, base)
    for nvml in before, after:
        refused(check, UNSUPPORTED, rm.call, nvml, 73, pack(24), 16)
        fails(check, errno.EINVAL, map_words, MIB, nvml, base + MIB)
        os.close(nvml)
    rm.call(cuda, 73, pack(24, (0, "Q", base + MIB), (8, "Q", MIB)), 16)


def gives_pinned_memory_back(check):
    client, fd, size = Client(), open_uvm(), 200 * MIB
    for _ in range(9):
        client.free(client.host_memory(size))
        unmap(map_words(size, fd, reserve(size)))
        memory = map_words(size)
        client.free(client.pin(ctypes.addressof(memory), size))
        unmap(memory)
    refused(check, rm.NO_MEMORY, client.host_memory, 1700 * MIB)
    refused(check, rm.NO_MEMORY, client.host_memory, 2**64 - 1)


def meets_its_quota(check):
    first, second = Client(), Client()
    for way in "class", "rights", "plain":
        whole = first.memory(QUOTA, way)
        copy = second.duplicate(first, whole)
        first.free(whole)
        refused(check, rm.NO_MEMORY, first.memory, 2 * MIB, way)
        second.free(copy)
    second.memory(QUOTA)
    os.close(second.fd)
    first.memory(QUOTA)


def sees_one_card(check):
    client = Client()
    fails(check, errno.ENOENT, os.open, "/dev/nvidia2", os.O_RDWR)
    client.control(client.handle, 0x214, ids := pack(128))
    check.assertEqual(struct.unpack("32i", ids), (1, *[-1] * 31))
    rm.call(client.fd, 0xc90046c8, cards := pack(32 * 72), 72)
    check.assertEqual(struct.unpack_from("B15xI", cards), (1, 1))
    check.assertFalse(any(cards.raw[72:]))
    refused(check, rm.FORBIDDEN, client.make, 0x80, words(56, 2),
            client.handle)
    fails(check, errno.EINVAL, client.escape, 0xd4, words(4, 2), 0)


def reads_the_status_page(check):
    client = Client()
    page = client.map(client.make(0xde, pack(8), SUBDEVICE), 8192)
    check.assertEqual({i: word for i, word in enumerate(page) if word},
                      {11: 0xff000000})


def asks_as_nvml_does(check):
    client = Client()
    rm.call(client.fd, 0xc23046d7, numa := pack(560), 4)
    check.assertEqual(numa.raw[:4], b"\xff" * 4)
    refused(check, rm.FORBIDDEN, client.make, 0xc640, pack(8), client.handle)
    refused(check, UNSUPPORTED, client.control, SUBDEVICE, 0x20801819,
            pack(32))
    refused(check, UNSUPPORTED, client.control,
            client.make(0xde, pack(8), SUBDEVICE), 0xde0001, words(8, 4))


def oversteps(check):
    client = Client()
    memory = client.memory(2 * MIB)
    # Stopping channels, the neighbours' load, and the interleave level
    for command, size in ((0x2080110b, 536), (0x20802096, 55888),
                          (0xa06c0107, 4)):
        refused(check, UNSUPPORTED, client.control, SUBDEVICE, command,
                pack(size))
    refused(check, UNSUPPORTED, client.make, 0x7e)
    refused(check, UNSUPPORTED, client.memory, MIB, "tiled")
    fails(check, errno.EINVAL, client.escape, 0xd3, pack(16), 0)
    fails(check, errno.EINVAL, client.escape, 0x2a, pack(40), 0)
    refused(check, UNSUPPORTED, client.control, client.handle, 0x101, pack(8))
    refused(check, INVALID, client.make, 0x79, pack(24, (16, "Q", 1)))
    refused(check, INVALID, client.map, memory, 4096, 2 * MIB)
    refused(check, INVALID, client.make, 0xc86f,
            pack(368, (32, "I", memory), (64, "Q", 2 * MIB - 0x8c)))
    fails(check, errno.EINVAL, map_words, 4096, client.fd)

    refused(check, UNSUPPORTED, client.duplicate, client, client.make(0xa06c))

    # The worker's own client came just before.
    forged = stranger(client.handle - 1)
    forged.fd = client.fd
    refused(check, INVALID_CLIENT, forged.free, forged.handle)
    refused(check, INVALID_CLIENT, client.duplicate, forged, 3)


def forks(check):
    context = Context()
    if not (pid := os.fork()):
        own = Context()
        own.run_in(own.work)
        os._exit(0)
    check.assertEqual(os.waitpid(pid, 0)[1], 0)
    context.run_in(context.work)


def works_when_told(check):
    context = Context()
    context.memory(100 * MIB)
    context.control(rm.GROUP, 0xa06c0103, pack(8, (0, "Q", 999999)))
    ready()
    for line in sys.stdin:
        context.work[1] = int(line)
        context.run_in(context.work)
        ready()


def has_worked_when_told(check):
    context = Context()
    context.work[4] = FAKE_AWAITS
    context.run_in(context.work)
    ready()
    how = input()
    context.work[4], context.work[5] = 0, UNSEEN_MS
    ktap.wait_for(lambda: not context.work[5], "the work's end")
    if how == "ring":
        context.run_in(context.work)
    else:
        context.free(rm.CHANNEL)
    ready()
    input()


def frees_what_stops_it(check):
    context = Context()
    context.work[1] = 3_600_000
    context.run_in(context.work)
    context.free(SUBDEVICE)
    ktap.wait_for(lambda: has_lost(context), "the worker's end")


def has_lost(client):
    try:
        client.control(client.handle, 0x214, pack(128))
    except OSError as failure:
        return failure.errno == errno.ENODEV


def finds_no_card(check):
    fails(check, errno.ENODEV, Client)


def finds_the_real_node_shut(check):
    for path in "/dev/./nvidia9", "/proc/self/root/dev/nvidia9":
        fails(check, errno.EACCES, os.open, path, os.O_RDWR)


def cannot_make_a_node(check):
    with tempfile.TemporaryDirectory() as folder:
        with check.assertRaises(PermissionError):
            os.mknod(f"{folder}/node", 0o20600, os.makedev(1, 3))
        os.mkdir(f"{folder}/below")
        Path(folder, "file").write_text("kept")
        os.rename(f"{folder}/file", f"{folder}/below/file")
    Path("/dev/null").write_text("")


class Isolated(inside.OnFakeCards):
    options = ("--isolated",)
    config, sandbox = "", ""

    @classmethod
    def daemon(cls):
        host = fake_cuda.steered()
        host.configure(cls.sandbox + NO_RESERVE + cls.config, MEDIATOR)
        if MEDIATOR == "kernel":
            cls.enterClassContext(kernel.without_the_vms_daemon())
        cls.log = host.home / "orders"
        host.env["FAKE_RM_LOG"] = str(cls.log)
        return host

    @classmethod
    def create_vgpus(cls):
        super().create_vgpus()
        cls.addClassCleanup(cls.host.vgpuctl, "destroy", "a", "b", "--force")


class Calls(Isolated):
    def test_work_reaches_the_card_through_plain_memory(self):
        self.inside("a", runs_work)

    def test_the_card_caches_the_host_memory_that_it_would_natively(self):
        self.inside("a", chooses_what_the_card_caches)

    def test_each_event_is_polled_once(self):
        self.inside("a", hears_events)

    def test_threads_that_call_at_once_all_get_their_results(self):
        self.inside("a", calls_from_threads)

    def test_what_a_call_points_to_travels_both_ways(self):
        self.inside("a", follows_pointers)

    def test_a_library_of_another_version_is_told_both(self):
        output = self.inside("a", has_another_version)
        self.assertIn("libraries here are version 580.10, and the host's "
                      "driver is 580.1 (install", output)
        self.assertEqual(output.count("libraries here"), 1)

    def test_fresh_memory_is_pinned_with_its_contents(self):
        self.inside("a", pins_memory)

    def test_pools_and_managed_memory_are_windows(self):
        self.inside("a", uses_uvm)

    def test_nvml_can_start_uvm_before_or_after_cuda(self):
        self.inside("a", starts_uvm_for_nvml_too)

    if MEDIATOR != "kernel":  # a VM has too little memory and speed
        def test_pinned_memory_is_bounded_and_comes_back(self):
            self.inside("a", gives_pinned_memory_back)

    def test_the_quota_holds(self):
        self.inside("a", meets_its_quota)

    def test_it_sees_its_own_card_alone(self):
        self.inside("a", sees_one_card)

    def test_the_status_page_tells_nothing_of_the_card(self):
        self.inside("a", reads_the_status_page)

    def test_what_nvml_does_without_is_refused_quietly(self):
        self.inside("a", asks_as_nvml_does)
        self.assertNotRegex(self.host.log(), "0xd7|0xc640|0x20801819")

    def test_what_the_tables_lack_is_refused_and_logged(self):
        self.inside("a", oversteps)
        ktap.wait_for(lambda: "NV_ESC_RM_DUP_OBJECT: a client that is not the "
                      "tenant's" in self.host.log(), "the log")
        self.assertIn("refused control 0x2080110b", self.host.log())

    @inside.threads_after_fork
    def test_a_child_gets_a_worker_of_its_own(self):
        self.inside("a", forks)

    def test_files_work_as_before_and_no_node_can_be_made(self):
        self.inside("a", cannot_make_a_node)

    if MEDIATOR == "kernel":  # so it is in a VM of its own
        def test_the_real_nodes_are_shut(self):
            os.mknod("/dev/nvidia9", 0o20666, os.makedev(1, 3))
            self.addCleanup(os.unlink, "/dev/nvidia9")
            self.inside("a", finds_the_real_node_shut)

    def test_a_card_at_the_gate_is_refused(self):
        self.assertIn("is not steered", self.inside("b", finds_no_card))

    def test_two_vgpus_are_refused(self):
        self.assertIn("needs a single vGPU", self.host.vgpuctl(
            "run", "--isolated", "a,b", "--", "true").stderr)


class Work(Isolated):
    sandbox = "sandbox = off\n"  # or the fake could not write its log

    def job(self, body=works_when_told):
        process = self.start("a", body)
        self.assertIn("not sandboxed", process.stdout.readline())
        self.assertEqual(process.stdout.readline(), "ready\n")
        return process

    def work(self, process, ms):
        print(ms, file=process.stdin, flush=True)
        self.assertEqual(process.stdout.readline(), "ready\n")

    def orders(self):
        return self.log.read_text().splitlines() if self.log.exists() else []

    def test_the_doorbells_thread_sleeps_until_the_next_submission(self):
        process = self.job()
        workers = processes.descendants(self.host.process.pid)
        for _ in range(3):
            ktap.wait_for(lambda: processes.sleeps(workers, "vgpu-doorbell"),
                          "a rest")
            self.work(process, 0)

    def test_a_cap_and_a_suspension_stop_its_work(self):
        self.host.ok("set", "a", "--cap", "20")
        process, before = self.job(), self.orders().count("stopped 1")
        self.work(process, 3_600_000)
        ktap.wait_for(lambda: self.orders().count("stopped 1") > before + 10,
                      "pauses")
        self.host.ok("set", "a", "--cap", "100")
        self.assertGreater(self.host.query("show", "a")["busy_ns"], 0)
        self.assertNotIn("turn 999999", self.orders())
        for command, last in ("resume", 0), ("suspend", 1), ("resume", 0):
            self.host.vgpuctl(command, "a")
            ktap.wait_for(lambda: [line for line in self.orders() if "stop" in
                                   line][-1] == f"stopped {last}", command)

    def check_awake_after(self, how):
        process = self.job(has_worked_when_told)
        workers = processes.descendants(self.host.process.pid)
        self.assertGreater(seconds_awake(
            workers, lambda: self.work(process, how)), WARY_SECONDS)

    def test_a_ring_does_not_hide_work_that_started_by_itself(self):
        self.check_awake_after("ring")

    def test_nor_does_the_end_of_its_channel(self):
        self.check_awake_after("free")

    def test_a_tenant_that_cannot_be_stopped_loses_its_worker(self):
        self.host.ok("set", "a", "--cap", "20")
        self.addCleanup(self.host.ok, "set", "a", "--cap", "100")
        self.inside("a", frees_what_stops_it)
        ktap.wait_for(lambda: "cannot stop" in self.host.log(), "the reason")

    def test_a_bandwidth_that_would_not_hold_is_refused(self):
        def limit():
            return self.host.vgpuctl("set", "a", "--bandwidth", "1G").stderr

        self.addCleanup(self.host.ok, "set", "a", "--bandwidth", "none")
        process = self.job()
        self.assertIn("it has isolated programs", limit())
        process.kill()
        ktap.wait_for(lambda: not limit(), "its worker to end")

    def test_a_killed_tenant_gives_all_back(self):
        process = self.job()
        self.assertEqual(self.used("a"), 100 * MIB)
        process.kill()
        ktap.wait_for(lambda: not self.used("a"), "its memory")


class Forbidden(Isolated):
    config = "isolated = no\n"

    def test_the_operator_can_forbid_it(self):
        self.assertIn("'isolated = no'", self.inside("a", finds_no_card))


class Reloading(Isolated):
    def test_a_sections_bandwidth_waits_for_isolated_programs_to_end(self):
        def is_limited():
            self.host.vgpuctl("reload")
            return self.host.query("show", "a")["bandwidth_bytes_per_second"]

        process = self.start("a", works_when_told)
        self.assertEqual(process.stdout.readline(), "ready\n")
        with self.host.config.open("a") as config:
            print(f"[vgpu {self.host.query('show', 'a')['uuid']}]\n"
                  "bandwidth = 1G\ncap = 30", file=config)
        self.addCleanup(self.host.ok, "set", "a", "--bandwidth", "none")
        self.assertFalse(is_limited())
        self.assertEqual(self.host.query("show", "a")["cap_percent"], 30)
        self.assertIn("it has isolated programs", self.host.log())
        process.kill()
        ktap.wait_for(is_limited, "its worker to end")

    def test_a_section_that_was_applied_in_part_can_be_taken_back(self):
        def reload(limits):
            self.host.config.write_text(f"{before}[vgpu {uuid}]\n{limits}\n")
            self.host.vgpuctl("reload")
            return self.host.query("show", "a")["cap_percent"]

        before = self.host.config.read_text()
        self.addCleanup(self.host.config.write_text, before)
        uuid = self.host.query("show", "a")["uuid"]
        process = self.start("a", works_when_told)
        self.assertEqual(process.stdout.readline(), "ready\n")
        self.assertEqual(reload("cap = 40"), 40)
        self.assertEqual(reload("cap = 90\nbandwidth = 1G"), 90)
        self.assertEqual(reload("cap = 40"), 40)


class Bandwidth(Isolated):
    def test_it_is_no_way_round_a_limit_on_copies(self):
        self.host.ok("set", "a", "--bandwidth", "1G")
        self.assertIn("bandwidth", self.inside("a", finds_no_card))


if __name__ == "__main__":
    inside.main()
