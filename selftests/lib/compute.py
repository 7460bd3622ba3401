# SPDX-License-Identifier: MIT
"""Just enough of OpenCL and of CUDA, behind one face, to run a kernel text."""

import abc
import ctypes
import glob
import os
from ctypes import byref, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any, NamedTuple, Optional, Sequence, Union

import libcuda
from libcuda import Failure

DO_NOT_FIT, TIMED_OUT = -20100, -20101
PIPE_HEADER_BYTES = 4608


class Memory(NamedTuple):
    handle: int
    size: int


Argument = Union[Memory, int]


class Stage(ctypes.Structure):
    _fields_ = [("kernel", c_void_p), ("args", c_void_p), ("pipe", c_uint64),
                *((name, c_uint32) for name in (
                    "slots", "slot_bytes", "threads", "shared_bytes",
                    "units")),
                ("notes", c_uint32 * 3)]


def values(args: Sequence[Argument]) -> list[Any]:
    return [c_uint64(arg.handle) if isinstance(arg, Memory) else c_int(arg)
            for arg in args]


class Device(abc.ABC):
    units: int

    @abc.abstractmethod
    def build(self, source: str, options: Sequence[str]) -> int: ...

    @abc.abstractmethod
    def bind(self, program: int, name: str, *args: Argument) -> Any:
        """A kernel with its arguments."""

    @abc.abstractmethod
    def queue(self) -> int: ...

    @abc.abstractmethod
    def memory(self, size: int) -> Memory: ...

    @abc.abstractmethod
    def write(self, queue: int, memory: Memory, data: bytes) -> None: ...

    @abc.abstractmethod
    def read(self, queue: int, memory: Memory) -> bytes: ...

    @abc.abstractmethod
    def launch(self, queue: int, bound: Any, groups: int,
               threads: int) -> None: ...

    @abc.abstractmethod
    def finish(self, queue: int) -> None: ...

    @abc.abstractmethod
    def stage(self, bound: Any) -> Stage: ...

    @abc.abstractmethod
    def runner(self) -> Any:
        """The extension's function."""

    def pipe(self, slots: int, slot_bytes: int) -> Memory:
        return self.memory(PIPE_HEADER_BYTES + slots * slot_bytes)

    def stages(self, kernels: Sequence[Any], pipes: Sequence[Memory],
               threads: int, slot_bytes: int) -> Any:
        stages = (Stage * len(kernels))(*map(self.stage, kernels))
        for stage in stages:
            stage.threads = threads
        for stage, pipe in zip(stages, pipes):
            stage.pipe, stage.slot_bytes = pipe.handle, slot_bytes
            stage.slots = (pipe.size - PIPE_HEADER_BYTES) // slot_bytes
        return stages

    def run(self, queue: int, stages: Any, timeout_ms: int = 0) -> None:
        if code := self.runner()(c_void_p(queue), stages, len(stages),
                                 timeout_ms):
            raise Failure("a run of stages", code)


class OpenCL(Device):
    def __init__(self, place: str = "0:0") -> None:
        self.cl = libcuda.Library("libOpenCL.so.1")
        found = (c_uint64 * 64)()
        platform, device = map(int, place.split(":"))
        self.cl.clGetPlatformIDs(64, found, 0)
        self.platform = found[platform]
        self.cl.clGetDeviceIDs(self.platform, 0xffffffff, 64, found, 0)
        self.device, units = found[device], c_uint32()
        self.cl.clGetDeviceInfo(self.device, 0x1002, 4, byref(units), 0)
        self.units = units.value
        self.context = self.make("clCreateContext", 0, 1,
                                 byref(c_uint64(self.device)), 0, 0)

    def make(self, name: str, *args: Any) -> int:
        function, code = getattr(self.cl.library, name), c_int()
        function.restype = c_void_p
        made = function(*(c_uint64(arg) if isinstance(arg, int) else arg
                          for arg in args), byref(code))
        if not made:
            raise Failure(name, code.value)
        return int(made)

    def build(self, source: str, options: Sequence[str]) -> int:
        program = self.make("clCreateProgramWithSource", self.context, 1,
                            byref(ctypes.c_char_p(source.encode())), 0)
        try:
            self.cl.clBuildProgram(program, 0, 0, " ".join(options).encode(),
                                   0, 0)
        except Failure as failure:
            log = ctypes.create_string_buffer(1 << 20)
            self.cl.clGetProgramBuildInfo(program, self.device, 0x1183,
                                          len(log), log, 0)
            raise RuntimeError(log.value.decode()) from failure
        return program

    def bind(self, program: int, name: str, *args: Argument) -> Any:
        kernel = self.make("clCreateKernel", program, name.encode())
        for index, value in enumerate(values(args)):
            self.cl.clSetKernelArg(kernel, index, ctypes.sizeof(value),
                                   byref(value))
        return kernel

    def queue(self) -> int:
        return self.make("clCreateCommandQueue", self.context, self.device, 0)

    def memory(self, size: int) -> Memory:
        return Memory(self.make("clCreateBuffer", self.context, 1, size, 0),
                      size)

    def write(self, queue: int, memory: Memory, data: bytes) -> None:
        self.cl.clEnqueueWriteBuffer(queue, memory.handle, 1, 0, len(data),
                                     data, 0, 0, 0)
        self.finish(queue)

    def read(self, queue: int, memory: Memory) -> bytes:
        data = ctypes.create_string_buffer(memory.size)
        self.cl.clEnqueueReadBuffer(queue, memory.handle, 1, 0, memory.size,
                                    data, 0, 0, 0)
        return data.raw

    def launch(self, queue: int, bound: Any, groups: int,
               threads: int) -> None:
        self.cl.clEnqueueNDRangeKernel(
            queue, bound, 1, 0, byref(c_size_t(groups * threads)),
            byref(c_size_t(threads)), 0, 0, 0)

    def finish(self, queue: int) -> None:
        self.cl.clFinish(queue)

    def stage(self, bound: Any) -> Stage:
        return Stage(bound)

    def runner(self) -> Any:
        find = self.cl.library.clGetExtensionFunctionAddressForPlatform
        find.restype = c_void_p
        return ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p, c_uint32, c_uint32)(
            find(c_void_p(self.platform), b"clRunStagesVGPU"))


def find_nvrtc() -> Optional[str]:
    home = os.environ.get("CUDA_HOME", "/usr/local/cuda")
    return next(iter(glob.glob(f"{home}*/lib64/libnvrtc.so")), None)


def compile_cuda(source: str, options: Sequence[str]) -> bytes:
    nvrtc = libcuda.Library(find_nvrtc() or "libnvrtc.so")
    program = nvrtc.get("nvrtcCreateProgram", source.encode(), 0, 0, 0, 0)
    words = (ctypes.c_char_p * len(options))(*map(str.encode, options))
    text = ctypes.create_string_buffer(1 << 22)
    try:
        nvrtc.nvrtcCompileProgram(program, len(words), words)
    except Failure as failure:
        nvrtc.nvrtcGetProgramLog(program, text)
        raise RuntimeError(text.value.decode()) from failure
    nvrtc.nvrtcGetPTX(program, text)
    return text.value


class Cuda(Device):
    def __init__(self) -> None:
        self.cuda = libcuda.Library().start()
        self.units = self.cuda.get("cuDeviceGetAttribute", 16, 0)

    def build(self, source: str, options: Sequence[str]) -> int:
        return self.cuda.get("cuModuleLoadData", compile_cuda(source, options))

    def bind(self, program: int, name: str, *args: Argument) -> Any:
        kept = values(args)
        return (self.cuda.get("cuModuleGetFunction", program, name.encode()),
                (c_void_p * len(kept))(*map(ctypes.addressof, kept)), kept)

    def queue(self) -> int:
        return self.cuda.get("cuStreamCreate", 1)

    def memory(self, size: int) -> Memory:
        return Memory(self.cuda.get("cuMemAlloc_v2", size), size)

    def write(self, queue: int, memory: Memory, data: bytes) -> None:
        self.cuda.cuMemcpyHtoDAsync_v2(memory.handle, data, len(data), queue)
        self.finish(queue)

    def read(self, queue: int, memory: Memory) -> bytes:
        data = ctypes.create_string_buffer(memory.size)
        self.cuda.cuMemcpyDtoHAsync_v2(data, memory.handle, memory.size, queue)
        self.finish(queue)
        return data.raw

    def launch(self, queue: int, bound: Any, groups: int,
               threads: int) -> None:
        # Through Library, Python would take longer than a short kernel does.
        if code := self.cuda.library.cuLaunchKernel(
                c_void_p(bound[0]), groups, 1, 1, threads, 1, 1, 0,
                c_void_p(queue), bound[1], None):
            raise Failure("cuLaunchKernel", code)

    def finish(self, queue: int) -> None:
        self.cuda.cuStreamSynchronize(queue)

    def stage(self, bound: Any) -> Stage:
        return Stage(bound[0], ctypes.addressof(bound[1]))

    def runner(self) -> Any:
        return self.cuda.library.cuRunStagesVGPU
