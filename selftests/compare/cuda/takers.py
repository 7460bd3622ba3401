# SPDX-License-Identifier: MIT
"""The ways in which CUDA takes a card's memory, each a piece at a time."""

import contextlib
import ctypes
import os
from typing import Callable

import libcuda
from libcuda import HEAP_LIMIT, MIB, STACK_LIMIT, Failure, Library, Undo

PIECE = 32 * MIB
SMALL = 700 << 10
STACK, HEAP = 1024, 8 * MIB  # as a context starts
SMS, SM_THREADS = 16, 39
DESCRIPTOR = 1
Taker = Callable[[Library, int], Undo]

HEAD = ".version 6.0\n.target sm_50\n.address_size 64\n"
LARGE = HEAD + f"""
.visible .global .align 4 .b8 ballast[{PIECE}];
.visible .entry advance(.param .u64 state, .param .u32 at) {{
    st.global.u32 [ballast], 1;
    ret;
}}
"""
# The compiler cannot know which word is used, so it keeps them all.
LOCAL = HEAD + """
.visible .global .u32 result;
.visible .entry advance(.param .u64 state, .param .u32 at) {
    .local .align 4 .b8 words[%d];
    .reg .u32 x;
    .reg .u64 first, word;
    ld.param.u32 x, [at];
    mov.u64 first, words;
    mad.wide.u32 word, x, 4, first;
    st.local.u32 [words], 0;
    st.local.u32 [word], 7;
    ld.local.u32 x, [words];
    st.global.u32 [result], x;
    ret;
}
"""
MALLOC = HEAD + """
.extern .func (.param .b64 address) malloc(.param .b64 bytes);
.visible .global .u64 result;
.visible .entry advance(.param .u64 state, .param .u32 at) {
    .reg .u64 x;
    .param .b64 bytes;
    .param .b64 address;
    st.param.b64 [bytes], 1024;
    call.uni (address), malloc, (bytes);
    ld.param.b64 x, [address];
    st.global.u64 [result], x;
    ret;
}
"""

descriptors: list[int] = []


def run(cuda: Library, source: str) -> Undo:
    """Its kernel has the arguments of libcuda.ADVANCE."""
    with contextlib.ExitStack() as undo:
        module = cuda.get("cuModuleLoadData", source.encode())
        undo.callback(cuda.cuModuleUnload, module)
        state = ctypes.c_uint64(cuda.get("cuMemAlloc_v2", 4))
        undo.callback(cuda.cuMemFree_v2, state.value)
        at = ctypes.c_uint32(1)
        cuda.cuLaunchKernel(
            cuda.get("cuModuleGetFunction", module, b"advance"), 1, 1, 1, 1, 1,
            1, 0, 0, (ctypes.c_void_p * 2)(*map(ctypes.addressof,
                                                (state, at))), 0)
        cuda.cuStreamSynchronize(0)
        kept = undo.pop_all()
    return kept.close


def of_a_piece(allocate: Callable[[Library, int], Undo]) -> Taker:
    return lambda cuda, _: allocate(cuda, PIECE)


def small(cuda: Library, _: int) -> Undo:
    with contextlib.ExitStack() as undo:
        for _ in range(PIECE // MIB):
            undo.callback(libcuda.plain(cuda, SMALL))
        kept = undo.pop_all()
    return kept.close


def managed(cuda: Library, _: int) -> Undo:
    """It comes to the card only when the card uses it."""
    address = cuda.get("cuMemAllocManaged", PIECE, 1)
    cuda.cuMemsetD32_v2(address, 1, PIECE // 4)
    cuda.cuStreamSynchronize(0)
    return lambda: cuda.cuMemFree_v2(address)


def managed_pool(cuda: Library, _: int) -> Undo:
    return libcuda.from_pool(cuda, PIECE, libcuda.default_pool(
        cuda, libcuda.MANAGED, libcuda.NOWHERE), fill=True)


def graph(cuda: Library, count: int) -> Undo:
    """Graphs share their memory, so each needs more than the last."""
    return libcuda.in_graph(cuda, (count + 1) * PIECE)


def exported(cuda: Library, _: int) -> Undo:
    """Only its descriptor keeps it."""
    handle = cuda.get("cuMemCreate", PIECE,
                      libcuda.placement(32, handles=DESCRIPTOR), 0)
    descriptors.append(cuda.get("cuMemExportToShareableHandle", handle,
                                DESCRIPTOR, 0))
    cuda.cuMemRelease(handle)
    return lambda: os.close(descriptors.pop())


def stack_bytes(cuda: Library, count: int) -> int:
    """The driver keeps a stack for each thread that the card can hold."""
    threads = (cuda.get("cuDeviceGetAttribute", SMS, 0) *
               cuda.get("cuDeviceGetAttribute", SM_THREADS, 0))
    return STACK + (count + 1) * -(-PIECE // threads // 16) * 16


def stack(cuda: Library, count: int) -> Undo:
    cuda.cuCtxSetLimit(STACK_LIMIT, stack_bytes(cuda, count))
    return lambda: cuda.cuCtxSetLimit(STACK_LIMIT, STACK)


def local(cuda: Library, count: int) -> Undo:
    unload = run(cuda, LOCAL % stack_bytes(cuda, count))

    def undo() -> None:
        unload()
        cuda.cuCtxSetLimit(STACK_LIMIT, STACK)
    return undo


def heap(cuda: Library, count: int) -> Undo:
    """A heap that has been used cannot grow, so each has a new context."""
    def renew() -> None:
        cuda.cuDevicePrimaryCtxRelease_v2(0)
        cuda.start()

    renew()
    try:
        cuda.cuCtxSetLimit(HEAP_LIMIT, HEAP + 4 * PIECE * (count + 1))
        run(cuda, MALLOC)
    except Failure:
        renew()
        raise
    return lambda: None


TAKERS: dict[str, Taker] = {
    **{allocate.__name__: of_a_piece(allocate) for allocate in (
        libcuda.plain, libcuda.pitched, libcuda.array, libcuda.mipmapped,
        libcuda.virtual, libcuda.pooled, libcuda.own_pool)},
    **{taker.__name__: taker for taker in (
        small, managed, managed_pool, graph, exported, stack, local, heap)},
    "modules": lambda cuda, _: run(cuda, LARGE),
}
# These give up what they had before they take more, so they may stop short.
RESIZING = ("graph", "stack", "local", "heap")
