# SPDX-License-Identifier: MIT
"""The driver API as programs use it. Any driver must pass, NVIDIA's too."""

import ctypes
import os
import random
import struct
import sys
import threading
import unittest
from ctypes import addressof, byref, c_uint32, c_uint64, create_string_buffer

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../../lib"))

import ktap  # noqa: E402
import libcuda  # noqa: E402
from libcuda import ADVANCE, MIB, Failure, Kernel  # noqa: E402

SEED = int(os.environ.get("VGPU_TEST_SEED", "1").partition("+")[0])
HOST, DEVICE = 1, 2
CAN_MAP_HOST_MEMORY = 19


def volume(source, target, size):
    """Each side is (type, address, origin, pitch, height)."""
    return b"".join(
        struct.pack("4QI4x6Q", *origin, 0, kind, address * (kind == HOST),
                    address * (kind != HOST), 0, 0, pitch, height)
        for kind, address, origin, pitch, height in (source, target)
    ) + struct.pack("3Q", *size)


def kernel_node(kernel):
    return struct.pack("Q7I4x4Q", kernel.function, kernel.blocks, 1, 1, 1024,
                       1, 1, 0, addressof(kernel.arguments), 0, 0, 0)


class Case(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.cuda = libcuda.Library().start()

    def fails(self, code, name, *args):
        with self.assertRaises(Failure) as caught:
            getattr(self.cuda, name)(*args)
        self.assertEqual(caught.exception.code, code)

    def alloc(self, size):
        address = self.cuda.get("cuMemAlloc_v2", size)
        self.addCleanup(self.cuda.cuMemFree_v2, address)
        return address

    def pinned(self, size):
        address = self.cuda.get("cuMemHostAlloc", size, 2)
        self.addCleanup(self.cuda.cuMemFreeHost, address)
        return (ctypes.c_char * size).from_address(address)

    def read(self, address, size):
        data = create_string_buffer(size)
        self.cuda.cuMemcpyDtoH_v2(data, address, size)
        return data.raw

    def need_shared_memory(self):
        if not self.cuda.get("cuDeviceGetAttribute", CAN_MAP_HOST_MEMORY, 0):
            self.skipTest("it is remote")


class Memory(Case):
    def test_copies_of_any_size_arrive(self):
        dice, cuda = random.Random(SEED), self.cuda
        for size in (1, 4097, MIB + 1, 9 * MIB + 3, 70 * MIB):
            data = (dice.randbytes(65521) * (size // 65521 + 1))[:size]
            one, other, host = (self.alloc(size), self.alloc(size + 5),
                                self.pinned(size))
            cuda.cuMemcpyHtoD_v2(one, data, size)
            cuda.cuMemcpyDtoD_v2(other + 5, one, size)
            cuda.cuMemcpyAsync(host, other + 5, size, 0)
            cuda.cuMemsetD8_v2(one, 0, size)
            cuda.cuMemcpyHtoDAsync_v2(one, host, size, 0)
            self.assertTrue(self.read(one, size) == data == host.raw, size)

    def test_boxes_match_a_model(self):
        dice, size = random.Random(SEED), 64 * 16 * 8
        device, model = self.alloc(size), bytearray(size)
        self.cuda.cuMemsetD32_v2(device, 0, size // 4)
        hosts = create_string_buffer(size), self.pinned(size)
        for _ in range(100):
            box = [dice.randint(1, most) for most in (32, 8, 4)]
            here, there = ([dice.randint(0, most) for most in (32, 8, 4)]
                           for _ in range(2))
            host, writes = dice.choice(hosts), dice.random() < 0.5
            host.raw = dice.randbytes(size)
            expected = bytearray(host.raw)
            sides = [(HOST, addressof(host), here, 64, 16),
                     (DEVICE, device, there, 64, 16)]
            self.cuda.cuMemcpy3D_v2(volume(*sides[::1 if writes else -1], box))
            for z in range(box[2]):
                for y in range(box[1]):
                    a, b = (((at[2] + z) * 16 + at[1] + y) * 64 + at[0]
                            for at in (here, there))
                    if writes:
                        model[b:b + box[0]] = expected[a:a + box[0]]
                    else:
                        expected[a:a + box[0]] = model[b:b + box[0]]
            self.assertEqual(host.raw, expected)
        self.assertEqual(self.read(device, size), model)

    def test_fills(self):
        device = self.alloc(32)
        self.cuda.cuMemsetD32_v2(device, 0x64636261, 8)
        self.cuda.cuMemsetD16Async(device + 2, 0x2b2d, 2, 0)
        self.cuda.cuMemsetD2D8_v2(device + 9, 8, ord("."), 2, 3)
        self.assertEqual(self.read(device, 32), b"ab-+-+cd" + b"a..dabcd" * 3)

    def test_addresses_are_checked_and_described(self):
        device, size = self.alloc(4 * MIB), c_uint64()
        self.assertEqual((self.cuda.get("cuMemGetAddressRange_v2", byref(size),
                                        device + 77), size.value),
                         (device, 4 * MIB))
        self.assertEqual(self.cuda.get("cuPointerGetAttribute", 2, device),
                         DEVICE)
        self.fails(1, "cuMemcpyHtoD_v2", device + 4 * MIB - 1, b"ab", 2)
        self.fails(1, "cuMemsetD32_v2", device + 1, 0, 1)
        self.fails(1, "cuMemFree_v2", device + 512)
        self.fails(2, "cuMemAlloc_v2", byref(size), 1 << 50)

    def test_a_kernel_reaches_pinned_memory(self):
        self.need_shared_memory()
        kernel, host = Kernel(self.cuda), self.pinned(4096)
        host.raw = bytes(4096)
        kernel.state.value = self.cuda.get("cuMemHostGetDevicePointer_v2",
                                           host, 0)
        kernel.launch(1)
        self.cuda.cuCtxSynchronize()
        self.assertEqual(host.raw, struct.pack("I", libcuda.INCREMENT) * 1024)


class Launches(Case):
    def test_every_way_to_launch(self):
        cuda, kernel = self.cuda, Kernel(self.cuda, 2)
        shape = 2, 1, 1, 1024, 1, 1, 0
        kernel.launch(3)
        cuda.cuLaunchCooperativeKernel(kernel.function, *shape, 0,
                                       kernel.arguments)
        cuda.cuLaunchKernelEx(struct.pack("7I4x2QI4x", *shape, 0, 0, 0),
                              kernel.function, kernel.arguments, 0)
        packed = create_string_buffer(struct.pack("QI", kernel.state.value, 3))
        size = c_uint64(12)
        cuda.cuLaunchKernel(kernel.function, *shape, 0, 0, struct.pack(
            "5Q", 1, addressof(packed), 2, addressof(size), 0))
        cuda.cuLaunchKernel_ptsz(kernel.function, *shape, 0, kernel.arguments,
                                 0)
        kernel.taken = 15
        self.assertTrue(kernel.is_right())

    def test_a_bad_launch_fails_at_once_and_spoils_nothing(self):
        kernel = Kernel(self.cuda)
        for grid, block in (1, 2048), (0, 1024), (1, 2048):
            kernel.launch(2)
            self.fails(1, "cuLaunchKernel", kernel.function, grid, 1, 1, block,
                       1, 1, 0, 0, kernel.arguments, 0)
        self.assertTrue(kernel.is_right())

    def test_bad_modules_and_names(self):
        log, module = create_string_buffer(200), c_uint64()
        values = (c_uint64 * 2)(addressof(log), len(log))
        self.fails(218, "cuModuleLoadDataEx", byref(module),
                   b".version 6.0\n.target sm_50\nnonsense", 2,
                   struct.pack("2i", 5, 6), values)
        self.assertIn(b"ptxas", log.value)
        self.fails(301, "cuModuleLoad", byref(module), b"/no/such/file")
        self.fails(500, "cuModuleGetFunction", byref(module),
                   self.cuda.get("cuModuleLoadData", ADVANCE), b"other")

    def test_a_librarys_kernel_runs_in_any_context(self):
        cuda = self.cuda
        library = cuda.get("cuLibraryLoadData", ADVANCE, 0, 0, 0, 0, 0, 0)
        handle = cuda.get("cuLibraryGetKernel", library, b"advance")
        for is_new in False, True:
            context = is_new and cuda.get("cuCtxCreate_v2", 0, 0)
            kernel = Kernel(cuda)
            kernel.function = handle
            kernel.launch(5)
            kernel.function = cuda.get("cuKernelGetFunction", handle)
            kernel.launch(6)
            self.assertTrue(kernel.is_right())
        kernel.function, stream = handle, cuda.get("cuStreamCreate", 0)
        cuda.get("cuCtxPopCurrent_v2")
        kernel.launch(7, stream)
        cuda.cuCtxPushCurrent_v2(context)
        self.assertTrue(kernel.is_right())
        cuda.cuCtxDestroy_v2(context)
        cuda.cuLibraryUnload(library)

    def test_occupancy(self):
        block = c_uint32()
        self.cuda.get("cuOccupancyMaxPotentialBlockSize", byref(block),
                      Kernel(self.cuda).function, 0, 0, 512)
        self.assertEqual(block.value, 512)

    def test_events_order_streams_and_time_them(self):
        cuda, kernel, ms = self.cuda, Kernel(self.cuda), ctypes.c_float()
        cuda.cuCtxSynchronize()
        streams = [cuda.get("cuStreamCreate", 1) for _ in range(2)]
        events = [cuda.get("cuEventCreate", 0) for _ in range(21)]
        cuda.cuEventRecord(events[0], streams[0])
        for turn in range(20):
            cuda.cuStreamWaitEvent(streams[turn % 2], events[turn], 0)
            kernel.launch(500, streams[turn % 2])
            cuda.cuEventRecord(events[turn + 1], streams[turn % 2])
        cuda.cuCtxSynchronize()
        cuda.cuEventElapsedTime(byref(ms), events[0], events[-1])
        cuda.cuEventSynchronize(events[-1])
        cuda.cuStreamQuery(streams[1])
        self.assertGreater(ms.value, 0)
        self.assertTrue(kernel.is_right())

    def test_threads_work_at_once(self):
        def work():
            self.cuda.cuCtxSetCurrent(context)
            kernel = Kernel(self.cuda)
            for turn in range(200):
                kernel.launch(turn % 7 + 1, 2)
                if turn % 10 == 0:
                    self.cuda.cuStreamSynchronize(2)
                if turn % 50 == 0:
                    self.cuda.cuCtxSynchronize()
            results.append(kernel.is_right())

        context, results = self.cuda.get("cuCtxGetCurrent"), []
        threads = [threading.Thread(target=work) for _ in range(4)]
        for step in threading.Thread.start, threading.Thread.join:
            list(map(step, threads))
        self.assertEqual(results, [True] * 4)


class Graphs(Case):
    def test_a_capture_runs_only_when_launched(self):
        def record(stream):
            kernel.launch(7, stream)
            self.assertEqual(self.status(stream), 1)
            kernel.launch(4, stream)

        kernel = Kernel(self.cuda)
        graph = libcuda.captured(self.cuda, record)
        for _ in range(3):
            self.cuda.cuGraphLaunch(graph, 0)
        kernel.taken = 33
        self.assertTrue(kernel.is_right())
        self.cuda.cuGraphExecDestroy(graph)

    def status(self, stream):
        status = c_uint32()
        self.cuda.cuStreamIsCapturing(stream, byref(status))
        return status.value

    def test_a_graph_is_built_and_changed(self):
        def add(kind, after, *args):
            return cuda.get(f"cuGraphAdd{kind}", graph,
                            struct.pack(f"{len(after)}Q", *after) or 0,
                            len(after), *args)

        cuda, kernel, copy = self.cuda, Kernel(self.cuda), self.alloc(4096)
        graph, context = cuda.get("cuGraphCreate", 0), cuda.get(
            "cuCtxGetCurrent")
        kernel.steps.value = 2
        clear = add("MemsetNode", [], struct.pack(
            "2Q2I2Q", kernel.state.value, 0, 0, 4, 1024, 1), context)
        node = add("KernelNode_v2", [clear], kernel_node(kernel))
        empty = add("EmptyNode", [])
        cuda.cuGraphAddDependencies(graph, byref(c_uint64(node)),
                                    byref(c_uint64(empty)), 1)
        add("MemcpyNode", [empty], volume(
            *((DEVICE, at, (0, 0, 0), 4096, 1)
              for at in (kernel.state.value, copy)), (4096, 1, 1)), context)
        executable = cuda.get("cuGraphInstantiateWithFlags", graph, 0)
        kernel.steps.value = 9
        for kernel.taken in 2, 9:
            cuda.cuGraphLaunch(executable, 0)
            self.assertTrue(kernel.is_right())
            cuda.cuGraphExecKernelNodeSetParams_v2(executable, node,
                                                   kernel_node(kernel))
        cuda.cuGraphExecUpdate_v2(executable, graph, create_string_buffer(24))
        cuda.cuGraphDestroy(graph)
        cuda.cuGraphLaunch(executable, 0)
        kernel.state.value, kernel.taken = copy, 2
        self.assertTrue(kernel.is_right())

    def test_a_captured_copy_reads_pinned_memory_at_each_launch(self):
        self.need_shared_memory()
        host, device = self.pinned(4), self.alloc(4)
        graph = libcuda.captured(self.cuda, lambda stream: (
            self.cuda.cuMemcpyHtoDAsync_v2(device, host, 4, stream)))
        for host.raw in b"once", b"more":
            self.cuda.cuGraphLaunch(graph, 0)
            self.assertEqual(self.read(device, 4), host.raw)


if __name__ == "__main__":
    ktap.main()
