# SPDX-License-Identifier: MIT
"""Tenants as people run them on a card: on its driver, on MPS and on vGPUs."""

import collections
import contextlib
import functools
import math
import statistics
import time
from typing import Iterator, Optional, Sequence

import cuda_groups
import processes
from figure import Figure, Figures, Target, at_least, over, under, within
from mix_client import Client, Outcome, Work, compete, started, warm_up
from tenant import Tenant
from testbed import Testbed, Unavailable

CHAT, TRAINING, LOADING = map(Work, ("chat", "training", "loading"))
NOTEBOOK = Work("notebook", pause_us=2000000)
REPLAY = Work("replay", (("count", 1),))
# Long turns come only once a tenant has shown that it saturates the card.
SETTLE_SECONDS = 1.2
CHAT_GIB, TRAINING_GIB = 2, 20
CALIBRATION_STEPS = 20000
NATIVE, MPS, VGPU = range(3)


class Pools:
    """A process on each of some vGPUs, and `others` on each baseline."""

    def __init__(self, testbed: Testbed, stack: contextlib.ExitStack,
                 gibs: Sequence[int], others: int) -> None:
        self.testbed, self.gibs = testbed, gibs
        stack.enter_context(testbed.emptied())
        self.tenants = [stack.enter_context(Tenant(
            "time-1of16", "--device", "gpu0", "--memory", f"{gib}G"))
            for gib in gibs]
        mps = stack.enter_context(testbed.mps())
        self.everyone = stack.enter_context(started(
            [testbed.native] * others + [mps] * others +
            [testbed.on(tenant) for tenant in self.tenants]))
        self.sides = [self.everyone[:others], self.everyone[others:2 * others],
                      self.everyone[2 * others:]]

    @contextlib.contextmanager
    def limited(self, *limits: str) -> Iterator[None]:
        for tenant, own in zip(self.tenants, limits):
            tenant.set(*own.split())
        yield
        for tenant, _ in zip(self.tenants, limits):
            tenant.set("--weight", "100", "--cap", "none", "--priority",
                       "normal")

    def run(self, works: Sequence[Work], seconds: float,
            settle: float = 0.2) -> list[list[Outcome]]:
        return [compete(list(zip(side, works)), seconds, settle)
                for side in self.sides]

    def ours(self, works: Sequence[Work], seconds: float) -> list[Outcome]:
        return compete(list(zip(self.sides[VGPU], works)), seconds,
                       SETTLE_SECONDS)


def row(name: str, unit: str, values: Sequence[float],
        target: Optional[Target] = None) -> Figure:
    return Figure(name, unit, values[NATIVE], values[VGPU], target,
                  mps=values[MPS])


def assign(clients: Sequence[Client], works: Sequence[Work],
           number: int) -> list[tuple[Client, Work]]:
    """Chats come last, and move on by one process in each round."""
    fixed = len(works) - works.count(CHAT)
    rest = collections.deque(clients[fixed:])
    rest.rotate(-number)
    return list(zip([*clients[:fixed], *rest], works))


Rounds = list[list[float]]  # each one's rate in each


def in_rounds(sides: Sequence[Sequence[Client]], works: Sequence[Work],
              rounds: int, seconds: float) -> list[Rounds]:
    """A host's speed drifts, so the sides take short turns, to and fro."""
    settle = 0.7 if LOADING in works else 0.3 if TRAINING in works else 0.05
    rates: list[Rounds] = [[] for _ in sides]
    for number in range(rounds):
        for side, own in list(zip(sides, rates))[::-1 if number % 2 else 1]:
            own.append([done.rate for done in compete(
                assign(side, works, number), seconds, settle)])
    return rates


@functools.cache
def alone(pools: Pools, work: Work) -> float:
    """Its speed on the bare driver."""
    rounds = 8 if work == CHAT else 1
    # The process that is a notebook in the mix has rehearsed that.
    side = pools.sides[NATIVE][work == NOTEBOOK:]
    return statistics.mean(
        rate for rate, in in_rounds([side], [work], rounds, 0.5)[0])


def mix(pools: Pools, name: str, works: Sequence[Work], rounds: int,
        seconds: float) -> Figures:
    rates = in_rounds(pools.sides, works, rounds, seconds)

    def mean_sum(own: Rounds, weights: Sequence[float]) -> float:
        return math.fsum(weight * rate for each in own
                         for weight, rate in zip(weights, each)) / rounds

    parts = [100 / alone(pools, work) for work in works]
    yield row(name, "% of alone", [mean_sum(own, parts) for own in rates],
              at_least(0.98))
    if set(works) == {CHAT}:
        yield row("  in all", "tokens/s",
                  [mean_sum(own, [1] * len(works)) for own in rates])
    if chats := works.count(CHAT):
        yield row("  the slowest chat of each round", "tokens/s",
                  [statistics.mean(min(each[-chats:]) for each in own)
                   for own in rates], at_least(0.9))


def trainings(pools: Pools, count: int) -> Figure:
    outcomes = pools.run([TRAINING] * count, 2, SETTLE_SECONDS)
    return row(f"{count} trainings", "steps/s",
               [sum(each.rate for each in own) for own in outcomes],
               at_least(1.05))


def weighted_trainings(pools: Pools) -> Figure:
    with pools.limited("--weight 300"):
        outcomes = pools.run([TRAINING, TRAINING, CHAT, CHAT], 2.5,
                             SETTLE_SECONDS)
    return row("3 of two trainings at 3:1, by two chats", "%",
               [100 * own[0].rate / (own[0].rate + own[1].rate)
                for own in outcomes], within(3, 75))


def capped_graphs(pools: Pools) -> Figures:
    client = pools.sides[VGPU][0]
    warm_up([client], REPLAY)
    free = compete([(client, REPLAY)], 0.5)[0].rate
    with pools.limited("--cap 30"):
        done, = pools.ours([REPLAY], 2)
    yield Figure("a cap of 30%, graphs", "%", 100, 100 * done.rate / free,
                 within(2, 30))
    yield Figure("  its longest step", "ms", 1e3 / free, done.pause_ms,
                 under(50))


def charged(pools: Pools, works: Sequence[Work],
            seconds: float) -> tuple[float, Outcome]:
    """The part of the time that the first vGPU was charged, and its work."""
    seen = []
    done = compete(list(zip(pools.sides[VGPU], works)), seconds, 0.8,
                   lambda: seen.append((pools.tenants[0]["busy_ns"] / 1e9,
                                        time.monotonic())))
    (before, start), (after, end) = seen
    return 100 * (after - before) / (end - start), done[0]


def charged_chats(testbed: Testbed, pools: Pools) -> Figures:
    """The truth is from NVML's figure for one chat on the bare driver."""
    seen: list[float] = []
    native, = compete([(pools.sides[NATIVE][0], CHAT)], 0.8, 0.8,
                      lambda: seen.append(testbed.utilization()))
    token_percent = statistics.mean(seen) / native.rate
    for count in 1, 2:
        percent, done = charged(pools, [CHAT] * count, 1.5)
        truth = token_percent * done.rate
        yield Figure(f"device time of one chat in {count}", "%", truth,
                     percent, within(5, round(truth, 1)), "the truth")


@contextlib.contextmanager
def model_pools(testbed: Testbed, count: int) -> Iterator[Pools]:
    """So many chats on each side, of which up to half can train instead."""
    room = cuda_groups.CARD_PART * testbed.device["memory_bytes"] / 2**30
    most = min(int((room - 3 * count) // (TRAINING_GIB - 2)), count // 2)
    if most < 2:
        raise Unavailable("two trainings would crowd the card")
    with contextlib.ExitStack() as stack:
        pools = Pools(testbed, stack, [TRAINING_GIB] * most +
                      [CHAT_GIB] * (count - most), others=count)
        warm_up(pools.everyone, CHAT)
        # The card has room for the trainings of only one side at a time.
        for side in pools.sides:
            warm_up(side[:most], TRAINING)
        yield pools


def total_work(pools: Pools) -> Figures:
    for side in pools.sides:
        warm_up(side[1:2], Work("notebook"))
    for count in 2, 4, 8:
        yield from mix(pools, f"{count} chats", [CHAT] * count, 24, 0.4)
    for name, works, rounds, seconds in (
            ("a training, a chat", [TRAINING, CHAT], 7, 0.4),
            ("2 trainings, 2 chats", [TRAINING] * 2 + [CHAT] * 2, 6, 0.6),
            ("a training, a notebook, a chat",
             [TRAINING, NOTEBOOK, CHAT], 7, 2.2),
            ("a slow loader, a chat", [LOADING, CHAT], 7, 0.8),
            ("a slow loader, a training", [LOADING, TRAINING], 1, 2)):
        yield from mix(pools, name, works, rounds, seconds)
    yield from (trainings(pools, count) for count in (2, 4)
                if count <= pools.gibs.count(TRAINING_GIB))


def limited_models(pools: Pools) -> Figures:
    yield weighted_trainings(pools)
    yield from capped_graphs(pools)
    yield from charged_chats(pools.testbed, pools)


class Shapes:
    """Kernels that fill the card, by how long they take."""

    def __init__(self, client: Client) -> None:
        self.client = client

    @functools.cache
    def steps_per_us(self, name: str) -> float:
        options = (("steps", CALIBRATION_STEPS), ("depth", 8))
        work = Work(name, options if name == "kernels" else options[:1])
        done, = compete([(self.client, work)], 0.2)
        return dict(work.options).get("depth", 1) * CALIBRATION_STEPS / (
            1e3 * statistics.median(done.took_ms))

    def __call__(self, us: int, depth: int = 1, pause_us: int = 0) -> Work:
        steps = round(us * self.steps_per_us("kernels"))
        return Work("kernels", (("steps", steps), ("depth", depth)), pause_us)

    def watching(self, us: int) -> Work:
        return Work("watching",
                    (("steps", round(us * self.steps_per_us("watching"))),))


def split(pools: Pools, name: str, works: Sequence[Work], seconds: float,
          due: dict[int, float], points: float) -> Figures:
    """Each one's part of the work, where a step counts by its time alone."""
    outcomes = [compete(list(zip(side, works)), min(seconds, 1.2))
                for side in pools.sides[:VGPU]] + [pools.ours(works, seconds)]
    done = [[100 * each.rate / alone(pools, work)
             for work, each in zip(works, own)] for own in outcomes]
    for at, percent in due.items():
        yield row(name.format(at + 1), "%",
                  [100 * own[at] / sum(own) for own in done],
                  within(points, round(percent, 1)))
    yield row("  in all", "% of alone", [sum(own) for own in done])


def shares(pools: Pools, shape: Shapes) -> Figures:
    deep = shape(300, 32)
    outcomes = pools.run([deep] * 4, 1, SETTLE_SECONDS)
    yield row("4 saturating tenants", "steps/s",
              [sum(each.rate for each in own) for own in outcomes],
              at_least(1.05))
    with pools.limited("--weight 300"):
        yield from split(pools, "3 of 3:1", [deep] * 2, 2, {0: 75}, 2)
    with pools.limited("--weight 100", "--weight 200", "--weight 400"):
        yield from split(pools, "tenant {} of 1:2:4", [deep] * 3, 2,
                         {at: 100 * 2**at / 7 for at in range(3)}, 2)
    yield from split(pools, "launch and wait, by a deep queue",
                     [shape(300), deep], 4, {0: 50}, 3)
    yield from split(pools, "kernels of 0.3 ms, by those of 1 s",
                     [deep, shape(1000000)], 3, {0: 50}, 3)


def forks(pools: Pools, shape: Shapes) -> Figures:
    deep = shape(300, 32)
    with started([pools.testbed.on(pools.tenants[1])] * 8) as eight:
        warm_up(eight, deep)
        ours = compete([(client, deep) for client in
                        [pools.sides[VGPU][0], *eight]], 2, SETTLE_SECONDS)
    outcomes = [compete([(client, deep) for client in side[:9]], 1)
                for side in pools.sides[:VGPU]] + [ours]
    yield row("one process, by eight of one vGPU", "%",
              [100 * own[0].rate / sum(each.rate for each in own)
               for own in outcomes], within(3, 50))


def caps(pools: Pools, shape: Shapes) -> Figures:
    for name, work, seconds in (("0.3 ms", shape(300, 8), 1.5),
                                ("10 ms", shape.watching(10000), 1.5),
                                ("1 s", shape.watching(1000000), 3.2)):
        free, = compete([(pools.sides[NATIVE][0], work)], 0.4)
        with pools.limited("--cap 30"):
            # A first long kernel would count what a rested cap allows at once.
            compete([(pools.sides[VGPU][0], shape(300, 8))], 0.1)
            done, = pools.ours([work], seconds)
        yield Figure(f"a cap of 30%, kernels of {name}", "%", 100,
                     100 * done.rate / free.rate, within(2, 30))
        yield Figure("  its longest pause", "ms", free.pause_ms, done.pause_ms,
                     under(50))


def suspension(pools: Pools, shape: Shapes) -> Figures:
    def suspend() -> None:
        start = time.monotonic()
        tenant.host.ok("suspend", tenant.uuid)
        took.append(1e3 * (time.monotonic() - start))
        time.sleep(0.2)
        tenant.host.ok("resume", tenant.uuid)

    tenant = pools.tenants[0]
    took: list[float] = []
    done, = compete([(pools.sides[VGPU][0], shape.watching(1000000))], 0.5,
                    look=suspend)
    if done.pause_ms < 200:
        raise RuntimeError("a kernel ran on while its vGPU was suspended")
    yield Figure("suspending in a kernel of 1 s, no checkpoint", "ms", 0,
                 max(took), under(100))


def priority(pools: Pools, shape: Shapes) -> Figures:
    works = [shape(120, 1, 1400), *[shape(300, 32)] * 3]
    whole = alone(pools, works[1])
    with pools.limited("--priority high"):
        outcomes = pools.run(works, 2, SETTLE_SECONDS)
        resting = [compete(list(zip(side[1:], works[1:])), 1, settle)
                   for side, settle in zip(pools.sides, (0.2, 0.2, 1.7))]
    yield row("p99 of an urgent 120 us, by three", "ms",
              [own[0].p99_ms() for own in outcomes], under(1.1))
    for name, found, target in (("  the three", outcomes, over(60)),
                                ("  when it is idle", resting, at_least(1))):
        yield row(name, "% of alone",
                  [100 * sum(each.rate for each in own[-3:]) / whole
                   for own in found], target)


def charges(pools: Pools, shape: Shapes) -> Figures:
    bursts, tiny = shape(300, 32, 30000), shape(120, 1, 1400)
    for name, works, step_us in (
            ("bursts, alone", [bursts], 300 * 32),
            ("bursts, by small kernels", [bursts, tiny], 300 * 32),
            ("small kernels, by a deep queue", [tiny, shape(300, 32)], 120)):
        percent, done = charged(pools, works, 1.5)
        truth = done.rate * step_us / 1e4
        yield Figure(f"device time of {name}", "%", truth, percent,
                     within(5, round(truth, 1)), "the truth")


def steering_cost(testbed: Testbed, pools: Pools, shape: Shapes) -> Figures:
    """vgpud, its mediator, and our library's threads in each tenant."""
    clients = pools.sides[VGPU]

    def look() -> None:
        seen.append((processes.thread_seconds(testbed.servers()) +
                     processes.thread_seconds(
                         (client.process.pid for client in clients), "vgpu-"),
                     time.monotonic()))

    def percent() -> float:
        (before, start), (after, end) = seen[-2:]
        return 100 * (after - before) / (end - start)

    seen: list[tuple[float, float]] = []
    compete([(client, shape(300, 32)) for client in clients], 2,
            SETTLE_SECONDS, look)
    yield Figure(f"steering {len(clients)} busy vGPUs", "% of a CPU", 0,
                 percent(), under(10))
    for _ in range(2):
        time.sleep(2)
        look()
    yield Figure("  when all are idle", "% of a CPU", 0, percent(), under(0.1))


def kernels(testbed: Testbed) -> Figures:
    with contextlib.ExitStack() as stack:
        pools = Pools(testbed, stack, [1, 6] + [1] * 14, others=9)
        shape = Shapes(pools.sides[NATIVE][0])
        warm_up(pools.everyone, Work("kernels", (("steps", 1), ("depth", 1))))
        for rows in shares, forks, caps, suspension, priority, charges:
            yield from rows(pools, shape)
        yield from steering_cost(testbed, pools, shape)


def mixes(testbed: Testbed) -> Figures:
    """chats, notebooks, trainings and plain kernels on one NVIDIA card"""
    cuda_groups.need(testbed, "torch", "transformers")
    with model_pools(testbed, 8) as pools:
        yield from total_work(pools)
        yield from limited_models(pools)
    yield from kernels(testbed)
    yield cuda_groups.launch_bound(testbed)


GROUPS = (mixes,)
