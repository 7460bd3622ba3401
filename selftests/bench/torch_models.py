# SPDX-License-Identifier: MIT
"""A transformer, a UNet and a diffusion transformer, with random weights."""

from typing import Any, Callable

import torch  # type: ignore[import]
from torch import Tensor, nn

Example = tuple[Any, tuple[Tensor, ...]]
Module: Any = nn.Module
attend = nn.functional.scaled_dot_product_attention


class Attention(Module):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = max(width // 64, 1)
        self.spread = nn.Linear(width, 3 * width)
        self.gather = nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        three = self.spread(x).unflatten(2, (3, self.heads, -1))
        mixed = attend(*three.permute(2, 0, 3, 1, 4))
        return self.gather(mixed.transpose(1, 2).flatten(2))


class Residual(Module):  # type: ignore[misc]
    def __init__(self, before: int, after: int, steer: int) -> None:
        super().__init__()
        self.first, self.second = (nn.Sequential(
            nn.GroupNorm(min(32, width // 4), width), nn.SiLU(),
            nn.Conv2d(width, after, 3, padding=1))
            for width in (before, after))
        self.steer = nn.Linear(steer, after)
        self.around = nn.Conv2d(before, after, 1)

    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        inner = self.first(x) + self.steer(time)[:, :, None, None]
        return self.around(x) + self.second(inner)


class UNet(Module):  # type: ignore[misc]
    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        base, pairs = widths[0], list(zip(widths, widths[1:]))
        self.enter = nn.Conv2d(4, base, 3, padding=1)
        self.down = nn.ModuleList(Residual(a, b, base) for a, b in pairs)
        self.middle = Attention(widths[-1])
        self.up = nn.ModuleList(Residual(2 * b, a, base)
                                for a, b in pairs[::-1])
        self.leave = nn.Conv2d(base, 4, 3, padding=1)

    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        x, kept = self.enter(x), []
        for block in self.down:
            kept.append(block(x, time))
            x = nn.functional.avg_pool2d(kept[-1], 2)
        mixed = self.middle(x.flatten(2).transpose(1, 2))
        x = x + mixed.transpose(1, 2).reshape(x.shape)
        for block in self.up:
            x = nn.functional.interpolate(x, scale_factor=2)
            x = block(torch.cat([x, kept.pop()], 1), time)
        return self.leave(x)


class Steered(Module):  # type: ignore[misc]
    """A block whose normalisation is shifted and scaled by the time step."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width, elementwise_affine=False)
        self.steer = nn.Sequential(nn.SiLU(), nn.Linear(width, 6 * width))
        self.halves = nn.ModuleList([Attention(width), nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU("tanh"),
            nn.Linear(4 * width, width))])

    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        six = self.steer(time)[:, None].chunk(6, 2)
        for half, (shift, scale, gate) in zip(self.halves, (six[:3], six[3:])):
            x = x + gate * half(self.norm(x) * (1 + scale) + shift)
        return x


class DiffusionTransformer(Module):  # type: ignore[misc]
    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.patches = nn.Conv2d(4, width, 2, 2)
        self.blocks = nn.ModuleList(Steered(width) for _ in range(depth))
        self.leave = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 16))

    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        x = self.patches(x).flatten(2).transpose(1, 2)
        for block in self.blocks:
            x = block(x, time)
        return self.leave(x)


def example(device: str, make: Callable[[], Any],
            *shapes: tuple[int, ...]) -> Example:
    torch.manual_seed(1)
    with torch.device(device):
        return (make().eval().requires_grad_(False),
                tuple(torch.randn(shape) for shape in shapes))


def transformer(device: str, tiny: bool = False) -> Example:
    batch, tokens, width, depth = (2, 5, 16, 1) if tiny else (16, 512, 1024, 6)
    return example(device, lambda: nn.Sequential(*(
        nn.TransformerEncoderLayer(width, max(width // 64, 2), 4 * width, 0,
                                   "gelu", batch_first=True, norm_first=True)
        for _ in range(depth))), (batch, tokens, width))


def unet(device: str, tiny: bool = False) -> Example:
    batch, side, widths = ((2, 4, [8, 16]) if tiny else
                           (16, 64, [128, 128, 256, 512]))
    return example(device, lambda: UNet(widths), (batch, 4, side, side),
                   (batch, widths[0]))


def diffusion(device: str, tiny: bool = False) -> Example:
    batch, side, width, depth = (2, 4, 16, 1) if tiny else (32, 32, 1152, 6)
    return example(device, lambda: DiffusionTransformer(width, depth),
                   (batch, 4, side, side), (batch, width))


MODELS = {"transformer": transformer, "unet": unet, "diffusion": diffusion}
