# SPDX-License-Identifier: MIT
"""The word in which a gate keeps what it has freed, played by the test."""

import ctypes
import errno
import fcntl
import mmap
import os
import random
import struct
import unittest

import ktap
import socket_abi as abi
from daemon import GIB, NO_RESERVE, SEED, Daemon, away, mock_device

MIB = 1 << 20
QUOTA = 4 * GIB
OPEN = 1 << 63

# The mediator may close a word at any time, as vgpud asks it for figures.
exchange = ctypes.CDLL("libatomic.so.1")["__atomic_compare_exchange_8"]
exchange.argtypes = [ctypes.c_void_p] * 2 + [ctypes.c_uint64] + \
    [ctypes.c_int] * 2
exchange.restype = ctypes.c_bool
SEQ_CST = 5


class Gate(abi.End):
    def start(self):
        assert self.call(abi.OPEN_DIRECT).result == 0
        super().start()
        self.file = self.window(abi.GET_SPARE).fds[0]
        self.mapping = mmap.mmap(self.file, 4096)
        self.spare = ctypes.c_uint64.from_buffer(self.mapping)

    def replace(self, old, new):
        return exchange(ctypes.byref(self.spare),
                        ctypes.byref(ctypes.c_uint64(old)), new, SEQ_CST,
                        SEQ_CST)

    def add(self, size):
        old = self.spare.value
        return min(old, old + size) >= OPEN and self.replace(old, old + size)

    def take(self, size):
        return 0 if self.add(-size) else self.charge(size).result

    def give(self, size):
        if not self.add(size):
            self.send(abi.UNCHARGE_MEMORY, struct.pack("Q", size))
            self.charge(0, abi.CHARGE_COPY)

    def opens(self):
        for _ in range(20):
            self.give(0)
            if self.spare.value & OPEN:
                return True
        return False

    def used(self):
        return struct.unpack_from("Q", self.call(abi.GET_INFO).data, 24)[0]


class Case(unittest.TestCase):
    config = ""

    def setUp(self):
        self.daemon = self.enterContext(
            Daemon([mock_device()], NO_RESERVE + self.config))
        self.daemon.ok("create", "time-1of4", "--name", "a")
        self.dice = random.Random(SEED)

    def gate(self):
        gate = self.enterContext(Gate(abi.connect(self.daemon, "a").link))
        gate.start()
        return gate

    def with_spare(self, held, spare):
        gate = self.gate()
        self.assertEqual(gate.take(held + spare), 0)
        self.assertTrue(gate.opens())
        gate.give(spare)
        return gate

    def used(self):
        return self.daemon.query("show", "a")["memory_used_bytes"]


class Spare(Case):
    def test_figures_and_refusals_are_exact_in_any_history(self):
        held = {self.gate(): 0 for _ in range(3)}
        refusals = hits = 0
        for _ in range(3000):
            gate, roll = self.dice.choice(list(held)), self.dice.random()
            size = self.dice.randint(1, 8) * 128 * MIB
            if roll < 0.5:
                fits = sum(held.values()) + size <= QUOTA
                hits += gate.spare.value >= OPEN + size
                refusals += not fits
                self.assertEqual(gate.take(size), 0 if fits else -errno.EDQUOT)
                held[gate] += size * fits
            elif roll < 0.95:
                size = min(size, held[gate])
                gate.give(size)
                held[gate] -= size
            else:
                self.assertEqual(gate.used(), sum(held.values()))
        self.assertTrue(hits and refusals)
        self.assertEqual(self.used(), sum(held.values()))

    def test_reports_and_charges_that_fit_leave_it_open(self):
        def stays_open():
            gate.opens()
            gate.report(abi.WANT)
            gate.charge(0, abi.CHARGE_COPY)
            self.assertEqual(sibling.charge(1).result, 0)
            return gate.spare.value & OPEN

        gate, sibling = self.gate(), self.gate()
        ktap.wait_for(stays_open, "a round in which vgpud asks nothing")

    def test_garbage_is_worth_one_uncharge(self):
        gate, sibling = self.gate(), self.gate()
        sibling.take(GIB)
        held = 0
        for _ in range(300):
            self.assertEqual(gate.charge(MIB).result, 0)
            held += MIB
            is_open = self.dice.random() < 0.8 and gate.opens()
            size = self.dice.choice([held, held + 1, GIB, OPEN - 1,
                                     self.dice.randrange(held),
                                     self.dice.getrandbits(63)])
            word = size + self.dice.choice([0, OPEN])
            if gate.replace(OPEN * is_open, word) and is_open and size <= held:
                held -= size
            self.assertEqual(sibling.used(), GIB + held)
            gate.spare.value = 0

    def test_its_page_cannot_be_taken_from_the_mediator(self):
        gate = self.with_spare(MIB, MIB)
        self.assertRaises(PermissionError, os.ftruncate, gate.file, 0)
        self.assertRaises(PermissionError, fcntl.fcntl, gate.file,
                          fcntl.F_ADD_SEALS, fcntl.F_SEAL_WRITE)
        gate.mapping.madvise(mmap.MADV_REMOVE)
        self.assertIn(self.used(), (MIB, 2 * MIB))

    def test_a_client_of_a_worker_gets_none(self):
        client, worker = map(self.enterContext,
                             abi.open_channel(self.daemon, "a"))
        self.assertEqual(client.window(abi.GET_SPARE).result, -errno.ENOTTY)
        self.assertEqual(worker.window(abi.GET_SPARE).result, 0)

    def test_it_is_closed_over_a_lowered_quota(self):
        gate = self.with_spare(2 * GIB, GIB)
        self.daemon.ok("set", "a", "--memory", "1G")
        self.assertFalse(gate.opens())
        self.assertEqual(gate.take(1), -errno.EDQUOT)
        gate.give(GIB)
        self.assertTrue(gate.opens())

    def test_it_is_closed_while_suspended(self):
        gate = self.with_spare(0, GIB)
        self.daemon.ok("suspend", "a")
        self.assertFalse(gate.opens())

    def test_it_ends_with_its_channel(self):
        gate = self.with_spare(MIB, GIB)
        gate.link.send(b"x")
        gate.wait("state", abi.CLIENT_GONE)
        self.assertEqual((gate.spare.value, self.used()), (0, 0))

    def test_it_outlasts_the_daemon(self):
        gate = self.with_spare(MIB, GIB)
        with away(self.daemon):
            self.assertEqual(gate.take(MIB), 0)
        self.assertEqual(self.used(), 2 * MIB)


class Overcommitted(Case):
    config = "overcommit = 200%\n"

    def test_it_is_closed_once_the_quotas_pass_the_device(self):
        for name in "bcd":
            self.daemon.ok("create", "time-1of4", "--name", name)
        gate = self.with_spare(MIB, GIB)
        self.daemon.ok("create", "time-1of4", "--name", "e")
        self.assertFalse(gate.opens())


if __name__ == "__main__":
    ktap.main()
