# SPDX-License-Identifier: MIT
"""Compiles kernels.cu with the NVRTC that PyTorch brings, and launches it."""

import ctypes
import functools
import glob
import os
import struct
import sys
from ctypes import byref, c_char_p, c_size_t, c_void_p
from pathlib import Path
from typing import Any, NamedTuple, Optional, Sequence, Union

import torch  # type: ignore[import]

SOURCE = Path(__file__).with_name("kernels.cu")
THREADS = 256
Field = Union[torch.Tensor, None, int, float]


class Build(NamedTuple):
    half: bool
    packed: bool
    fused: bool

    def macros(self) -> list[str]:
        return [f"-DHALF={self.half:d}", f"-DPACKED={self.packed:d}"]


def pack(fields: Sequence[Field]) -> bytes:
    """As C lays them out. A tensor is its address."""
    layout = "".join("i" if isinstance(field, int) else
                     "f" if isinstance(field, float) else "P"
                     for field in fields)
    return struct.pack(f"{layout}0P", *(
        field.data_ptr() if isinstance(field, torch.Tensor) else
        0 if field is None else field for field in fields))


def call(library: ctypes.CDLL, name: str, *args: Any) -> None:
    if code := getattr(library, name)(*args):
        raise RuntimeError(f"{name} failed with error {code}")


@functools.cache
def open_nvrtc() -> ctypes.CDLL:
    name = f"libnvrtc.so.{torch.version.cuda.split('.')[0]}"
    folders = [f"{site}/nvidia/*/lib" for site in sys.path]
    folders.append(os.environ.get("CUDA_HOME", "/usr/local/cuda") + "/lib64")
    path: Optional[str] = next((path for folder in folders
                                for path in glob.glob(f"{folder}/{name}")),
                               None)
    for builtins in glob.glob(f"{os.path.dirname(path or '')}/"
                              "libnvrtc-builtins.so.*"):
        ctypes.CDLL(builtins)
    return ctypes.CDLL(path or name)


@functools.cache
def open_cuda() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def compile_ptx(build: Build, device: int) -> bytes:
    """PTX and no machine code, so that a vGPU's rewrites reach it too."""
    nvrtc, program, size = open_nvrtc(), c_void_p(), c_size_t()
    options = [*build.macros(), f"--fmad={str(build.fused).lower()}",
               "-arch=compute_%d%d" % torch.cuda.get_device_capability(device)]
    call(nvrtc, "nvrtcCreateProgram", byref(program), SOURCE.read_bytes(),
         SOURCE.name.encode(), 0, None, None)
    failed = nvrtc.nvrtcCompileProgram(
        program, len(options),
        (c_char_p * len(options))(*map(str.encode, options)))
    wanted = "nvrtcGetProgramLog" if failed else "nvrtcGetPTX"
    call(nvrtc, f"{wanted}Size", program, byref(size))
    text = ctypes.create_string_buffer(size.value)
    call(nvrtc, wanted, program, text)
    call(nvrtc, "nvrtcDestroyProgram", byref(program))
    if failed:
        raise RuntimeError(f"NVRTC refuses our kernels: {text.value.decode()}")
    return text.value


@functools.cache
def load(build: Build, device: int) -> c_void_p:
    module = c_void_p()
    call(open_cuda(), "cuModuleLoadData", byref(module),
         compile_ptx(build, device))
    return module


@functools.cache
def find(build: Build, device: int, name: str) -> c_void_p:
    function = c_void_p()
    call(open_cuda(), "cuModuleGetFunction", byref(function),
         load(build, device), name.encode())
    return function


def serves(tensor: torch.Tensor) -> bool:
    return bool(tensor.is_cuda and torch.version.cuda)


def launch(build: Build, name: str, grid: tuple[int, int, int],
           *fields: Field) -> None:
    """On the current stream of the first field's device."""
    assert isinstance(fields[0], torch.Tensor)
    device = fields[0].device.index
    with torch.cuda.device(device):
        call(open_cuda(), "cuLaunchKernel", find(build, device, name), *grid,
             THREADS, 1, 1, 0,
             c_void_p(torch.cuda.current_stream().cuda_stream),
             (c_char_p * 1)(pack(fields)), None)
