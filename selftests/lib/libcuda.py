# SPDX-License-Identifier: MIT
"""The CUDA driver API through ctypes, for real drivers and the fake one."""

import ctypes
import struct
from typing import Any, Callable, Union

MIB = 1 << 20
OUT_OF_MEMORY = 2
STACK_LIMIT, HEAP_LIMIT = 0, 2
PINNED, MANAGED = 1, 2
NOWHERE, DEVICE, HOST, HOST_NODE = range(4)
Argument = Union[int, bytes, Any]
Undo = Callable[[], object]

# Steps a generator from where it stopped, so the result proves the work.
MULTIPLIER, INCREMENT = 1664525, 1013904223
ADVANCE = b"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry advance(.param .u64 state, .param .u32 steps) {
    .reg .pred more;
    .reg .u32 x, left, item, block, width;
    .reg .u64 at;
    ld.param.u64 at, [state];
    ld.param.u32 left, [steps];
    mov.u32 item, %tid.x;
    mov.u32 block, %ctaid.x;
    mov.u32 width, %ntid.x;
    mad.lo.u32 item, block, width, item;
    mad.wide.u32 at, item, 4, at;
    ld.u32 x, [at];
again:
    .pragma "nounroll";
    mad.lo.u32 x, x, 1664525, 1013904223;
    sub.u32 left, left, 1;
    setp.ne.u32 more, left, 0;
    @more bra again;
    st.u32 [at], x;
    ret;
}
"""


class Failure(Exception):
    def __init__(self, name: str, code: int) -> None:
        super().__init__(f"{name} returned {code}")
        self.code = code


class Library:
    """`library.cuFoo(...)` passes each int as a word, and raises on errors."""

    def __init__(self, name: str = "libcuda.so.1") -> None:
        self.library = ctypes.CDLL(name)

    def __getattr__(self, name: str) -> Callable[..., None]:
        function = getattr(self.library, name)

        def call(*args: Argument) -> None:
            code = function(*(ctypes.c_uint64(arg) if isinstance(arg, int)
                              else arg for arg in args))
            if code:
                raise Failure(name, code)
        return call

    def get(self, name: str, *args: Argument) -> int:
        """For a call whose first argument is its result."""
        result = ctypes.c_uint64()
        getattr(self, name)(ctypes.byref(result), *args)
        return result.value

    def start(self, device: int = 0) -> "Library":
        self.cuInit(0)
        self.cuCtxSetCurrent(self.get("cuDevicePrimaryCtxRetain", device))
        return self

    def memory(self) -> tuple[int, int]:
        """What is used, and the total."""
        total = ctypes.c_uint64()
        free = self.get("cuMemGetInfo_v2", ctypes.byref(total))
        return total.value - free, total.value


class Kernel:
    """`advance` over some blocks. The fake takes a microsecond a step."""

    def __init__(self, cuda: Library, blocks: int = 1) -> None:
        self.cuda, self.blocks, self.taken = cuda, blocks, 0
        module = cuda.get("cuModuleLoadData", ADVANCE)
        self.function = cuda.get("cuModuleGetFunction", module, b"advance")
        self.state = ctypes.c_uint64(cuda.get("cuMemAlloc_v2", 4096 * blocks))
        self.steps = ctypes.c_uint32()
        self.arguments = (ctypes.c_void_p * 2)(ctypes.addressof(self.state),
                                               ctypes.addressof(self.steps))
        cuda.cuMemsetD32_v2(self.state.value, 0, 1024 * blocks)

    def launch(self, steps: int, stream: int = 0) -> None:
        self.steps.value = steps
        self.taken += steps
        self.cuda.cuLaunchKernel(self.function, self.blocks, 1, 1, 1024, 1, 1,
                                 0, stream, self.arguments, 0)

    def expected(self) -> int:
        power = pow(MULTIPLIER, self.taken, (MULTIPLIER - 1) << 32)
        return (power - 1) // (MULTIPLIER - 1) * INCREMENT % (1 << 32)

    def is_right(self) -> bool:
        seen = ctypes.c_uint32()
        self.cuda.cuMemcpyDtoH_v2(ctypes.byref(seen), self.state.value, 4)
        return seen.value == self.expected()


def placement(size: int, kind: int = PINNED, location: int = DEVICE,
              handles: int = 0) -> bytes:
    """Properties of an allocation or a pool, on the first such location."""
    return struct.pack("4I", kind, handles, location, 0).ljust(size, b"\0")


def plain(cuda: Library, size: int) -> Undo:
    address = cuda.get("cuMemAlloc_v2", size)
    return lambda: cuda.cuMemFree_v2(address)


def managed(cuda: Library, size: int) -> Undo:
    address = cuda.get("cuMemAllocManaged", size, 1)
    return lambda: cuda.cuMemFree_v2(address)


def pitched(cuda: Library, size: int) -> Undo:
    address = cuda.get("cuMemAllocPitch_v2", ctypes.byref(ctypes.c_uint64()),
                       65500, size // 65536, 4)
    return lambda: cuda.cuMemFree_v2(address)


def array(cuda: Library, size: int) -> Undo:
    handle = cuda.get("cuArrayCreate_v2",
                      struct.pack("2Q2I", 16384, size // 262144, 0x20, 4))
    return lambda: cuda.cuArrayDestroy(handle)


def mipmapped(cuda: Library, size: int) -> Undo:
    shape = struct.pack("3Q4I", 16384, size // 262144, 0, 0x20, 4, 0, 0)
    handle = cuda.get("cuMipmappedArrayCreate", shape, 2)
    return lambda: cuda.cuMipmappedArrayDestroy(handle)


def virtual(cuda: Library, size: int) -> Undo:
    """Only its mapping keeps it."""
    handle = cuda.get("cuMemCreate", size, placement(32), 0)
    address = cuda.get("cuMemAddressReserve", size, 0, 0, 0)
    cuda.cuMemMap(address, size, 0, handle, 0)
    cuda.cuMemRelease(handle)

    def undo() -> None:
        cuda.cuMemUnmap(address, size)
        cuda.cuMemAddressFree(address, size)
    return undo


def pooled(cuda: Library, size: int) -> Undo:
    address = cuda.get("cuMemAllocAsync", size, 0)

    def undo() -> None:
        cuda.cuMemFreeAsync(address, 0)
        cuda.cuStreamSynchronize(0)
    return undo


def own_pool(cuda: Library, size: int) -> Undo:
    pool = cuda.get("cuMemPoolCreate", placement(88))
    address = cuda.get("cuMemAllocFromPoolAsync", size, pool, 0)

    def undo() -> None:
        cuda.cuMemFreeAsync(address, 0)
        cuda.cuStreamSynchronize(0)
        cuda.cuMemPoolDestroy(pool)
    return undo


def from_pool(cuda: Library, size: int, pool: int, fill: bool = False) -> Undo:
    address = cuda.get("cuMemAllocFromPoolAsync", size, pool, 0)
    if fill:
        cuda.cuMemsetD32_v2(address, 1, size // 4)
        cuda.cuStreamSynchronize(0)

    def undo() -> None:
        cuda.cuMemFreeAsync(address, 0)
        cuda.cuStreamSynchronize(0)
        cuda.cuMemPoolTrimTo(pool, 0)
    return undo


def default_pool(cuda: Library, kind: int, location: int,
                 call: str = "cuMemGetDefaultMemPool") -> int:
    """It needs CUDA 13."""
    return cuda.get(call, struct.pack("2I", location, 0), kind)


def captured(cuda: Library, record: Callable[[int], object]) -> int:
    """The executable graph of what record(stream) does."""
    stream, graph = cuda.get("cuStreamCreate", 1), ctypes.c_uint64()
    cuda.cuStreamBeginCapture_v2(stream, 0)
    try:
        record(stream)
    finally:
        cuda.cuStreamEndCapture(stream, ctypes.byref(graph))
        cuda.cuStreamDestroy_v2(stream)
    executable = cuda.get("cuGraphInstantiateWithFlags", graph.value, 0)
    cuda.cuGraphDestroy(graph.value)
    return executable


def in_graph(cuda: Library, size: int) -> Undo:
    graph = captured(cuda, lambda stream: cuda.cuMemFreeAsync(
        cuda.get("cuMemAllocAsync", size, stream), stream))

    def undo() -> None:
        cuda.cuStreamSynchronize(0)
        cuda.cuGraphExecDestroy(graph)
        cuda.cuDeviceGraphMemTrim(0)
    try:
        cuda.cuGraphLaunch(graph, 0)
    except Failure:
        undo()
        raise
    return undo


# Each takes at least `size`, a multiple of 2 MiB.
ALLOCATORS = (plain, managed, pitched, array, mipmapped, virtual, pooled,
              own_pool, in_graph)
