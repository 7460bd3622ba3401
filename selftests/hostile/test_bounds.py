# SPDX-License-Identifier: MIT
"""Past each of its bounds a tenant is refused, and told why."""

import contextlib
import os
import re
import socket
import subprocess
import time
import unittest
from pathlib import Path

import ktap
import processes
from load import Load
from rogue import ANONYMOUS, PRIVATE, Ended, Rogue
from tenant import Tenant, serve

CLIENTS = 200
WORKER_MIB = 1024
BUSY_WORKER_MIB = 128
IDLE_SECONDS = 2
METRICS_CONNECTIONS = 64
LOG_LINES = 200


def setUpModule():
    global host
    host = unittest.enterModuleContext(
        serve(f"worker_memory = {WORKER_MIB}M\n"))


class Case(unittest.TestCase):
    def setUp(self):
        self.tenant = self.enterContext(
            Tenant("time-1of4", "--memory", "64M", "--name", "a"))

    def cache(self):
        folder, = (host.home / "state/cache").glob(f"*/{self.tenant.uuid}")
        return folder / "files"


class Worker(Case):
    def test_queues(self):
        with Rogue(self.tenant) as rogue:
            self.assertEqual(rogue.ask("queues 5000"), "4095 -5")
            self.assertEqual(rogue.ask("build |kernel void k() {}")[0], "0")
            self.assertIn("may have 4096 queues at most", rogue.close())

    def test_processes(self):
        self.tenant.set("--memory", "25%")
        with Rogue(self.tenant) as rogue, self.assertRaises(Ended):
            rogue.ask("forks 16 0")
            ktap.wait_for(lambda: not rogue.call("getpid"), "its end")
        self.assertIn("it has over 16 processes", host.log())

    def test_what_is_written_to_a_file_without_a_name(self):
        if b"tmpfs" in subprocess.check_output(["stat", "-fc%T", host.home]):
            self.skipTest("the state folder is memory, which counts no writes")
        size = 64 << 20
        with Rogue(self.tenant) as rogue, self.assertRaises(Ended):
            zeroes = rogue.call("mmap", 0, size, 1, PRIVATE | ANONYMOUS, -1, 0)
            fd = rogue.call("open", "/cache/a", os.O_RDWR | os.O_CREAT, 0o600)
            rogue.call("unlink", "/cache/a")
            # It starts again each time, so little of this reaches the disk.
            for _ in range(256):
                rogue.call("pwrite64", fd, zeroes, size, 0)
                rogue.call("ftruncate", fd, 1)
        self.assertIn("have written over 8 GiB", host.log())

    def test_the_time_of_a_build(self):
        before = host.config.read_text()
        self.addCleanup(host.ok, "reload")
        self.addCleanup(host.config.write_text, before)
        host.config.write_text(before + "build_timeout = 300ms\n")
        host.ok("reload")
        # A billion macros to expand, in little text
        macros = "".join(f"#define A{n + 1} {f'A{n} ' * 10}~"
                         for n in range(9))
        with Rogue(self.tenant) as rogue:
            self.assertEqual(rogue.ask(
                f"build |#define A0~{macros}kernel void k() {{ A9 }}"), "-5 ")
            self.assertIn("passed the host's build_timeout of 0.3 s",
                          rogue.close())

    def test_log_lines_are_few_and_stay_text(self):
        start = time.monotonic()
        with Rogue(self.tenant) as rogue:
            rogue.call("write", 2, "\x1b[2J\rvgpud:\tforged~", 19)
            for _ in range(20):
                rogue.call("write", 2, "~x" * 100, 200)
        ktap.wait_for(lambda: not self.tenant.workers(), "the worker to end")
        log = host.log()
        self.assertIn("vgpu-worker: a: ?[2J?vgpud: forged", log)
        self.assertEqual(log.count("a logs too much"), 1)
        self.assertLessEqual(log.count("vgpu-worker: a: "),
                             LOG_LINES + time.monotonic() - start)

    def test_a_large_cache_is_emptied_when_nobody_uses_it(self):
        def run():
            with self.tenant.holder() as ask:
                self.assertEqual(ask("alloc 1"), "0")
            ktap.wait_for(lambda: not self.tenant.workers(), "its end")

        run()
        (self.cache() / "0").touch()
        run()
        self.assertTrue((self.cache() / "0").exists())
        for name in range(1, 16385):
            os.link(self.cache() / "0", self.cache() / str(name))
        run()
        self.assertFalse((self.cache() / "0").exists())

    def test_a_cache_that_overflows_ends_its_worker(self):
        with self.tenant.holder() as ask:
            self.assertEqual(ask("alloc 1"), "0")
            with open(self.cache() / "large", "w") as file:
                os.posix_fallocate(file.fileno(), 0, 160 << 20)
            # Each name of a file counts, so this takes little of the disk.
            for name in range(26):
                os.link(file.name, self.cache() / str(name))
            with open(self.cache() / "more", "w") as file:
                os.posix_fallocate(file.fileno(), 0, 160 << 20)
            ktap.wait_for(lambda: not self.tenant.workers(), "its end")
        self.assertIn("its compiler cache has passed 4 GiB", host.log())

    def test_no_variable_raises_a_limit(self):
        names = set(re.findall(rb"\b(?:VGPU|POCL)_[A-Z_]+", b"".join(
            path.read_bytes()
            for path in (host.bin / "../lib").glob("*.so*"))))
        names -= {b"VGPU_DEVICES"}
        settings = [f"{name.decode()}={1 << 40}" for name in
                    (*names, b"POCL_MEMORY_LIMIT", b"VGPU_MEMORY")]
        answer = host.ok("run", "a", "--", "env", *settings, "vgpu-hold",
                         input="sizes\nalloc 60\nalloc 60\n")
        self.assertEqual(answer.split(), [str(64 << 20)] * 2 + ["0", "-4"])


class Daemon(Case):
    def test_idle_connections_do_not_keep_a_scrape_out(self):
        address = host.request("hello")["result"]["metrics"].split(":")
        links = [self.enterContext(socket.create_connection(address, 60))
                 for _ in range(4 * METRICS_CONNECTIONS)]
        self.assertIn("vgpu_channels", host.metrics("a"))
        for link in links[:-METRICS_CONNECTIONS]:
            self.assertRegex(link.recv(4096), b"(?s)503.*too many connections")
        links[-1].send(b"GET /metrics HTTP/1.0\r\n\r\n")
        self.assertIn(b" 200 ", links[-1].recv(4096))

    def test_requests_that_take_no_replies_fill_no_memory(self):
        address = host.request("hello")["result"]["metrics"].split(":")
        before = processes.resident_bytes([host.process.pid])
        with socket.create_connection(address, 1) as link:
            with self.assertRaises(TimeoutError):
                for _ in range(200):
                    link.sendall(b"GET /metrics HTTP/1.1\r\n\r\n" * 20000)
            self.assertLess(processes.resident_bytes([host.process.pid]),
                            before + (32 << 20))

    def is_served(self):
        with Rogue(self.tenant) as rogue:
            try:
                return bool(rogue.call("getpid"))
            except Ended as ended:
                self.assertIn("no memory to spare", str(ended))
                return False

    def take_all_room(self, order):
        # With its kernel in the cache, a worker uses little of its room.
        self.assertTrue(self.is_served())
        ktap.wait_for(lambda: not self.tenant.workers(), "its end")
        for _ in range(WORKER_MIB // BUSY_WORKER_MIB):
            rogue = self.enterContext(Rogue(self.tenant))
            self.assertEqual(rogue.ask(order), "1")

    def test_idle_workers_give_up_their_room(self):
        self.take_all_room("threads 1 0")
        ktap.wait_for(self.is_served, "room for another")

    def test_busy_workers_keep_their_room_through_a_hold(self):
        self.take_all_room("threads 1 1")
        self.assertFalse(self.is_served())
        self.tenant.set("--cap", "1")
        worker = processes.descendants(self.tenant.workers()[0])[-1]
        ktap.wait_for(lambda: processes.stopped(worker), "the hold")
        time.sleep(IDLE_SECONDS)
        self.tenant.set("--cap", "none")
        ktap.wait_for(lambda: not processes.stopped(worker), "its release")
        self.assertFalse(self.is_served())

    def test_many_clients_are_served_or_told_why_not(self):
        other = self.enterContext(Tenant("time-1of4"))
        neighbour = self.enterContext(Load(other.prefix))
        neighbour.go()
        clients = [self.enterContext(subprocess.Popen(
            [*self.tenant.prefix, "vgpu-load", "--steps", "1", "--seconds",
             "0.1", "--quiet"], stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT, text=True)) for _ in range(CLIENTS)]
        slowest = most = 0
        while any(client.poll() is None for client in clients):
            start = time.monotonic()
            host.request("list")
            slowest = max(slowest, time.monotonic() - start)
            most = max(most, private_bytes(self.tenant))
            neighbour.progress()
        neighbour.finish()
        outputs = [client.stdout.read() for client in clients]
        served = sum("verified" in output for output in outputs)
        ktap.note(f"{served} served; workers held {most >> 20} MiB at most; "
                  f"the slowest answer took {slowest * 1000:.0f} ms")
        self.assertGreater(served, 1)
        self.assertLess(most, (WORKER_MIB + 64) << 20)
        for output in outputs:
            self.assertRegex(output, "verified|no memory to spare")
        ktap.wait_for(lambda: not self.tenant["channels"] and
                      not self.tenant["memory_used_bytes"], "all to come back")


def private_bytes(tenant):
    """A child shows its parent's pages until it runs a program of its own."""
    programs = {}
    for root in tenant.workers():
        for pid in processes.descendants(root):
            with contextlib.suppress(OSError):
                key = root, Path(f"/proc/{pid}/comm").read_text()
                pages = Path(f"/proc/{pid}/statm").read_text().split()
                programs[key] = max(programs.get(key, 0),
                                    (int(pages[1]) - int(pages[2])) * 4096)
    return sum(programs.values())


if __name__ == "__main__":
    ktap.main()
