# SPDX-License-Identifier: MIT
"""Forwarded CUDA, through real workers, on the fake driver."""

import ctypes
import os
import random
import subprocess
import sys
from pathlib import Path

import exported
import fake_cuda
import inside
import libcuda
import processes
from daemon import SEED
from libcuda import MIB, Failure, Kernel, Library

DRIVER_API = [sys.executable, Path(__file__).with_name("cases_driver_api.py")]
CONTEXT = fake_cuda.CONTEXT_BYTES


def fails(check, code, call, *args):
    with check.assertRaises(Failure) as caught:
        call(*args)
    check.assertEqual(caught.exception.code, code)


def devices(check):
    cuda, name = Library(), ctypes.create_string_buffer(64)
    fails(check, 3, cuda.get, "cuDeviceGetCount")
    check.assertEqual(cuda.get("cuDriverGetVersion"), 12080)
    cuda.cuInit(0)
    cuda.cuDeviceGetName(name, 64, 1)
    check.assertEqual((cuda.get("cuDeviceGetCount"), name.value),
                      (2, b"Fake card"))
    # The fake's attributes are their numbers plus 1. 83 is managed memory.
    check.assertEqual([cuda.get("cuDeviceGetAttribute", which, 0)
                       for which in (16, 83)], [17, 0])
    check.assertEqual(cuda.get("cuDeviceTotalMem_v2", 0), 1024 * MIB)
    fails(check, 101, cuda.get, "cuDeviceGet", 2)
    fails(check, 201, cuda.get, "cuMemAlloc_v2", 1)
    print("enumerated", flush=True)
    input()
    kernels = []
    for device in range(2):
        kernels.append(Kernel(cuda.start(device)))
        kernels[-1].launch(3 + device)
    cuda.cuMemFree_v2(kernels[1].state.value)
    kernels[1] = Kernel(cuda)
    fails(check, 801, cuda.cuMemcpy, name, kernels[0].state.value, 4)
    kernels[1].launch(4)
    for device, kernel in enumerate(kernels):
        cuda.start(device)
        check.assertTrue(kernel.is_right())


def quota(check):
    cuda, dice, held = Library().start(), random.Random(SEED), []
    check.assertEqual(cuda.memory(), (CONTEXT, 1024 * MIB))
    for _ in range(300):
        if held and dice.random() < 0.45:
            held.pop(dice.randrange(len(held)))()
            continue
        size = dice.choice((1, MIB // 2, 3 * MIB, 200 * MIB))
        used, total = cuda.memory()
        try:
            held.append(libcuda.plain(cuda, size))
        except Failure as failure:
            check.assertEqual(failure.code, 2)
            check.assertGreater(used + size + 2 * MIB, total)
    for undo in held:
        undo()
    check.assertEqual(cuda.memory()[0], CONTEXT)


def code_and_stacks(check):
    cuda = Library().start()
    large = libcuda.ADVANCE + b".global .b8 ballast[%d];" % (500 * MIB)
    module = cuda.get("cuModuleLoadData", large)
    check.assertEqual(cuda.memory()[0], CONTEXT + 500 * MIB)
    fails(check, 2, cuda.get, "cuModuleLoadData", large)
    kernel = Kernel(cuda)
    kernel.function = cuda.get("cuModuleGetFunction", module, b"advance")
    graph = libcuda.captured(cuda, lambda stream: kernel.launch(1, stream))
    cuda.cuModuleUnload(module)
    check.assertGreater(cuda.memory()[0], CONTEXT + 500 * MIB)
    cuda.cuGraphExecDestroy(graph)
    check.assertLess(cuda.memory()[0], CONTEXT + 5 * MIB)
    for limit, size in (0, 65536), (2, 1024 * MIB):
        fails(check, 2, cuda.cuCtxSetLimit, limit, size)


def zeroes(check):
    cuda, seen = Library().start(), ctypes.create_string_buffer(5000)
    cuda.cuMemcpyDtoH_v2(seen, cuda.get("cuMemAlloc_v2", 5000), 5000)
    check.assertEqual(seen.raw, bytes(5000))


def lacking(check):
    cuda, text = Library().start(), ctypes.c_char_p()
    address, status = ctypes.c_void_p(), ctypes.c_int()
    for _ in range(2):
        fails(check, 801, cuda.get, "cuMemAllocManaged", 1, 1)
        fails(check, 801, cuda.get, "cuGetExportTable", bytes(16))
    for name, version, flags, symbol in (
            (b"cuMemAlloc", 12000, 0, "cuMemAlloc_v2"),
            (b"cuCtxSynchronize", 12080, 0, "cuCtxSynchronize"),
            (b"cuCtxSynchronize", 13000, 2, "cuCtxSynchronize_v2"),
            (b"cuLaunchKernel", 12000, 2, "cuLaunchKernel_ptsz"),
            (b"cuArrayDestroy", 12000, 0, "cuArrayDestroy"),
            (b"cuNoSuchCall", 12000, 0, None)):
        cuda.cuGetProcAddress_v2(name, ctypes.byref(address), version, flags,
                                 ctypes.byref(status))
        check.assertEqual(
            (address.value, status.value),
            (ctypes.cast(getattr(cuda.library, symbol), ctypes.c_void_p).value,
             0) if symbol else (None, 1))
    cuda.cuGetErrorName(801, ctypes.byref(text))
    check.assertEqual(text.value, b"CUDA_ERROR_NOT_SUPPORTED")


def stale_handles(check):
    cuda = Library().start()
    context = cuda.get("cuCtxCreate_v2", 0, 0)
    kernel, stream = Kernel(cuda), cuda.get("cuStreamCreate", 0)
    cuda.cuCtxDestroy_v2(context)
    check.assertEqual(cuda.memory()[0], CONTEXT)
    event = cuda.get("cuEventCreate", 0)
    fails(check, 400, kernel.launch, 1)
    fails(check, 400, cuda.cuStreamSynchronize, stream)
    fails(check, 400, cuda.cuEventQuery, event + (1 << 28))
    fails(check, 400, cuda.cuModuleUnload, event)
    fails(check, 201, cuda.cuCtxSetCurrent, context)
    if not os.fork():
        os._exit(cuda.library.cuCtxSynchronize())
    check.assertEqual(os.wait()[1], 3 << 8)
    cuda.cuCtxSynchronize()


def recovers(check):
    cuda = Library().start()
    kernel = Kernel(cuda)
    kernel.state.value, address = 0, cuda.get("cuMemAlloc_v2", 100 * MIB)
    kernel.launch(1)
    fails(check, 700, cuda.cuCtxSynchronize)
    fails(check, 700, cuda.cuMemFree_v2, address)
    check.assertGreater(cuda.memory()[0], CONTEXT + 100 * MIB)
    cuda.cuDevicePrimaryCtxReset_v2(0)
    fails(check, 709, cuda.cuCtxSynchronize)
    kernel = Kernel(cuda.start())
    kernel.launch(4)
    check.assertTrue(kernel.is_right())


def loses_its_worker(check):
    cuda = Library().start()
    kernel = Kernel(cuda)
    kernel.launch(60_000_000)
    print("waiting", flush=True)
    fails(check, 46, kernel.is_right)
    cuda.cuDevicePrimaryCtxRelease_v2(0)
    check.assertTrue(Kernel(cuda.start()).is_right())


def waits_only_for_its_own(check):
    cuda = Library().start()
    slow, quick = Kernel(cuda), Kernel(cuda)
    streams = [cuda.get("cuStreamCreate", 1) for _ in range(2)]
    slow.launch(60_000_000, streams[0])
    quick.launch(1, streams[1])
    cuda.cuStreamSynchronize(streams[1])
    fails(check, 600, cuda.cuStreamQuery, streams[0])


class Forward(inside.OnFakeCards):
    options = ("--forward-cuda",)

    @classmethod
    def daemon(cls):
        return fake_cuda.forwarding(exported.LISTEN)

    def check_driver_api(self, *run):
        result = subprocess.run(
            [f"{self.host.bin}/vgpuctl", "run", *run, "--", *DRIVER_API],
            env={**self.host.env, **inside.SANITIZER}, text=True,
            capture_output=True, timeout=200)
        self.assertEqual((result.returncode, result.stderr), (0, ""),
                         result.stdout)
        return result.stdout.count("SKIP")

    def test_the_driver_api_works(self):
        self.assertEqual(self.check_driver_api("a", *self.options), 0)

    def test_it_works_on_a_remote_vgpu_but_for_mapped_memory(self):
        file = self.host.home / "credential"
        file.write_text(self.host.ok("export", "a"))
        self.assertEqual(self.check_driver_api("--remote", file), 2)

    def test_devices_are_listed_without_a_worker(self):
        process = self.start("a,b", devices)
        self.assertEqual(process.stdout.readline(), "enumerated\n")
        self.assertEqual(self.host.query("show", "a")["channels"], 0)
        self.end(process, "\n")

    def test_the_quota_holds_and_does_not_drift(self):
        self.inside("a", quota)

    def test_code_and_stacks_count(self):
        self.inside("a", code_and_stacks)

    def test_new_memory_is_zeroed(self):
        self.inside("a", zeroes)

    def test_a_call_that_is_lacking_is_named_once(self):
        lines = self.inside("a", lacking).splitlines()
        self.assertEqual(len(lines), 2, lines)
        self.assertIn("cuMemAllocManaged is not supported", lines[0])
        self.assertRegex(lines[1], "runtime library.*vgpuctl run")

    def test_stale_handles_are_refused(self):
        self.inside("a", stale_handles)

    def test_a_reset_mends_a_fault(self):
        self.inside("a", recovers)

    def test_a_stream_does_not_wait_for_another(self):
        self.inside("a", waits_only_for_its_own)

    def test_a_killed_worker_is_an_error_and_can_be_replaced(self):
        process = self.start("a", loses_its_worker)
        self.assertEqual(process.stdout.readline(), "waiting\n")
        for pid in processes.descendants(self.host.process.pid):
            if "--cache-dir" in processes.command_line(pid):
                os.kill(pid, 9)
        self.assertIn("the device is lost", self.end(process))


if __name__ == "__main__":
    inside.main()
