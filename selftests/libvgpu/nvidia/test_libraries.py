# SPDX-License-Identifier: MIT
"""Any of NVIDIA's libraries is held to its vGPU at the kernel interface."""

import ctypes
import os
import sys
import tempfile
import threading
import time
from pathlib import Path

import fake_cuda
import inside
import ktap
import libcuda
import nvidia_calls as rm
import processes
from daemon import NO_RESERVE
from fake_cuda import CONTEXT_BYTES
from libcuda import (HEAP_LIMIT, MIB, OUT_OF_MEMORY, STACK_LIMIT, Failure,
                     Library)
from nvidia_calls import Client, Refusal
from unseen import UNSEEN_MS, WARY_SECONDS, seconds_awake

QUOTA = 1024 * MIB
CARD_BYTES = 64 << 30
IN_SYSTEM_MEMORY = 1 << 25
FAKE_DECODE = 0xa06ffffe
FAKE_HAS_RUN = 0xa06ffffd


def ready():
    print("ready", flush=True)


def refused(check, status, function, *args):
    with check.assertRaises(Refusal) as refusal:
        function(*args)
    check.assertEqual(refusal.exception.status, status)


def meets_its_quota(check):
    client = Client()
    check.assertEqual(client.sizes(), (0, QUOTA))
    for way in rm.WAYS:
        whole = client.memory(QUOTA, way)
        check.assertEqual(client.sizes(), (QUOTA, QUOTA))
        refused(check, rm.NO_MEMORY, client.memory, 2 * MIB, way)
        client.free(whole)
    refused(check, rm.NO_MEMORY, client.memory, 2**64 - 1)
    client.memory(2 * QUOTA, "plain", attributes=IN_SYSTEM_MEMORY)
    client.memory(700 << 10)
    check.assertEqual(client.sizes()[0], 2 * MIB)


def exports_more_than_it_has_slots(check):
    client = Client()
    kept = client.export(first := client.memory(100 * MIB))
    client.free(first)
    for _ in range(17000):
        os.close(client.export(handle := client.memory(2 * MIB)))
        client.free(handle)
    check.assertEqual(client.sizes()[0], 100 * MIB)
    os.close(kept)
    check.assertEqual(client.sizes()[0], 0)


def closes_its_file(check):
    first, second = Client(), Client(handle=rm.FIRST_CLIENT + 1)
    first.memory(QUOTA)
    os.close(first.fd)
    second.memory(QUOTA)


def allocates_in_threads(check):
    def churn():
        for _ in range(300):
            client.free(client.memory(64 * MIB))
            cuda.cuMemFree_v2(cuda.get("cuMemAlloc_v2", 2 * MIB))

    cuda, client = Library().start(), Client(handle=rm.FIRST_CLIENT + 1)
    context = cuda.get("cuCtxGetCurrent")
    threads = [threading.Thread(
        target=lambda: (cuda.cuCtxSetCurrent(context), churn()))
        for _ in range(4)]
    threading.excepthook = lambda failure: (
        threading.__excepthook__(failure), os._exit(1))
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    check.assertEqual(cuda.memory()[0], CONTEXT_BYTES)


def takes_more_than_it_asks_for(check):
    cuda = Library().start()
    cuda.cuFakeTake(1, CONTEXT_BYTES)
    check.assertEqual(cuda.memory()[0], CONTEXT_BYTES)
    undo = libcuda.plain(cuda, 100 * MIB)
    cuda.cuFakeTake(2, 100 * MIB)
    check.assertEqual(cuda.memory()[0], CONTEXT_BYTES + 100 * MIB)
    cuda.cuFakeTake(3, 500 * MIB)
    check.assertEqual(cuda.memory()[0], CONTEXT_BYTES + 600 * MIB)
    with check.assertRaises(Failure) as failure:
        cuda.cuFakeTake(4, 200 * MIB)
    check.assertEqual(failure.exception.code, OUT_OF_MEMORY)
    cuda.cuFakeGiveBack(2)
    undo()
    cuda.cuFakeTake(4, 200 * MIB)
    check.assertEqual(cuda.memory()[0], CONTEXT_BYTES + 700 * MIB)
    cuda.cuDevicePrimaryCtxRelease_v2(0)
    check.assertEqual(Client().sizes()[0], 0)


def resizes_its_stacks(check):
    cuda = Library().start()
    cuda.cuCtxSetLimit(STACK_LIMIT, 256)
    ready()
    sys.stdin.readline()
    cuda.cuCtxSetLimit(STACK_LIMIT, 2048)
    check.assertEqual(cuda.memory()[0], 512 * MIB)
    with check.assertRaises(Failure):
        cuda.cuCtxSetLimit(STACK_LIMIT, 8192)
    check.assertEqual(cuda.memory()[0], 0)


def raises_its_heap(check):
    cuda = Library().start()
    kernel = libcuda.Kernel(cuda)
    cuda.cuCtxSetLimit(HEAP_LIMIT, QUOTA)
    with check.assertRaises(Failure) as failure:
        kernel.launch(1)
    check.assertEqual(failure.exception.code, OUT_OF_MEMORY)
    cuda.cuCtxSetLimit(HEAP_LIMIT, 100 * MIB)
    kernel.launch(1)


def manages_memory(check):
    cuda = Library().start()
    cuda.cuFakeTake(1, CONTEXT_BYTES + 400 * MIB)
    address = cuda.get("cuMemAllocManaged", 200 * MIB, 1)
    check.assertEqual(cuda.memory()[0], CONTEXT_BYTES + 600 * MIB)
    with check.assertRaises(Failure):
        cuda.get("cuMemAllocManaged", 200 * MIB, 1)
    cuda.cuMemFree_v2(address)
    check.assertEqual(cuda.memory()[0], CONTEXT_BYTES + 400 * MIB)


def loads_libcuda_by_its_path(check):
    cuda = ctypes.CDLL(f"{fake_cuda.FAKES}/libcuda.so.1")
    context = ctypes.c_void_p()
    check.assertEqual(cuda.cuInit(0), 0)
    cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    check.assertEqual(cuda.cuFakeTake(1, ctypes.c_uint64(QUOTA)), 0)
    check.assertEqual(cuda.cuFakeTake(2, ctypes.c_uint64(1)), OUT_OF_MEMORY)


def draws_and_then_computes(check):
    client = Client(handle=rm.FIRST_CLIENT + 1)
    client.memory(600 * MIB)
    cuda = Library().start()
    cuda.cuFakeTake(1, CONTEXT_BYTES)
    check.assertEqual(cuda.memory()[0], CONTEXT_BYTES + 600 * MIB)
    libcuda.Kernel(cuda).launch(100)
    cuda.cuCtxSynchronize()


def draws_in_a_child(check):
    Library().start()
    if not (pid := os.fork()):
        client = Client()
        client.start(rm.GRAPHICS)
        client.memory(QUOTA - CONTEXT_BYTES)
        refused(check, rm.NO_MEMORY, client.memory, 2 * MIB)
        os._exit(0)
    check.assertEqual(os.waitpid(pid, 0)[1], 0)


def tries_another_card(check):
    client = Client(card=1)
    check.assertEqual(client.sizes()[1], CARD_BYTES)
    refused(check, rm.FORBIDDEN, client.memory, 2 * MIB)
    refused(check, rm.FORBIDDEN, client.start, rm.GRAPHICS)
    refused(check, rm.FORBIDDEN, client.start, rm.DECODER)


def draws_at_the_gate(check):
    client = Client(card=1)
    refused(check, rm.FORBIDDEN, client.start, rm.GRAPHICS)
    refused(check, rm.FORBIDDEN, client.start, rm.COMPUTE)
    client.start(rm.DECODER)
    refused(check, rm.NO_MEMORY, client.memory, 2 * QUOTA)


def cannot_start(check):
    refused(check, rm.FORBIDDEN, Client().start, rm.GRAPHICS)
    refused(check, rm.FORBIDDEN, Client(handle=rm.FIRST_CLIENT + 1).start,
            rm.DECODER)


def draws_without_cuda(check):
    def has_no_cuda():
        with check.assertRaises(Failure) as failure:
            Library().start()
        check.assertEqual(failure.exception.code, 100)

    if os.environ["CUDA_FIRST"]:
        has_no_cuda()
    client = Client()
    client.start(rm.GRAPHICS)
    has_no_cuda()
    client.memory(QUOTA)
    refused(check, rm.NO_MEMORY, client.memory, 2 * MIB)


def is_not_counted(check):
    client = Client()
    client.memory(2 * QUOTA)
    check.assertEqual(client.sizes()[1], CARD_BYTES)


def only_asks(check):
    check.assertEqual(Client().sizes(), (0, QUOTA))
    ready()
    input()


def draws_when_told(check):
    client = Client()
    client.start(rm.GRAPHICS, in_group="LONE" not in os.environ)
    client.start(rm.DECODER)
    ready()
    for _ in sys.stdin:
        client.run(3600)
        ready()


def has_drawn_when_told(check):
    client = Client()
    client.start(rm.GRAPHICS)
    ready()
    for _ in sys.stdin:
        client.control(rm.CHANNEL, FAKE_HAS_RUN,
                       rm.pack(8, (0, "Q", UNSEEN_MS * 10**6)))
        ready()


def draws_once(check):
    client = Client()
    client.start(rm.GRAPHICS)
    client.run(0)
    ready()
    input()


def decodes_when_told(check):
    client = Client()
    client.start(rm.DECODER)
    ready()
    for _ in sys.stdin:
        client.control(rm.VIDEO_CHANNEL, FAKE_DECODE,
                       rm.pack(8, (0, "Q", 3600 * 10**9)))
        ready()


def has_a_context(check):
    Library().start()
    ready()
    input()


class Memory(inside.OnFakeKernel):
    def test_each_way_to_memory_meets_the_quota(self):
        self.inside("a", meets_its_quota)

    def test_a_closed_file_gives_its_memory_back(self):
        self.inside("a", closes_its_file)

    def test_slots_are_used_again_once_they_are_free(self):
        self.inside("a", exports_more_than_it_has_slots)

    def test_threads_share_the_channel(self):
        self.inside("a", allocates_in_threads)

    def test_cuda_pays_once_for_all_that_the_driver_takes(self):
        self.inside("a", takes_more_than_it_asks_for)

    def test_a_context_pays_for_the_stacks_that_it_has(self):
        process = self.start("a", resizes_its_stacks,
                             CUDA_FAKE_CONTEXT_TAKES=str(CONTEXT_BYTES))
        self.assertEqual(process.stdout.readline(), "ready\n")
        self.assertEqual(self.used("a"), 64 * MIB)
        self.end(process, "\n")

    def test_a_heap_past_the_quota_is_out_of_memory(self):
        self.inside("a", raises_its_heap,
                    CUDA_FAKE_CONTEXT_TAKES=str(CONTEXT_BYTES))

    def test_managed_memory_comes_on_top(self):
        self.inside("a", manages_memory)

    def test_libcuda_by_its_path_has_the_quota(self):
        self.inside("a", loads_libcuda_by_its_path)

    def test_cuda_starts_after_another_library(self):
        self.inside("a", draws_and_then_computes)

    @inside.threads_after_fork
    def test_a_forked_child_starts_afresh(self):
        self.inside("a", draws_in_a_child)

    def test_another_card_is_refused(self):
        self.assertEqual(self.inside("a", tries_another_card).count(
            f"no vGPU; have it choose {fake_cuda.card_uuid(0)}"), 1)

    def test_an_unknown_driver_is_left_alone(self):
        self.inside("a", is_not_counted, CUDA_FAKE_RM="565.77")

    def test_asking_takes_no_channel(self):
        process = self.start("a", only_asks)
        self.assertEqual(process.stdout.readline(), "ready\n")
        self.assertEqual(self.host.query("show", "a")["channels"], 0)
        self.end(process, "\n")


class Worker(inside.OnFakeKernel):
    options = ("--forward-cuda",)
    takes = CONTEXT_BYTES + 200 * MIB

    @classmethod
    def daemon(cls):
        host = super().daemon()
        host.env["CUDA_FAKE_CONTEXT_TAKES"] = str(cls.takes)
        host.configure("sandbox = off\n" + NO_RESERVE)  # for the fake's log
        host.env["FAKE_RM_LOG"] = f"{host.home}/orders"
        return host

    def test_it_pays_for_what_its_driver_takes(self):
        process = self.start("a", has_a_context)
        self.assertIn("not sandboxed", process.stdout.readline())
        self.assertEqual(process.stdout.readline(), "ready\n")
        self.assertEqual(self.used("a"), self.takes)
        self.end(process, "\n")

    def test_its_kernels_cannot_reach_its_own_memory(self):
        self.end(self.start("a", has_a_context), "\n")
        self.assertIn("uvm flags 1\n", (self.host.home / "orders").read_text())


class Work(inside.OnFakeKernel):
    def job(self, body=draws_when_told, **env):
        log = Path(self.enterContext(tempfile.NamedTemporaryFile()).name)
        process = self.start("a", body, FAKE_RM_LOG=str(log), **env)
        self.assertEqual(process.stdout.readline(), "ready\n")
        return process, lambda: log.read_text().splitlines()

    def is_resting(self, process):
        """A steerer that is awake reports many times in that while."""
        before = processes.thread_seconds([process.pid], "vgpu-steer")
        time.sleep(0.15)
        return before == processes.thread_seconds([process.pid], "vgpu-steer")

    def draw(self, process):
        print(file=process.stdin, flush=True)
        self.assertEqual(process.stdout.readline(), "ready\n")

    def test_graphics_is_counted_and_capped_after_a_rest(self):
        self.host.ok("set", "a", "--cap", "20")
        self.addCleanup(self.host.ok, "set", "a", "--cap", "100")
        for env in {}, {"LONE": "1"}:
            process, orders = self.job(**env)
            ktap.wait_for(lambda: self.is_resting(process), "a rest")
            busy = self.host.query("show", "a")["busy_ns"]
            self.draw(process)
            ktap.wait_for(lambda: orders().count("stopped 1") > 10, "pauses")
            self.assertIn("video stopped 1", orders())
            self.assertGreater(self.host.query("show", "a")["busy_ns"], busy)
            process.kill()

    def test_work_between_two_looks_keeps_it_awake(self):
        process, _ = self.job(has_drawn_when_told)
        self.assertGreater(seconds_awake(
            [process.pid], lambda: self.draw(process)), WARY_SECONDS)

    def test_it_leaves_the_card_so_that_new_work_shows_in_the_trace(self):
        process, orders = self.job(draws_once)
        ktap.wait_for(lambda: orders()[-2:] == ["stopped 1", "stopped 0"] and
                      self.is_resting(process), "a rest off the card")

    def test_a_program_that_only_decodes_is_counted_and_capped(self):
        def grown(field):
            return self.host.query("show", "a")[field] - before[field]

        process, orders = self.job(decodes_when_told)
        before = self.host.query("show", "a")
        self.draw(process)
        ktap.wait_for(lambda: grown("busy_ns") > 10**9, "busy time")
        self.assertNotIn("video stopped 1", orders())
        self.host.ok("set", "a", "--cap", "20")
        self.addCleanup(self.host.ok, "set", "a", "--cap", "100")
        ktap.wait_for(lambda: orders().count("video stopped 0") > 3, "pauses")
        self.assertGreater(grown("throttled_ns"), 0)

    def test_a_suspension_stops_graphics(self):
        process, orders = self.job()
        self.draw(process)
        self.host.ok("suspend", "a")
        self.addCleanup(self.host.ok, "resume", "a")
        ktap.wait_for(lambda: [line for line in orders() if "stop" in line][
            -2:] == ["stopped 1", "video stopped 1"], "a stop")

    def test_the_gate_takes_no_work_that_it_cannot_see(self):
        self.assertIn("need a time profile on a steered card",
                      self.inside("b", draws_at_the_gate))

    def test_work_that_cannot_be_steered_is_refused(self):
        self.assertIn("cannot steer", self.inside("a", cannot_start,
                                                  CUDA_FAKE_NO_TRACE="1"))

    def test_hiding_the_card_from_cuda_leaves_it_to_graphics(self):
        for order in "", "1":
            self.inside("a", draws_without_cuda, CUDA_VISIBLE_DEVICES="",
                        CUDA_FIRST=order)


if __name__ == "__main__":
    inside.main()
