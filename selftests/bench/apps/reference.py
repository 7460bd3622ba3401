# SPDX-License-Identifier: MIT
"""What the applications of kernels.cl make of a tile, in double precision."""

import importlib
from typing import Any

np: Any = importlib.import_module("numpy")
SIDE, CLUSTERS = 128, 32


def shifted(tile: Any, y: int, x: int) -> Any:
    return np.roll(tile, (-y, -x), (0, 1))


def signal(tile: Any) -> Any:
    low = sum((k + 1) * (64 - k) * np.roll(tile - 128, k)
              for k in range(64)) / 65536
    power = abs(np.fft.fft(low)) ** 2 / SIDE
    return np.sqrt(sum(shifted(power, -k, 0) for k in range(32)) / 32)


def image(tile: Any) -> Any:
    blur = sum((25 - y * y) * (25 - x * x) * shifted(tile, y, x)
               for y in range(-4, 5) for x in range(-4, 5)) / 165 ** 2
    across, down = (
        sum((2 - k * k) * (shifted(own, k, 1) - shifted(own, k, -1))
            for k in (-1, 0, 1)) for own in (blur, blur.T))
    edges = np.hypot(across, np.transpose(down))
    return np.max([shifted(edges, y, x) for y in range(-3, 4)
                   for x in range(-3, 4)], 0)


def algebra(tile: Any) -> Any:
    covariance = (tile - 128).T @ (tile - 128) / SIDE ** 2
    square = covariance @ covariance
    return square / np.linalg.norm(square, axis=1, keepdims=True)


def kmeans(tile: Any) -> Any:
    def assign() -> None:
        gaps = points[:, None, :3] - points[None, :CLUSTERS, :3]
        points[:, 3] = (gaps ** 2).sum(2).argmin(1)

    points = tile.reshape(-1, 4).copy()
    assign()
    clusters = [points[points[:, 3] == k] for k in range(CLUSTERS)]
    points[:CLUSTERS] = [own.sum(0) // max(len(own), 1) for own in clusters]
    assign()
    return points.reshape(SIDE, SIDE)
