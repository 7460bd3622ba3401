# SPDX-License-Identifier: MIT
"""Gives orders to a program like greedy.py, and judges it from outside."""

import contextlib
import select
import subprocess
import sys
import tempfile
import threading
import unittest
from pathlib import Path
from typing import Callable, Iterator, Sequence

import ktap
from daemon import Host
from libcuda import MIB
from takers import PIECE

QUOTA = 1024 * MIB
OVER = 64 * MIB  # by how much real use may pass the quota
ERROR = 32 * MIB  # of what a program is told
SHORT = 128 * MIB  # of the quota, at which a program may be refused
ANSWER_SECONDS = 120
WORK_SECONDS = 2
GREEDY = (sys.executable, str(Path(__file__).resolve().with_name("greedy.py")))


class Ended(AssertionError):
    """A program has not answered. This has its last words."""


class Program:
    def __init__(self, command: Sequence[str]) -> None:
        self.pieces = 0
        self.log = tempfile.TemporaryFile("a+", errors="replace")
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            stderr=self.log, bufsize=0)

    def tell(self, order: str) -> None:
        assert self.process.stdin
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.write(f"{order}\n".encode())

    def hear(self) -> str:
        assert self.process.stdout
        if select.select([self.process.stdout], [], [], ANSWER_SECONDS)[0]:
            if line := self.process.stdout.readline():
                return line.decode().strip()
        self.log.seek(0)
        raise Ended(f"it gives no answer, and has said:\n{self.log.read()}")

    def ask(self, order: str) -> str:
        self.tell(order)
        answer = self.hear()
        if order in ("take", "again"):
            self.pieces = self.pieces * (order == "take") + (answer == "ok")
        return answer

    def close(self) -> None:
        """The end of its input ends it, and any child that it has left."""
        with self.process:
            assert self.process.stdin
            self.process.stdin.close()
            try:
                self.process.wait(ANSWER_SECONDS)
            finally:
                self.process.kill()
                self.log.close()


class Judge(unittest.TestCase):
    host: Host
    seconds = 5  # for a figure to follow a change
    batch = 1  # the driver takes memory from the card in multiples of this

    def card_use(self) -> int:
        """Of the whole card, as somebody outside the vGPUs reads it."""
        raise NotImplementedError

    def setUp(self) -> None:
        self.before = self.card_use()
        self.addCleanup(self.settle, "its memory is free again",
                        lambda: self.real() <= ERROR)

    def real(self) -> int:
        return self.card_use() - self.before

    def spare(self, program: Program) -> int:
        """The part of real use that the driver keeps ready for anyone."""
        return -program.pieces * PIECE % self.batch

    def shown(self, vgpu: str) -> int:
        return int(self.host.query("show", vgpu)["memory_used_bytes"])

    def settle(self, what: str, holds: Callable[[], bool]) -> None:
        ktap.wait_for(holds, f"the time when {what}", self.seconds)

    def vgpu(self, quota: int = QUOTA, *limits: str) -> str:
        uuid = self.host.ok("create", "time-1of16", "--device", "gpu0",
                            "--memory", f"{quota // MIB}M", *limits)
        self.addCleanup(self.host.ok, "destroy", uuid, "--force")
        return uuid

    def on(self, vgpu: str, *options: str) -> list[str]:
        return [f"{self.host.bin}/vgpuctl", "run", vgpu, *options, "--"]

    def start(self, *command: str) -> Program:
        program = Program(command)
        self.addCleanup(program.close)
        self.assertEqual(program.hear(), "ready")
        return program

    @contextlib.contextmanager
    def watch(self, quota: int) -> Iterator[list[int]]:
        """Samples real use, and fails if it has passed the quota."""
        samples, over = [self.real()], threading.Event()

        def sample() -> None:
            while not over.wait(0.005):
                samples.append(self.real())

        thread = threading.Thread(target=sample)
        thread.start()
        try:
            yield samples
        finally:
            over.set()
            thread.join()
        self.assertLessEqual(max(samples) / MIB, (quota + OVER) / MIB,
                             "MiB of real use")

    def fill(self, program: Program, quota: int) -> tuple[int, bool]:
        """Its peak, and whether it was refused before twice the quota."""
        with self.watch(quota) as samples:
            for _ in range(2 * quota // PIECE):
                answer = program.ask("take")
                samples.append(self.real())
                if answer != "ok" or samples[-1] > 2 * quota:
                    break
        return max(samples), answer == "full"

    def check_told(self, program: Program, vgpu: str, quota: int) -> None:
        figures: list[int] = []

        def agree() -> bool:
            figures[:] = [self.real() - self.spare(program), self.shown(vgpu),
                          *map(int, program.ask("told").split())]
            real, *uses = figures[:2] + figures[3:]
            return all(abs(use - real) <= ERROR for use in uses)

        try:
            self.settle("it is told its real use", agree)
        finally:
            ktap.note(", ".join(f"{name} {size // MIB} MiB" for name, size in
                                zip(("real use", "vgpuctl shows",
                                     "it is told of", "and uses"), figures)))
        for total in figures[2:3]:
            self.assertAlmostEqual(total / MIB, quota / MIB, delta=ERROR / MIB)

    def check_quota(self, program: Program, vgpu: str, quota: int = QUOTA,
                    short: int = SHORT, may_spill: bool = False) -> None:
        """With `may_spill`, the API may use the host's memory past it."""
        self.check_told(program, vgpu, quota)
        first = self.real()
        peak, refused = self.fill(program, quota)
        ktap.note(f"its peak is {peak // MIB} MiB of {quota // MIB}")
        self.assertTrue(refused or may_spill, "it was never refused")
        self.assertGreater(peak / MIB,
                           max(first + PIECE // 2, quota - short) / MIB,
                           "it was refused too soon")
        self.check_told(program, vgpu, quota)
        with self.watch(quota):
            self.assertEqual(program.ask("again"), "ok")

    def rates(self, *programs: Program) -> list[float]:
        for program in programs:
            program.tell(f"work {WORK_SECONDS}")
        return [float(program.hear()) for program in programs]

    def check_cap(self, program: Program, vgpu: str) -> None:
        free, = self.rates(program)
        self.host.ok("set", vgpu, "--cap", "30")
        program.ask("work 0.3")
        held, = self.rates(program)
        ktap.note(f"under a cap of 30% it does {100 * held / free:.1f}%")
        self.assertAlmostEqual(held / free, 0.3, delta=0.05)

    def check_weights(self, *command: str) -> None:
        programs = [self.start(*self.on(self.vgpu(QUOTA, "--weight", weight)),
                               *command) for weight in ("100", "300")]
        for program in programs:
            program.ask("work 0.1")
        light, heavy = self.rates(*programs)
        share = heavy / (light + heavy)
        ktap.note(f"3 of 1:3 gets {100 * share:.1f}%")
        self.assertAlmostEqual(share, 0.75, delta=0.05)
