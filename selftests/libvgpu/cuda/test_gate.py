# SPDX-License-Identifier: MIT
"""Our libcuda's gate, judged by the fake driver's record of what it ran."""

import ctypes
import os
import select
import struct
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import fake_cuda
import inside
import ktap
import libcuda
from libcuda import MIB, Failure, Library
from load import Load, rates
from suite import SELFTESTS

KERNEL_US = 2000
STEP_US = 30000  # of a load, whose kernels divide it
CUDA_LOAD = (sys.executable, f"{SELFTESTS}/bench/cuda_load.py")


def until_told(step):
    print("ready", flush=True)
    while not select.select([sys.stdin], [], [], 0)[0]:
        step()


def launches(check):
    kernel = libcuda.Kernel(Library().start())
    until_told(lambda: kernel.launch(KERNEL_US))


def box(source, target, *size):
    return struct.pack("I4QI4Q3Q2I", 1, source, 0, 0, 0, 1, target, 0, 0, 0,
                       *size, 1, 0)


def every_way(check):
    cuda = Library().start()
    kernel = libcuda.Kernel(cuda)
    graph = libcuda.captured(cuda, lambda on: kernel.launch(KERNEL_US, on))
    grid = (kernel.function, 1, 1, 1, 1, 1, 1, 0, 0, kernel.arguments)
    config = struct.pack("7I3Q", *[1] * 6, *[0] * 4)
    ways = (lambda: cuda.cuGraphLaunch(graph, 0),
            lambda: cuda.cuLaunchKernel_ptsz(*grid, 0),
            lambda: cuda.cuLaunchCooperativeKernel(*grid),
            lambda: cuda.cuLaunchKernelEx(config, kernel.function,
                                          kernel.arguments, 0),
            lambda: cuda.cuMemsetD32_v2(kernel.state, 0, 1000 * KERNEL_US),
            lambda: cuda.cuMemcpyHtoD_v2(kernel.state, 0, 1000 * KERNEL_US),
            lambda: cuda.cuMemcpyWithAttributesAsync(kernel.state, 0,
                                                     1000 * KERNEL_US, 0, 0),
            lambda: cuda.cuMemcpy3DWithAttributesAsync(
                box(0, 0, 100, 10, KERNEL_US), 0, 0),
            lambda: cuda.cuMemDiscardBatchAsync(0, 0, KERNEL_US, 0, 0),
            lambda: cuda.cuMemMapArrayAsync(0, KERNEL_US, 0))
    until_told(ways[int(os.environ["WAY"])])


def threads(check):
    cuda = Library().start()

    def work():
        kernel = libcuda.Kernel(cuda.start())
        stream = cuda.get("cuStreamCreate", 1)
        for _ in range(300):
            kernel.launch(200, stream)
    with ThreadPoolExecutor() as pool:
        for job in [pool.submit(work) for _ in range(4)]:
            job.result()


def both_cards(check):
    cuda = Library().start()
    contexts = [cuda.get("cuDevicePrimaryCtxRetain", i) for i in range(2)]
    kernel = libcuda.Kernel(cuda)

    def step():
        for context in contexts:
            cuda.cuCtxSetCurrent(context)
            kernel.launch(KERNEL_US)
    until_told(step)


def queues_little(check):
    kernel = libcuda.Kernel(Library().start())
    log = Path(os.environ["FAKE_CUDA_LOG"])
    for _ in range(100):
        kernel.launch(KERNEL_US)
        end = float(log.read_text().split()[-2])
        check.assertLess(end - time.monotonic(), 0.02)


def copies(check):
    cuda = Library().start()
    device = cuda.get("cuMemAlloc_v2", 2 * MIB)
    # First, and odd, so a count that has it is never right on its way up.
    cuda.cuMemcpy(device, device + MIB, MIB - 1)
    host = ctypes.addressof(ctypes.create_string_buffer(1))
    cuda.cuMemcpy3DBatchAsync_v2(2, box(device, device, 1, 1, 6) +
                                 box(device, host, 1024, 512, 2), 0, 0)
    cuda.cuMemcpy3DWithAttributesAsync(box(host, device, 256, 1024, 4), 0, 0)
    cuda.cuMemcpyWithAttributesAsync(host, device, MIB, 0, 0)
    for _ in range(7):
        cuda.cuMemcpy(device, host, MIB)
    print("ready", flush=True)
    input()


def outlives_its_vgpu(check):
    kernel = libcuda.Kernel(Library().start())
    with check.assertRaises(Failure) as failure:
        until_told(lambda: kernel.launch(KERNEL_US))
    check.assertEqual(failure.exception.code, 46)


def behind_a_stuck_kernel(check):
    cuda = Library().start()
    kernel = libcuda.Kernel(cuda)
    kernel.launch(3_600_000_000)
    for stream in cuda.get("cuStreamCreate", 1), 0:
        kernel.launch(1, stream)


class Job:
    def __init__(self, test, names, body, **env):
        self.log = Path(test.enterContext(tempfile.NamedTemporaryFile()).name)
        self.process = test.start(names, body, FAKE_CUDA_LOG=str(self.log),
                                  **env)
        test.assertEqual(self.process.stdout.readline(), "ready\n")

    def runs(self):
        return [tuple(map(float, line.split()[1:3]))
                for line in self.log.read_text().split("\n")[:-1]]


def record(jobs, seconds):
    """What each ran in a stretch of time in which all were at work."""
    start = max(ktap.wait_for(job.runs, "work")[-1][1] for job in jobs) + 0.2
    for job in jobs:
        ktap.wait_for(lambda: job.runs()[-1][0] > start + seconds, "more work")
    return [[run for run in job.runs() if start <= run[0] < start + seconds]
            for job in jobs]


def busy(runs):
    return sum(end - start for start, end in runs)


def overlap(ours, theirs):
    return sum(max(min(end, stop) - max(start, begin), 0)
               for start, end in ours for begin, stop in theirs)


class OnOwnVgpus(inside.OnFakeCards):
    def vgpu(self, *options, device="gpu0"):
        uuid = self.host.ok("create", "time-1of16", "--device", device,
                            *options)
        self.addCleanup(self.host.vgpuctl, "destroy", uuid, "--force")
        return uuid


class Gate(OnOwnVgpus):
    def test_weights_divide_the_card(self):
        light, heavy = record([Job(self, self.vgpu("--weight", weight),
                                   launches) for weight in ("300", "700")], 2)
        self.assertAlmostEqual(busy(light) / busy(light + heavy), 0.3,
                               delta=0.05)
        self.assertLess(overlap(light, heavy), 0.05 * busy(light))

    def test_every_way_of_submitting_is_under_the_cap(self):
        for ways in range(5), range(5, 10):
            jobs = [Job(self, self.vgpu("--cap", "10"), every_way,
                        WAY=str(way)) for way in ways]
            for way, runs in zip(ways, record(jobs, 1)):
                self.assertTrue(0.02 < busy(runs) < 0.13, (way, busy(runs)))
            self.doCleanups()

    def test_threads_that_wait_for_one_lease_all_get_through(self):
        Job(self, self.vgpu(), launches)
        self.inside(self.vgpu("--cap", "20"), threads)

    def test_jobs_on_two_cards_hold_both_or_neither(self):
        other = f"{self.vgpu(device='gpu1')},{self.vgpu()}"
        jobs = [Job(self, "a,b", both_cards), Job(self, other, launches)]
        ours, theirs = record(jobs, 1.5)
        self.assertLess(overlap(ours, theirs), 0.05 * busy(theirs))
        self.assertGreater(min(busy(ours), busy(theirs)), 0.2)

    def test_a_late_look_at_the_first_kernel_lets_no_flood_in(self):
        log = self.enterContext(tempfile.NamedTemporaryFile())
        self.inside(self.vgpu("--cap", "90"), queues_little,
                    FAKE_CUDA_LOG=log.name, FAKE_CUDA_SLOW_QUERY="1")

    def test_only_copies_that_cross_the_bus_are_counted(self):
        self.vgpu("--name", "copier")
        Job(self, "copier", copies)
        ktap.wait_for(lambda: self.host.metrics("copier")[
            "vgpu_copied_bytes_total"] == 10 * MIB, "the count")

    def test_a_destroyed_vgpu_gives_errors_and_a_reason(self):
        uuid = self.vgpu()
        job = Job(self, uuid, outlives_its_vgpu)
        self.host.vgpuctl("destroy", uuid, "--force")
        job.process.wait(60)
        self.assertIn("it was destroyed", self.end(job.process))

    def test_a_call_that_work_in_flight_may_need_goes_through(self):
        self.inside(self.vgpu("--cap", "50"), behind_a_stuck_kernel)


class ByTheirWork(OnOwnVgpus):
    """The fake's record is in the sandbox, so the clients count their work."""

    def load(self, uuid, way=("--forward-cuda",), depth=15):
        return self.enterContext(Load(
            [f"{self.host.bin}/vgpuctl", "run", uuid, *way, "--"], "kernels",
            "--depth", str(depth), "--steps", str(STEP_US // depth),
            program=CUDA_LOAD))

    def rates(self, *limits, **work):
        loads = [self.load(self.vgpu(*own.split()), **work) for own in limits]
        for load in loads:
            load.go()
        done = rates(loads, 2)
        for load in loads:
            load.finish()
        return [rate * STEP_US / 1e6 for rate in done]

    def setUp(self):
        self.enterContext(mock.patch.dict(os.environ, self.host.env,
                                          **inside.SANITIZER))


class Forwarded(ByTheirWork):
    @classmethod
    def daemon(cls):
        return fake_cuda.forwarding()

    def test_weights_divide_the_card(self):
        light, heavy = self.rates("--weight 300", "--weight 700")
        self.assertAlmostEqual(light / (light + heavy), 0.3, delta=0.05)
        self.assertLess(light + heavy, 1.02)

    def test_a_cap_holds(self):
        # Hand-overs are charged too, and a busy machine stretches them. Beside
        # kernels this long, they stay small.
        self.assertAlmostEqual(*self.rates("--cap 30", depth=1), 0.3,
                               delta=0.05)

    def test_short_kernels_are_granted_their_cap_and_do_no_more(self):
        uuid = self.vgpu("--cap", "30")
        load = self.load(uuid)
        load.go()
        start, before = time.monotonic(), self.host.query("show", uuid)
        rate, = rates([load], 2)
        end, after = time.monotonic(), self.host.query("show", uuid)
        load.finish()
        granted = (after["busy_ns"] - before["busy_ns"]) / 1e9 / (end - start)
        self.assertAlmostEqual(granted, 0.3, delta=0.02)
        self.assertTrue(granted / 2 < rate * STEP_US / 1e6 < granted,
                        (rate, granted))


class Steered(ByTheirWork):
    @classmethod
    def daemon(cls):
        return fake_cuda.steered()

    def test_a_cap_holds_for_direct_and_for_forwarded_cuda(self):
        for way in (), ("--forward-cuda",):
            self.assertAlmostEqual(*self.rates("--cap 30", way=way), 0.3,
                                   delta=0.05)


if __name__ == "__main__":
    inside.main()
