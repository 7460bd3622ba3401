# SPDX-License-Identifier: MIT
"""PyTorch's operators on our kernels. Each has ATen's arguments after a Build.

Where one raises Unsupported, PyTorch's own is used.
"""

import math
from typing import Any, Callable, Optional, Sequence

import torch  # type: ignore[import]
from torch import Tensor

from . import driver
from .driver import THREADS, Build

TILE = 128
GRID_MAX = 65535
# The kernels index with an int, and a little past the end.
ELEMENTS_MAX = (1 << 31) - (1 << 16)
SILU, GELU_TANH, GELU = range(3)


class Unsupported(Exception):
    pass


def need(condition: object) -> None:
    if not condition:
        raise Unsupported


def dense(tensor: Optional[Tensor]) -> Any:
    if tensor is None:
        return None
    need(0 < tensor.numel() <= ELEMENTS_MAX)
    return tensor.contiguous()


def result(like: Tensor, *shape: int) -> Tensor:
    need(0 < math.prod(shape) <= ELEMENTS_MAX)
    return like.new_empty(shape)


def product(build: Build, a: Tensor, b: Tensor, bias: Optional[Tensor],
            shape: Sequence[int], strides: Sequence[int], scale: float = 1.0,
            image: Sequence[int] = ()) -> Tensor:
    """`shape` is z, m, n and k. See struct product for the rest."""
    batch, m, n, k = shape
    grid = -(-n // TILE), -(-m // TILE), batch
    need(max(grid[1:]) <= GRID_MAX)
    c = result(a, batch, m, n)
    driver.launch(build, "convolve" if image else "multiply", grid, a, b,
                  dense(bias), c, m, n, k, *strides, *(image or [0] * 11),
                  scale)
    return c


def linear(build: Build, data: Tensor, weight: Tensor,
           bias: Optional[Tensor] = None) -> Tensor:
    need(weight.dim() == 2 and data.dim() and data.numel())
    n, k = weight.shape
    need(bias is None or bias.shape == (n,))
    return product(build, dense(data), dense(weight), bias,
                   (1, data.numel() // k, n, k),
                   (0, k, 1, 0, k, 1, 0, 1)).view(*data.shape[:-1], n)


def conv2d(build: Build, data: Tensor, weight: Tensor,
           bias: Optional[Tensor] = None, stride: Sequence[int] = (1,),
           padding: Sequence[int] = (0,), dilation: Sequence[int] = (1,),
           groups: int = 1) -> Tensor:
    need(groups == 1 and data.dim() == 4)
    steps, pads, gaps = ((pair[0], pair[-1])
                         for pair in (stride, padding, dilation))
    sizes, taps = data.shape[2:], weight.shape[2:]
    height, width = ((size + 2 * pad - gap * (tap - 1) - 1) // step + 1
                     for size, tap, step, pad, gap in
                     zip(sizes, taps, steps, pads, gaps))
    batch, channels, k = len(data), len(weight), math.prod(weight.shape[1:])
    return product(build, dense(weight), dense(data), bias,
                   (batch, channels, height * width, k),
                   (0, k, 1, math.prod(data.shape[1:]), 0, 0, 1, 0),
                   image=(*sizes, *taps, width, *steps, *pads, *gaps)
                   ).view(batch, channels, height, width)


def attention(build: Build, query: Tensor, key: Tensor, value: Tensor,
              attn_mask: Optional[Tensor] = None, dropout_p: float = 0,
              is_causal: bool = False, *, scale: Optional[float] = None,
              enable_gqa: bool = False) -> Tensor:
    *heads, rows, depth = query.shape
    need(not dropout_p and query.shape[:-2] == key.shape[:-2] and
         key.shape[:-1] == value.shape[:-1])
    batch, (columns, width) = math.prod(heads), value.shape[-2:]
    scores = product(build, dense(query), dense(key), None,
                     (batch, rows, columns, depth),
                     (rows * depth, depth, 1, columns * depth, depth, 1, 0, 0),
                     float(depth ** -0.5 if scale is None else scale)
                     ).view(*heads, rows, columns)
    if attn_mask is not None and attn_mask.dtype == torch.bool:
        scores.masked_fill_(~attn_mask, -math.inf)
    elif attn_mask is not None:
        scores += attn_mask
    driver.launch(build, "soften", (batch * rows, 1, 1), scores, columns,
                  rows if is_causal else 0)
    return product(build, scores, dense(value), None,
                   (batch, rows, width, columns),
                   (rows * columns, columns, 1, columns * width, 1, width, 0,
                    0)).view(*heads, rows, width)


def normalise(build: Build, data: Tensor, weight: Optional[Tensor],
              bias: Optional[Tensor], length: int, epsilon: float,
              run: int = 1, groups: int = 1, centres: bool = True) -> Tensor:
    out = result(data, *data.shape)
    driver.launch(build, "normalise", (data.numel() // length, 1, 1),
                  dense(data), dense(weight), dense(bias), out, length, run,
                  groups, int(centres), float(epsilon))
    return out


def layer_norm(build: Build, data: Tensor, shape: Sequence[int],
               weight: Optional[Tensor] = None, bias: Optional[Tensor] = None,
               eps: float = 1e-5, cudnn: bool = True) -> Tensor:
    return normalise(build, data, weight, bias, math.prod(shape), eps)


def rms_norm(build: Build, data: Tensor, shape: Sequence[int],
             weight: Optional[Tensor] = None,
             eps: Optional[float] = None) -> Tensor:
    return normalise(build, data, weight, None, math.prod(shape),
                     torch.finfo(torch.float32).eps if eps is None else eps,
                     centres=False)


def group_norm(build: Build, data: Tensor, groups: int,
               weight: Optional[Tensor] = None, bias: Optional[Tensor] = None,
               eps: float = 1e-5, cudnn: bool = True) -> Tensor:
    return normalise(build, data, weight, bias,
                     math.prod(data.shape[1:]) // groups, eps,
                     math.prod(data.shape[2:]), groups)


def activate(build: Build, data: Tensor, function: int) -> Tensor:
    out = result(data, *data.shape)
    driver.launch(build, "activate", (-(-data.numel() // THREADS), 1, 1),
                  dense(data), out, data.numel(), function)
    return out


def silu(build: Build, data: Tensor) -> Tensor:
    return activate(build, data, SILU)


def gelu(build: Build, data: Tensor, *, approximate: str = "none") -> Tensor:
    return activate(build, data, GELU if approximate == "none" else GELU_TANH)


aten = torch.ops.aten
PRODUCTS: dict[Any, Callable[..., Tensor]] = {
    aten.linear.default: linear,
    aten.conv2d.default: conv2d,
    aten.scaled_dot_product_attention.default: attention,
}
OURS: dict[Any, Callable[..., Tensor]] = {
    **PRODUCTS,
    aten.layer_norm.default: layer_norm,
    aten.rms_norm.default: rms_norm,
    aten.group_norm.default: group_norm,
    aten.silu.default: silu,
    aten.gelu.default: gelu,
}
