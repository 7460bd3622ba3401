# SPDX-License-Identifier: MIT
"""The benchmarks of a guest, over vfio-user.

Its processor may be emulated, so they count work, traps and interrupts, and
time nothing inside it.
"""

import contextlib
import statistics
import time
from pathlib import Path
from typing import Sequence

import ktap
import processes
import vfio
import vfio_user
from chardev import UAPI
from figure import Figure, Figures, at_least, under, within
from guest import TOOLS, Shell
from sharing import points, steps_per_us
from tenant import Tenant
from testbed import Testbed

KERNEL_US = 10000
SETTLE_SECONDS = 1
LOAD_SECONDS = 5
DOORBELLS = 20000
ROUNDS = 5
MIB = 1 << 20


def compete(testbed: Testbed, shells: Sequence[Shell],
            place: str = "0:0") -> list[float]:
    """A deep queue keeps the work coming while a guest waits for a CPU."""
    steps = round(KERNEL_US * steps_per_us(testbed))
    for shell in shells:
        shell.start_load(f"--steps {steps} --depth 64 --device {place}",
                         quiet=False)
    for step in Shell.wait_for_load, Shell.record_load, Shell.release_load:
        for shell in shells:
            step(shell)
    time.sleep(SETTLE_SECONDS)
    starts = [shell.clock() for shell in shells]
    time.sleep(LOAD_SECONDS)
    ends = [shell.clock() for shell in shells]
    for shell in shells:
        shell.finish_load()
    return [shell.load_rate(start, end)
            for shell, start, end in zip(shells, starts, ends)]


def medians(rounds: Sequence[Sequence[float]]) -> list[float]:
    return [statistics.median(column) for column in zip(*rounds)]


def first_part(rates: Sequence[float]) -> float:
    return 100 * rates[0] / sum(rates)


def costs(vgpu: Tenant, guest: Shell) -> Figures:
    """What a host process pays for the same is no trap and no interrupt."""
    def counts() -> tuple[int, int]:
        record = vgpu.host.query("show", vgpu.uuid)
        return record["traps"], record["interrupts"]

    def spent(name: str, before: tuple[int, int], times: int) -> Figures:
        for unit, start, end in zip(("traps", "interrupts"), before, counts()):
            yield Figure(name, unit, 0, (end - start) / times)

    before = counts()
    guest.run("vgpu-measure start")
    yield from spent("a program's first result", before, 1)
    guest.send(f"{TOOLS}/vms/vgpu-burst; echo = $?")
    guest.until("burst done")
    before = counts()
    for _ in range(ROUNDS):
        guest.send("")
        guest.until("burst done")
    yield from spent("1,000 launches and a read", before, ROUNDS)
    guest.send("q")
    guest.until("= ")
    for name, options in (("launch and wait", ""),
                          ("the same after a copy of 4 MiB", "--copy-mib 4")):
        guest.start_load(f"--kernel-us {KERNEL_US} --depth 1 {options}")
        guest.wait_for_load()
        before = counts()
        guest.release_load()
        time.sleep(LOAD_SECONDS)
        guest.finish_load()
        kernels = int(guest.run("cat <&8").split()[-1])
        yield from spent(name, before, kernels)


def held_mib(vgpu: Tenant, guest: Shell, quota_mib: int) -> Figures:
    ktap.wait_for(lambda: not vgpu["memory_used_bytes"], "the last worker")
    vgpu.set("--memory", f"{quota_mib}M")
    guest.send(f"{TOOLS}/tenants/vgpu-hold | sed -u 's/^/= /'")
    for taken in range(0, 2 * quota_mib, quota_mib // 16):
        guest.send(f"alloc {quota_mib // 16}")
        if guest.until("= ")[1] != "0":
            break
    yield Figure("the most that it can take, of its quota", "MiB", quota_mib,
                 taken, under(quota_mib + 1), "quota")
    yield Figure("  with its context, when it is refused", "MiB", quota_mib,
                 vgpu["memory_used_bytes"] / MIB,
                 within(quota_mib / 32, quota_mib * 31 / 32), "quota")
    guest.process.kill()
    with contextlib.suppress(AssertionError):
        ktap.wait_for(lambda: not vgpu["memory_used_bytes"], "its memory")
    yield Figure("what it holds once its QEMU is killed", "MiB", quota_mib,
                 vgpu["memory_used_bytes"] / MIB, under(1), "quota")


def guests(testbed: Testbed) -> Figures:
    """guests over vfio-user: their work and shares, and their traps"""
    with contextlib.ExitStack() as stack:
        heavy, light, other = (stack.enter_context(Tenant(
            "time-1of8", "--device", "gpu0", "--weight", str(weight)))
            for weight in (300, 100, 100))
        guest, second, process, *natives = (
            stack.enter_context(Shell(prefix)) for prefix in (
                testbed.guest(heavy).prefix, testbed.guest(light).prefix,
                other.prefix, testbed.native.prefix, testbed.native.prefix))
        place = testbed.native.place
        alone = [(*compete(testbed, natives[:1], place),
                  *compete(testbed, [guest])) for _ in range(3)]
        native, ours = medians(alone)
        yield Figure("kernels that fill the device", "steps/s", native, ours,
                     testbed.on_gpu(at_least(0.97)))
        native = first_part(compete(testbed, natives, place))
        for name, rival in ("guest", second), ("host process", process):
            yield Figure(f"3 of 3:1, beside a {name}", "%", native,
                         first_part(compete(testbed, [guest, rival])),
                         within(points(testbed, 3), 75))
        yield from costs(heavy, guest)
        yield from held_mib(heavy, guest, 2048 if testbed.gpu else 256)


def traps(testbed: Testbed) -> Figures:
    """a trapped access over vfio-user, beside a command within its write"""
    def ring() -> None:
        pci.write(vfio.REGISTERS, UAPI["PCI_REG_DOORBELL"], channel)

    def pause_us(register: str) -> float:
        """The slowest of the write that makes a window, and ten doorbells."""
        times = [time.perf_counter()]
        pci.submit("WINDOW_ALLOC", channel, size=1 << 30, register=register)
        for _ in range(10):
            times.append(time.perf_counter())
            ring()
        times.append(time.perf_counter())
        pci.run("WINDOW_FREE", channel, pci.finish()[1])
        return 1e6 * max(end - start for start, end in zip(times, times[1:]))

    with vfio_user.Function(Path(testbed.half["vfio_user_path"])) as pci:
        channel = pci.run("OPEN_CHANNEL")[0]
        server = processes.descendants(testbed.daemon.mediator())
        before = processes.thread_seconds(server)
        for _ in range(DOORBELLS):
            ring()
        yield Figure("the server's processor time for a doorbell", "us", 0,
                     1e6 * (processes.thread_seconds(server) - before) /
                     DOORBELLS, under(100))
        waited, submitted = medians(
            [(pause_us("COMMAND"), pause_us("SUBMIT")) for _ in range(ROUNDS)])
        yield Figure("the longest trip, as 1 GiB is allocated", "us", waited,
                     submitted, against="COMMAND")


GROUPS = (guests, traps)
