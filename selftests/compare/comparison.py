# SPDX-License-Identifier: MIT
"""Runs a program natively and on a vGPU, and says what was lost."""

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Literal, NamedTuple, Optional, Sequence

import container
import cuda_groups
import processes
from programs import Program
from tenant import Tenant
from testbed import Testbed, Side

SECONDS_MAX = 1200
# An isolated program that meets a gap in the worker's table may well hang.
NATIVE_SECONDS, GUEST_SECONDS = 150, 420
SLOWDOWN, GRACE_SECONDS = 2, 30
LAST_WORDS_SECONDS = 3
LOG_TAIL = 3000
Place = Literal["host", "guest", "container"]


class Run(NamedTuple):
    passed: set[str]
    log: str
    seconds: float = 0


class Outcome(NamedTuple):
    name: str
    native: set[str]
    lost: set[str]  # passed natively, and not on the vGPU
    log: str
    remarks: Sequence[str] = ()


def abort(process: "subprocess.Popen[bytes]") -> None:
    """On the first signal, Python says where it stands."""
    family = [process.pid, *processes.descendants(process.pid)]
    for number in signal.SIGABRT, signal.SIGKILL:
        for pid in filter(processes.running, family):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(LAST_WORDS_SECONDS)


def run(program: Program, side: Side, home: Path, seconds: float) -> Run:
    """Programs cache binaries under their home, so each side has its own."""
    env = dict(os.environ, HOME=str(home), XDG_CACHE_HOME=str(home),
               XDG_DATA_HOME=str(home), PYTHONFAULTHANDLER="1")
    home.mkdir(exist_ok=True)
    with (tempfile.TemporaryDirectory() as folder,
          tempfile.TemporaryFile("a+", errors="replace") as file):
        start, end = time.monotonic(), ""
        process = subprocess.Popen(
            [*side.prefix, *program.command], env=env, cwd=folder,
            stdin=subprocess.DEVNULL, stdout=file, stderr=file)
        try:
            process.wait(seconds)
        except subprocess.TimeoutExpired:
            abort(process)
            end = f"it ran for over {seconds:.0f} s"
        file.seek(0)
        log = file.read()
    passed = set() if end else program.passed(process.returncode, log)
    return Run(passed, log[-LOG_TAIL:] + (
        end or f"it ended with status {process.returncode}"),
        time.monotonic() - start)


def compare(testbed: Testbed, program: Program,
            side: Optional[Side] = None) -> Outcome:
    native = ours = run(program, testbed.native,
                        testbed.scratch / "native-home", SECONDS_MAX)
    if native.passed:
        ours = run(program, side or testbed.vgpu,
                   testbed.scratch / "vgpu-home", SECONDS_MAX)
    return Outcome(program.name, native.passed, native.passed - ours.passed,
                   ours.log)


def compare_in_guest(testbed: Testbed, profile: str,
                     program: Program) -> Outcome:
    """A vGPU serves one VM at a time, so each program has its own.

    clpeak sizes its arrays by the device, and they must fit in the guest.
    """
    with Tenant(profile, "--device", "gpu0",
                *["--memory", "1280M"] * testbed.gpu) as vgpu:
        return compare(testbed, program, testbed.guest(vgpu))


def compare_isolated(testbed: Testbed, place: Place,
                     program: Program) -> Outcome:
    """On a vGPU of its own, so that the log tells whose calls were refused."""
    native = Run({"exit status"}, "", GRACE_SECONDS) if program.judges else (
        run(program, testbed.native, testbed.scratch / "native-home",
            NATIVE_SECONDS))
    if not native.passed:
        return Outcome(program.name, set(), set(), native.log)
    with contextlib.ExitStack() as stack:
        vgpu = stack.enter_context(Tenant(
            "time-1of16", "--device", "gpu0", "--memory",
            f"{program.quota_gib}G"))
        name, since = vgpu["name"], len(testbed.daemon.log())
        if program.judges:  # a neighbour, which it must not see
            cuda_groups.prepare(stack, [(testbed.native, ["kernels"])])
        side = testbed.on(vgpu)
        seconds = SLOWDOWN * native.seconds + GRACE_SECONDS
        if place == "guest":
            side, seconds = testbed.guest(vgpu), GUEST_SECONDS
        elif place == "container":
            side = Side([])
            program = program._replace(command=stack.enter_context(
                container.around(testbed.daemon, vgpu.uuid, program.command)))
        ours = run(program, side, testbed.scratch / "vgpu-home", seconds)
        complaints = testbed.complaints(name, since)
    took = f"it took {ours.seconds:.1f} s" + (
        f", and {native.seconds:.1f} s natively" * (not program.judges))
    return Outcome(program.name, native.passed, native.passed - ours.passed,
                   ours.log, [took, *complaints])
