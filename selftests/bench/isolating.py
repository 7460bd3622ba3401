# SPDX-License-Identifier: MIT
"""The benchmarks of isolated tenants, beside the same on the bare driver."""

import contextlib
import statistics
import time
from typing import Iterator

import cuda_groups
import mixes
import processes
from figure import (Figure, Figures, at_least, at_most, at_most_plus, over,
                    under)
from ktap import wait_for
from load import Load
from measuring import measure
from mix_client import warm_up
from testbed import Testbed, Side

MEASURE = "vgpu-cuda-measure"
STRETCHES, STRETCH_SECONDS = 7, 1
IDLE_SECONDS = 3


@contextlib.contextmanager
def isolation(testbed: Testbed, *modules: str) -> Iterator[None]:
    cuda_groups.need(testbed, *modules)
    testbed.set_isolated(True)
    since = len(testbed.daemon.log())
    try:
        yield
    finally:
        for line in testbed.complaints(since=since):
            print(f"  the worker: {line}", flush=True)
        testbed.set_isolated(False)


def first_result_ms(side: Side) -> float:
    start = 1000 * time.monotonic()
    return measure([side], MEASURE, "start")[0]["result_at_ms"] - start


def calls(testbed: Testbed) -> Figures:
    # The first round fills the compiler's cache.
    _, *rounds = ([first_result_ms(side) for side in testbed.pair]
                  for _ in range(1 + cuda_groups.STARTS))
    before, after = (statistics.median(own) for own in zip(*rounds))
    yield Figure("start to first result", "ms", before, after,
                 at_most_plus(300))
    native, ours = measure(testbed.pair, MEASURE, rounds=5)
    for key, name, unit, target in (
            ("wait_us", "launch and wait", "us", at_most(1.1)),
            ("launches", "empty launches", "per s", None),
            ("pinned_write_gbps", "pinned write", "GB/s", at_least(0.95)),
            ("pinned_read_gbps", "pinned read", "GB/s", at_least(0.95))):
        yield Figure(name, unit, native[key], ours[key], target)
    for part, name, runs in (("pause", "launch and wait, after a pause", 3),
                             ("confined-pause", "  without userfaultfd", 3),
                             ("long-pause", "  after a long pause", 1)):
        native, ours = measure(testbed.pair, MEASURE, part, rounds=runs)
        yield Figure(name, "us", native["wait_us"], ours["wait_us"],
                     at_most_plus(100))
    native, ours = measure(testbed.pair, MEASURE, "queue", rounds=3)
    yield Figure("the card's time for a queued empty kernel", "us",
                 native["queued_us"], ours["queued_us"])
    yield from cuda_groups.allocations(testbed, 2)


def isolated_calls(testbed: Testbed) -> Figures:
    """one isolated tenant: its start, launches, copies and allocations"""
    with isolation(testbed):
        yield from calls(testbed)


def isolated(testbed: Testbed) -> Figures:
    """one isolated tenant: a training and token generation"""
    with isolation(testbed, "torch", "transformers"):
        native, ours = cuda_groups.in_turn(testbed, "training", 26, 1, 10, 0.4)
        yield Figure("training at GPT-2's size, batch 24", "steps/s", native,
                     ours, at_least(0.99))
        native, ours = cuda_groups.in_turn(testbed, "chat", 2, 4, 16, 0.2)
        yield Figure("a chat", "tokens/s", native, ours, at_least(0.97))


def isolated_models(testbed: Testbed) -> Figures:
    """the chats, notebooks and trainings of mixes, as isolated tenants"""
    with (isolation(testbed, "torch", "transformers"),
          mixes.model_pools(testbed, 8) as pools):
        yield from mixes.total_work(pools)


def isolated_limits(testbed: Testbed) -> Figures:
    """the weights, cap and device time of those, as isolated tenants"""
    with (isolation(testbed, "torch", "transformers"),
          mixes.model_pools(testbed, 4) as pools):
        yield from mixes.limited_models(pools)


def isolated_kernels(testbed: Testbed) -> Figures:
    """the rest of mixes, as isolated tenants"""
    with isolation(testbed, "torch"):
        yield from mixes.kernels(testbed)
        yield cuda_groups.launch_bound(testbed)


def isolated_cost(testbed: Testbed) -> Figures:
    """the processor time that 16 isolated tenants cost, busy and idle"""
    with isolation(testbed), contextlib.ExitStack() as stack:
        pools = mixes.Pools(testbed, stack, [1] * 16, others=1)
        shape = mixes.Shapes(pools.sides[mixes.NATIVE][0])
        warm_up(pools.everyone, shape(300, 32))
        yield from mixes.steering_cost(testbed, pools, shape)
        servers = testbed.servers()
        names = ("vgpud", "vgpu-steer", "vgpu-doorbell", "vgpu-worker")
        before = [processes.thread_seconds(servers, name) for name in names]
        time.sleep(IDLE_SECONDS)
        for name, old in zip(names, before):
            grown = processes.thread_seconds(servers, name) - old
            yield Figure(f"    the threads named {name}", "% of a CPU", 0,
                         100 * grown / IDLE_SECONDS)


def isolated_guest(testbed: Testbed) -> Figures:
    """a guest on NVIDIA's own libraries that waits for each short kernel"""
    def counts() -> tuple[int, int, int]:
        time.sleep(STRETCH_SECONDS)
        record = testbed.daemon.query("show", testbed.half.uuid)
        load.alive()
        return load.samples[-1][1], record["traps"], record["interrupts"]

    with isolation(testbed), Load(
            testbed.guest(testbed.half).prefix, "kernels", "--seconds",
            str(2 * STRETCHES * STRETCH_SECONDS),
            program=cuda_groups.PROGRAM) as load:
        load.release()
        wait_for(lambda: load.alive() and load.samples, "its first launch")
        seen = [counts() for _ in range(1 + STRETCHES)]
        load.wait()
        load.finish()
    for at, unit in (1, "traps"), (2, "interrupts"):
        yield Figure("1,000 launches while it is busy", unit, 0,
                     statistics.median(
                         1000 * (end[at] - start[at]) /
                         max(end[0] - start[0], 1)
                         for start, end in zip(seen, seen[1:])),
                     under(1) if unit == "traps" else None)
    yield Figure("  the launches that were counted", "in all", 0,
                 seen[-1][0] - seen[0][0], over(1000))


GROUPS = (isolated_calls, isolated, isolated_models, isolated_limits,
          isolated_kernels, isolated_cost, isolated_guest)
