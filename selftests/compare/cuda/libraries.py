# SPDX-License-Identifier: MIT
"""Other libraries on CUDA. Each check prints a result to compare."""

import os
import sys


def with_cupy() -> object:
    import cupy  # type: ignore[import]
    cupy.cuda.set_allocator(cupy.cuda.MemoryAsyncPool().malloc)
    x = cupy.arange(1 << 20, dtype=cupy.float64).reshape(1024, 1024) % 13
    return (float((x @ x).sum()), float(cupy.sort(x.ravel())[700000]),
            round(float(abs(cupy.fft.fft2(x)).max())))


def with_jax() -> object:
    """It takes its part of what it is told that the card has."""
    os.environ["XLA_PYTHON_CLIENT_MEM_FRACTION"] = "0.05"
    import jax  # type: ignore[import]
    x = (jax.numpy.arange(1 << 16).reshape(256, 256) % 3).astype("float32")
    slope = jax.jit(jax.grad(lambda w: (w @ x).sum()))(x)
    return jax.devices()[0].platform, float(slope.sum())


def with_triton() -> object:
    import torch  # type: ignore[import]
    import triton  # type: ignore[import]
    from triton import language as tl
    globals()["tl"] = tl  # Triton looks there for a kernel's names

    @triton.jit  # type: ignore[misc]
    def square(data: tl.tensor) -> None:
        at = data + tl.program_id(0) * 256 + tl.arange(0, 256)
        tl.store(at, tl.load(at) * tl.load(at))

    x = torch.arange(4096, device="cuda")
    square[(16,)](x)
    return x.sum().item()


if __name__ == "__main__":
    print("ok", sys.argv[1], globals()[f"with_{sys.argv[1]}"]())
