# SPDX-License-Identifier: MIT
"""NVIDIA's Python bindings of the driver API and NVRTC."""

from pathlib import Path
from typing import Any

import numpy
from cuda.bindings import driver, nvrtc  # type: ignore[import]

COUNT = 1 << 20


def get(result: tuple[Any, ...]) -> Any:
    assert not int(result[0]), result[0]
    return result[-1]


def compile_kernels() -> bytes:
    source = Path(__file__).with_name("kernels.cu").read_bytes()
    program = get(nvrtc.nvrtcCreateProgram(source, b"kernels.cu", 0, [], []))
    get(nvrtc.nvrtcCompileProgram(program, 0, []))
    ptx = b" " * int(get(nvrtc.nvrtcGetPTXSize(program)))
    get(nvrtc.nvrtcGetPTX(program, ptx))
    return ptx


def main() -> None:
    get(driver.cuInit(0))
    get(driver.cuCtxSetCurrent(get(driver.cuDevicePrimaryCtxRetain(0))))
    print("ok", get(driver.cuDeviceGetName(99, 0)).partition(b"\0")[0])
    library = get(driver.cuLibraryLoadData(compile_kernels(), [], [], 0, [],
                                           [], 0))
    square = get(driver.cuLibraryGetKernel(library, b"square"))
    data = numpy.arange(COUNT, dtype=numpy.float32) % 11
    device = get(driver.cuMemAlloc(data.nbytes))
    values = numpy.array([int(device), COUNT], dtype=numpy.uint64)
    pointers = numpy.array([0, 8], dtype=numpy.uint64) + values.ctypes.data
    stream = get(driver.cuStreamCreate(0))

    get(driver.cuMemcpyHtoDAsync(device, data, data.nbytes, stream))
    get(driver.cuStreamBeginCapture(
        stream, driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL))
    get(driver.cuLaunchKernel(square, COUNT // 256, 1, 1, 256, 1, 1, 0, stream,
                              pointers.ctypes.data, 0))
    graph = get(driver.cuGraphInstantiate(
        get(driver.cuStreamEndCapture(stream)), 0))
    for _ in range(2):
        get(driver.cuGraphLaunch(graph, stream))
    get(driver.cuMemcpyDtoHAsync(data, device, data.nbytes, stream))
    get(driver.cuStreamSynchronize(stream))
    print("ok", data.sum(dtype=numpy.float64))


if __name__ == "__main__":
    main()
