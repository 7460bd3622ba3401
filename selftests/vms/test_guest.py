# SPDX-License-Identifier: MIT
"""
One boot serves all of these, so they run in the order of their numbers. The
guest has a real vGPU, and one whose worker the test plays.
"""
import contextlib
import os
import re
import signal
import unittest
from pathlib import Path

import chardev
import ktap
import played
import processes
from daemon import MEDIATOR, away
from guest import TOOLS, Shell
from load import Load
from suite import SELFTESTS
from tenant import Tenant, serve

PYTHON = f"PYTHONPATH={SELFTESTS}/lib python3 -S"
FUNCTION = "/sys/class/vgpu_guest/vgpu!abi/device"

# Evaluates a line at a time, so that it moves in step with the worker.
CLIENT = """
import chardev, direct, signal, threading, time
def unsupported(call):
    with chardev.refused("ENOTSUP"):
        end.call(call)
    return True
def cannot_open():
    with chardev.refused("ENODEV"):
        spare.open_channel()
    return True
def count_overtakers():
    opens, done = [], threading.Event()
    def crowd():
        while len(opens) < 600 and not done.is_set():
            opens.append(cannot_open())
    threads = [threading.Thread(target=crowd) for _ in range(16)]
    for thread in threads:
        thread.start()
    while (before := len(opens)) < 300:
        time.sleep(0.01)
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)
    cannot_open()
    count = len(opens) - before
    signal.alarm(0)
    done.set()
    for thread in threads:
        thread.join()
    return count
spare = chardev.End("/dev/vgpu/abi")
while (line := input()) != "quit":
    if line == "open":
        end = chardev.End("/dev/vgpu/abi").open_channel()
        rings = end.map(1)
        line = "rings[0]"
    print("=", eval(line), flush=True)
"""


class Guest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.abi = cls.enterClassContext(played.vgpu("abi"))
        cls.host = cls.enterClassContext(serve())
        cls.real = cls.enterClassContext(Tenant("time-1of4", "--name", "real"))
        cls.guest = cls.enterClassContext(
            Shell(["guest-run", f"{cls.abi.for_guest_run},real", "--"]))
        cls.guest.run("export VGPU_DEVICES=/dev/vgpu/real")

    def ask(self, expression):
        self.guest.send(expression)
        return self.guest.until("= ")[1]

    @contextlib.contextmanager
    def client(self):
        self.guest.send(f"echo = go; {PYTHON} -c '{CLIENT}'; echo = $?")
        self.guest.until("= go")
        try:
            self.ask("open")
            yield self.abi.attach()
        finally:
            self.assertEqual(self.ask("quit"), "0")

    def counts(self):
        return self.host.query("show", "real")

    def test_1_the_aperture_is_cached(self):
        log = self.guest.run("/run/busybox dmesg")
        self.assertIn("vgpu_guest", log)
        self.assertNotIn("uncached", log)

    def test_1_only_an_emulated_host_keeps_it_off_cpu_0(self):
        qemu, = (pid for pid in processes.descendants(self.guest.process.pid)
                 if "-nodefaults" in processes.command_line(pid))
        emulated = "QEMU TCG" in Path("/proc/cpuinfo").read_text()
        self.assertEqual(0 in os.sched_getaffinity(qemu), not emulated)

    def test_2_the_character_device_is_the_hosts(self):
        output = self.guest.run(f"{PYTHON} -m client_abi")
        ktap.note(output)
        ktap.wait_for(lambda: not self.abi.count("channels"), "its channels")

    def test_3_kicks_deaths_and_resets_reach_a_client(self):
        with self.client() as worker:
            worker.take()
            self.assertEqual(self.ask("unsupported(direct.OPEN_DIRECT)"),
                             "True")
            self.assertEqual(self.ask("end.take(), end.in_state('LIVE')"),
                             "(1, True)")
            self.ask("rings.write(b'up'), end.call(chardev.KICK)")
            self.assertEqual((worker.take(), worker.map(1)[:2]), (1, b"up"))
            worker.map(1)[0] = 9
            worker.call(chardev.KICK)
            self.assertEqual(self.ask("end.take(), rings[0]"), "(1, 9)")
            worker.close()
            self.assertEqual(self.ask("end.ends_as('WORKER_GONE'), rings[0]"),
                             "(True, 9)")

            self.ask("open")
            worker = self.abi.attach()
            self.ask(f"open('{FUNCTION}/reset', 'wb', 0).write(b'1')")
            self.assertTrue(worker.ends_as("RESET"))
            self.assertEqual(self.ask("end.ends_as('RESET'), rings[0]"),
                             "(True, 0)")
            self.assertEqual(self.ask("open"), "0")

            # The same through config space, which the driver is not told of.
            self.ask(f"(config := open('{FUNCTION}/config', 'r+b', 0))")
            self.ask("(saved := config.read(0x40)) and config.seek(0x49)")
            self.ask("config.write(bytes([0x80]))")
            self.ask("config.seek(0), config.write(saved)")
            self.assertEqual(self.ask("end.ends_as('RESET')"), "True")
            self.assertEqual(self.ask("open"), "0")

    def test_4_destroying_it_cuts_a_client_off(self):
        with self.client() as worker:
            self.abi.destroy()
            self.assertEqual(self.ask("end.ends_as('DESTROYED')"), "True")
            self.assertTrue(worker.ends_as("DESTROYED"))
            worker.close()
            self.assertEqual(self.ask("cannot_open()"), "True")
            # Opens that fail are paced too, and quick enough to form a queue.
            self.assertLess(int(self.ask("count_overtakers()")), 150)
            # QEMU hears no request to unplug from a vfio-user device.
            if MEDIATOR != "kernel":
                return
            ktap.wait_for(lambda: not self.abi.is_listed(), "the unplug", 300)
            self.assertEqual(self.ask("rings[0]"), "0")
        self.assertEqual(self.guest.run("echo /dev/vgpu/*"), "/dev/vgpu/real")

    def test_5_clinfo_sees_the_quota(self):
        output = self.guest.run("clinfo --raw --prop GLOBAL_MEM_SIZE")
        self.assertEqual(re.findall(r"vgpu.*SIZE +(\d+)", output, re.I),
                         [str(self.real["memory_limit_bytes"])])

    def test_6_a_burst_of_1000_launches_takes_at_most_10_traps(self):
        self.guest.send(f"{TOOLS}/vms/vgpu-burst; echo = $?")
        try:
            self.guest.until("burst done")
            before = self.counts()
            self.guest.send("")
            self.guest.until("burst done")
            after = self.counts()
        finally:
            self.assertEqual(self.ask("q"), "0")
        traps, interrupts = (after[name] - before[name]
                             for name in ("traps", "interrupts"))
        ktap.note(f"1,000 launches: {traps} traps, {interrupts} interrupts")
        self.assertLessEqual(traps, 10)

    def test_7_its_work_outlasts_a_crash_of_vgpud(self):
        self.guest.start_load()
        self.guest.wait_for_load()
        with away(self.host, signal.SIGKILL):
            self.guest.release_load()
        busy = self.counts()["busy_ns"]
        ktap.wait_for(lambda: self.counts()["busy_ns"] > busy, "its work")
        self.guest.finish_load()
        self.assertTrue(self.counts()["vm_open"])

    def test_7_the_guest_is_told_its_device_time(self):
        before = self.counts()["busy_ns"]
        told = int(self.guest.run(
            f"{PYTHON} -c 'import direct; "
            "print(direct.Client(\"/dev/vgpu/real\").activity().busy_ns)'"))
        self.assertTrue(0 < before <= told <= self.counts()["busy_ns"], told)

    def test_8_killing_it_frees_its_memory_and_spares_a_neighbour(self):
        with Tenant("time-1of4") as other, Load(other.prefix) as neighbour:
            self.guest.start_load("--hold-mib 32")
            self.guest.wait_for_load()
            self.guest.release_load()
            neighbour.go()
            busy = self.counts()["busy_ns"]
            ktap.wait_for(lambda: self.counts()["busy_ns"] > busy, "its work")
            self.assertGreater(self.counts()["memory_used_bytes"], 32 << 20)

            self.guest.process.kill()
            ktap.wait_for(lambda: not self.counts()["memory_used_bytes"] and
                          not self.counts()["vm_open"] and
                          not self.real.workers(), "all that it held")
            ktap.wait_for(lambda: not self.abi.is_listed(), "the other vGPU")
            neighbour.progress()
            neighbour.finish()


if __name__ == "__main__":
    ktap.main()
