# SPDX-License-Identifier: MIT
"""An isolated program that may not use userfaultfd, as in a container."""

import ctypes
import errno
import faulthandler
import os
import resource
import signal
import struct
import subprocess
import sys
import threading
import time
import unittest

import inside
import ktap
import nvidia_calls as rm
import processes
import test_isolated_pinning as pinning
from suite import BUILD
from test_isolated import MIB, Client, Context, Isolated, ready, refused
from test_isolated_pinning import pin, private_words

SECCOMP_ALLOW, SECCOMP_ERRNO = 0x7fff0000, 0x50000
SYS_RT_SIGPROCMASK = 14
SIGEV_THREAD = 2


def forbid_userfaultfd():
    seccomp = ctypes.CDLL("libseccomp.so.2")
    seccomp.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(seccomp.seccomp_init(SECCOMP_ALLOW))
    number = seccomp.seccomp_syscall_resolve_name(b"userfaultfd")
    assert not (seccomp.seccomp_rule_add(rules, SECCOMP_ERRNO | errno.EPERM,
                                         number, 0) or
                seccomp.seccomp_load(rules))


def is_shut(context):
    start = f"{ctypes.addressof(context.doorbell):x}-"
    with open("/proc/self/maps") as maps:
        return any(line.startswith(start) and "r--p" in line for line in maps)


def rested():
    context = Context()
    ktap.wait_for(lambda: is_shut(context), "a rest")
    return context


def in_thread(function):
    done = []
    thread = threading.Thread(target=lambda: done.append(function()))
    thread.start()
    thread.join()
    assert done


def block_behind_libc():
    rm.libc.syscall(SYS_RT_SIGPROCMASK, signal.SIG_BLOCK,
                    ctypes.byref(ctypes.c_uint64(1 << signal.SIGSEGV - 1)),
                    None, 8)


def works_when_told(check):
    context = Context()
    ready()
    for _ in sys.stdin:
        context.run_in(context.work)
        ready()


def blocks_every_signal(check):
    def work():
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        context.run_in(context.work)
        check.assertIn(signal.SIGTERM,
                       signal.pthread_sigmask(signal.SIG_BLOCK, []))
        ktap.wait_for(lambda: is_shut(context), "another rest")

    context = rested()
    in_thread(work)


def submits_from(check, start):
    """`start` has libc call a function in a new thread, during a rest."""
    context, has_run = rested(), threading.Event()

    @ctypes.CFUNCTYPE(None, ctypes.c_void_p)
    def work(_):
        context.run_in(context.work)
        has_run.set()

    check.assertEqual(start(work), 0)
    check.assertTrue(has_run.wait(60))


def submits_from_a_timer(check):
    def start(work):
        timer = ctypes.c_void_p()
        event = struct.pack("8xiiP40x", 0, SIGEV_THREAD,
                            ctypes.cast(work, ctypes.c_void_p).value)
        return (rm.libc.timer_create(time.CLOCK_MONOTONIC, event,
                                     ctypes.byref(timer)) or
                rm.libc.timer_settime(timer, 0, struct.pack("4q", 0, 0, 0, 1),
                                      None))
    submits_from(check, start)


def submits_from_a_thread_born_with_a_mask(check):
    def start(work):
        attributes = ctypes.create_string_buffer(64)
        return (rm.libc.pthread_attr_init(attributes) or
                rm.libc.pthread_attr_setsigmask_np(attributes, b"\xff" * 128)
                or rm.libc.pthread_create(ctypes.byref(ctypes.c_void_p()),
                                          attributes, work, None))
    submits_from(check, start)


def forks_during_a_rest(check):
    context = rested()
    if not (child := os.fork()):
        os._exit(0)
    check.assertEqual(os.waitpid(child, 0), (child, 0))
    check.assertFalse(is_shut(context))
    context.run_in(context.work)


def resets_the_signal_by_each_name(check):
    context = Context()
    for name in "signal", "bsd_signal", "ssignal", "sysv_signal":
        ktap.wait_for(lambda: is_shut(context), "a rest")
        getattr(rm.libc, name)(signal.SIGSEGV, None)
        context.run_in(context.work)


def crashes(check):
    """The child of subprocess resets each handler, in its parent's memory."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    context = rested()
    rm.libc.signal(signal.SIGSEGV, None)
    faulthandler.enable()
    subprocess.run("true", check=True)
    context.run_in(context.work)
    ready()
    ctypes.memset(8, 0, 1)


def blocks_behind_libc(check):
    block_behind_libc()
    context = Context()
    refused(check, rm.NO_MEMORY, pin, context, private_words(MIB))
    for _ in range(3):
        time.sleep(0.1)
        context.run_in(context.work)
    check.assertFalse(is_shut(context))


def registers_another_stack(check):
    """libc has a thread's record at the top of its stack."""
    client, top = Client(), []
    has_started, may_end = threading.Event(), threading.Event()
    thread = threading.Thread(target=lambda: (
        top.append(threading.get_ident()), has_started.set(), may_end.wait()))
    thread.start()
    has_started.wait()
    try:
        refused(check, rm.NO_MEMORY, client.pin, top[0] - 65536 & ~4095, 4096)
    finally:
        may_end.set()


@unittest.skipIf(inside.UNDER_TSAN, "ThreadSanitizer's thread blocks SIGSEGV")
class WithoutUserfaultfd(Isolated):
    def test_the_doorbells_thread_sleeps_until_the_next_submission(self):
        process = self.start("a", works_when_told)
        for _ in range(3):
            self.assertEqual(process.stdout.readline(), "ready\n")
            workers = processes.descendants(self.host.process.pid)
            ktap.wait_for(lambda: processes.sleeps(workers, "vgpu-doorbell"),
                          "a rest")
            print(file=process.stdin, flush=True)

    def test_a_thread_that_blocks_every_signal_can_submit(self):
        self.inside("a", blocks_every_signal)

    def test_libcs_other_ways_to_the_signal_do_not_end_a_rest_in_a_crash(self):
        for body in (submits_from_a_timer, resets_the_signal_by_each_name,
                     submits_from_a_thread_born_with_a_mask):
            with self.subTest(body.__name__):
                self.inside("a", body)

    def test_an_earlier_librarys_handlers_of_a_fork_can_make_timers(self):
        library = BUILD / "user/selftests/libvgpu/isolated/libfork_timer.so"
        self.inside("a", forks_during_a_rest, LD_PRELOAD=" ".join(
            [inside.SANITIZER.get("LD_PRELOAD", ""), str(library)]))

    def test_a_crash_reaches_the_programs_handler(self):
        process = self.start("a", crashes)
        output, _ = process.communicate(timeout=100)
        self.assertRegex(output, "^ready\nFatal Python error: Segmentation")
        self.assertIn(process.returncode,
                      (-signal.SIGSEGV, 128 + signal.SIGSEGV))

    def test_no_page_is_shut_on_a_thread_that_would_die_of_it(self):
        self.assertIn("SIGSEGV is blocked",
                      self.inside("a", blocks_behind_libc))

    def test_another_threads_stack_is_refused(self):
        self.assertIn("cannot pin a thread's stack",
                      self.inside("a", registers_another_stack))

    def test_memory_is_registered_as_with_it(self):
        for body in REGISTERING:
            with self.subTest(body.__name__):
                self.inside("a", body)


REGISTERING = (
    pinning.registers_filled_memory, pinning.registers_a_window,
    pinning.registers_what_has_gone, pinning.closes_with_registered_memory,
    pinning.registers_beside_a_writer, pinning.forks_with_registered_memory)

if __name__ == "__main__":
    if "INSIDE" in os.environ:
        forbid_userfaultfd()
        globals().update({body.__name__: body for body in REGISTERING})
    inside.main()
