# SPDX-License-Identifier: MIT
"""Our libcuda's accounts, on the fake driver."""

import contextlib
import itertools
import os
import random
import select
import signal

import inside
import ktap
import libcuda
from daemon import SEED
from fake_cuda import CONTEXT_BYTES
from libcuda import ALLOCATORS, MIB, OUT_OF_MEMORY, Failure, Library

QUOTA = 1024 * MIB


def every_kind(check):
    cuda = Library().start()
    check.assertEqual(cuda.memory(), (CONTEXT_BYTES, QUOTA))
    check.assertEqual(cuda.get("cuDeviceTotalMem_v2", 0), QUOTA)
    for allocate in ALLOCATORS:
        undo = allocate(cuda, 64 * MIB)
        grown = cuda.memory()[0] - CONTEXT_BYTES
        check.assertEqual(grown, (80 if allocate is libcuda.mipmapped else 64)
                          * MIB, allocate)
        undo()
        with check.assertRaises(Failure, msg=allocate) as refusal:
            allocate(cuda, QUOTA - 64 * MIB)
        check.assertEqual(refusal.exception.code, OUT_OF_MEMORY)
        check.assertEqual(cuda.memory()[0], CONTEXT_BYTES, allocate)


def any_order(check):
    cuda, dice = Library().start(), random.Random(SEED)
    live, refused = [], 0
    for _ in range(10000):
        if live and dice.random() < 0.45:
            live.pop(dice.randrange(len(live)))()
            continue
        try:
            live.append(dice.choice(ALLOCATORS)(cuda,
                                                dice.randint(1, 40) * 2 * MIB))
        except Failure as failure:
            check.assertEqual(failure.code, OUT_OF_MEMORY)
            refused += 1
    check.assertTrue(refused)
    for undo in live:
        undo()
    check.assertEqual(cuda.memory()[0], CONTEXT_BYTES)


def graphs_of_many_pieces(check):
    def launch(at_once):
        def record(stream):
            for _ in range(2):
                for address in [cuda.get("cuMemAllocAsync", 128 * MIB, stream)
                                for _ in range(at_once)]:
                    cuda.cuMemFreeAsync(address, stream)
        cuda.cuGraphLaunch(libcuda.captured(cuda, record), 0)

    cuda = Library().start()
    launch(5)
    with check.assertRaises(Failure) as refusal:
        launch(6)
    check.assertEqual(refusal.exception.code, OUT_OF_MEMORY)
    check.assertEqual(cuda.get("cuFakeGraphPeak"), 5 * 128 * MIB)
    launch(5)


def pool_rounds_up(check):
    cuda = Library().start()
    libcuda.plain(cuda, QUOTA - CONTEXT_BYTES - 16 * MIB)
    with check.assertRaises(Failure):
        libcuda.pooled(cuda, 2 * MIB)
    libcuda.plain(cuda, 16 * MIB)


def outlives_its_pool(check):
    cuda = Library().start()
    pool = cuda.get("cuMemPoolCreate", libcuda.placement(88))
    address = cuda.get("cuMemAllocFromPoolAsync", 100 * MIB, pool, 0)
    cuda.cuMemPoolDestroy(pool)
    check.assertEqual(cuda.memory()[0], CONTEXT_BYTES + 100 * MIB)
    cuda.cuMemFreeAsync(address, 0)
    check.assertEqual(cuda.memory()[0], CONTEXT_BYTES)


def pools_of_every_kind(check):
    cuda = Library().start()
    ways = (lambda *kind: cuda.get("cuMemPoolCreate",
                                   libcuda.placement(88, *kind)),
            lambda *kind: libcuda.default_pool(cuda, *kind),
            lambda *kind: libcuda.default_pool(cuda, *kind, "cuMemGetMemPool"))
    find = ways[int(os.environ["WAY"])]
    for kind in itertools.product((libcuda.PINNED, libcuda.MANAGED), range(4)):
        if kind == (libcuda.PINNED, libcuda.NOWHERE):
            continue
        pool = find(*kind)
        charged = kind[0] == libcuda.MANAGED or kind[1] == libcuda.DEVICE
        undo = libcuda.from_pool(cuda, 64 * MIB, pool)
        find(*kind)  # asking again changes nothing
        check.assertEqual(cuda.memory()[0] - CONTEXT_BYTES,
                          64 * MIB * charged, kind)
        undo()
        for too_much in (
                lambda: libcuda.from_pool(cuda, 2 * QUOTA, pool)(),
                lambda: libcuda.captured(cuda, lambda stream: cuda.get(
                    "cuMemAllocFromPoolAsync", 2 * QUOTA, pool, stream))):
            with (check.assertRaisesRegex(Failure, f" {OUT_OF_MEMORY}$")
                  if charged else contextlib.nullcontext()):
                too_much()
        check.assertEqual(cuda.memory()[0], CONTEXT_BYTES, kind)


def outlives_its_managed_pool(check):
    cuda = Library().start()
    pool = cuda.get("cuMemPoolCreate", libcuda.placement(
        88, libcuda.MANAGED, libcuda.NOWHERE))
    address = cuda.get("cuMemAllocFromPoolAsync", 512 * MIB, pool, 0)
    cuda.cuMemPoolDestroy(pool)
    cuda.cuMemFreeAsync(address, 0)
    libcuda.plain(cuda, QUOTA - CONTEXT_BYTES)()
    libcuda.managed(cuda, QUOTA - CONTEXT_BYTES)()
    check.assertEqual(cuda.memory()[0], CONTEXT_BYTES)


def managed_on_the_second_card(check):
    cuda = Library().start(1)
    libcuda.from_pool(cuda, 64 * MIB, libcuda.default_pool(
        cuda, libcuda.MANAGED, libcuda.NOWHERE))
    check.assertEqual(cuda.memory()[0], CONTEXT_BYTES + 64 * MIB)


def contexts_for_graphics(check):
    cuda = Library().start()
    for name in "cuGLCtxCreate_v2", "cuVDPAUCtxCreate_v2":
        context = cuda.get(name, 0, 0, 0, 0)
        check.assertEqual(cuda.memory()[0], 2 * CONTEXT_BYTES)
        cuda.cuCtxDestroy_v2(context)


def frees_and_idles(check):
    cuda = Library().start()
    stream = cuda.get("cuStreamCreate", 1)
    cuda.cuStreamBeginCapture_v2(stream, 0)
    cuda.cuStreamDestroy_v2(stream)
    libcuda.pooled(cuda, 64 * MIB)()
    print("freed", flush=True)
    input()


def contexts(check):
    cuda = Library().start()
    own = cuda.get("cuCtxCreate_v2", 0, 0)
    libcuda.plain(cuda, 200 * MIB)
    libcuda.Kernel(cuda).launch(10)
    with check.assertRaises(Failure):
        cuda.get("cuCtxCreate_v2", 0, 0)
    cuda.cuCtxDestroy_v2(own)
    cuda.start()
    check.assertEqual(cuda.memory()[0], CONTEXT_BYTES)
    libcuda.plain(cuda, 200 * MIB)
    for _ in range(2):
        cuda.cuDevicePrimaryCtxRelease_v2(0)
    check.assertEqual(cuda.start().memory()[0], CONTEXT_BYTES)


def holds_and_forks(check):
    cuda = Library().start(1)
    libcuda.plain(cuda, 100 * MIB)
    if not os.fork():
        check.assertRaises(Failure, libcuda.plain, cuda, MIB)
        print("forked", flush=True)
    input()


def reuses(check):
    cuda = Library().start()
    for _ in range(3):
        for _ in range(100):
            libcuda.plain(cuda, QUOTA - CONTEXT_BYTES)()
        print("freed", flush=True)
        input()


def takes_the_rest(check):
    cuda = Library().start()
    libcuda.plain(cuda, QUOTA - 2 * CONTEXT_BYTES)
    check.assertRaises(Failure, libcuda.plain, cuda, 2 * MIB)


class Memory(inside.OnFakeCards):
    def test_every_kind_is_counted_and_refused(self):
        self.inside("a", every_kind)

    def test_no_order_of_calls_makes_the_count_drift(self):
        self.inside("a", any_order)

    def test_a_graph_that_cannot_fit_never_reaches_the_driver(self):
        self.inside("a", graphs_of_many_pieces)

    def test_a_sibling_gets_what_a_stopped_process_has_freed(self):
        process = self.start("a", reuses)
        self.assertEqual(process.stdout.readline(), "freed\n")
        process.send_signal(signal.SIGSTOP)
        self.inside("a", takes_the_rest)

    def test_freed_memory_is_taken_again_without_the_mediator(self):
        process = self.start("a", reuses)
        self.assertEqual(process.stdout.readline(), "freed\n")
        # vgpud goes first, as its questions make the mediator take it back.
        for pid in self.host.process.pid, self.host.mediator():
            os.kill(pid, signal.SIGSTOP)
            self.addCleanup(os.kill, pid, signal.SIGCONT)
            print(file=process.stdin, flush=True)
            self.assertTrue(select.select([process.stdout], [], [], 60)[0])
            self.assertEqual(process.stdout.readline(), "freed\n")

    def test_a_pool_cannot_round_up_past_the_quota(self):
        self.inside("a", pool_rounds_up)

    def test_managed_pools_are_charged_and_the_hosts_are_not(self):
        for way in range(3):
            self.inside("a", pools_of_every_kind, WAY=str(way))

    def test_managed_memory_that_outlives_its_pool_is_given_back(self):
        self.inside("a", outlives_its_managed_pool)

    def test_a_managed_pool_is_charged_where_it_is_used(self):
        self.inside("a,b", managed_on_the_second_card)

    def test_a_context_for_graphics_counts(self):
        self.inside("a", contexts_for_graphics)

    def test_what_outlives_its_pool_stays_charged(self):
        self.inside("a", outlives_its_pool)

    def test_a_pool_is_refunded_unasked_even_after_a_lost_capture(self):
        process = self.start("a", frees_and_idles)
        self.assertEqual(process.stdout.readline(), "freed\n")
        ktap.wait_for(lambda: self.used("a") == CONTEXT_BYTES, "the refund")

    def test_a_context_counts_and_its_end_frees_all(self):
        self.assertIn("a context needs 300 MiB", self.inside("a", contexts))

    def test_a_killed_process_is_not_kept_alive_by_its_child(self):
        process = self.start("a,b", holds_and_forks)
        self.assertEqual(process.stdout.readline(), "forked\n")
        self.assertEqual((self.used("a"), self.used("b")),
                         (0, CONTEXT_BYTES + 100 * MIB))
        process.kill()
        ktap.wait_for(lambda: not self.used("b"), "its memory")


if __name__ == "__main__":
    inside.main()
