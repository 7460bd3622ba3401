# SPDX-License-Identifier: MIT
"""A measurement beside its baseline, and the target that it is held to."""

import math
from typing import Any, Callable, Iterator, NamedTuple, Optional

ROW = "{:52} {:>10} {:>8} {:>10} {:>7}  {:16} {}"
HEADING = ROW.format("", "baseline", "MPS", "vgpu", "ratio", "target",
                     "").rstrip()


class Target(NamedTuple):
    text: str
    met: Callable[[float, float], bool]  # takes the baseline and the value


def at_least(ratio: float) -> Target:
    return Target(f">= {ratio:g} x", lambda base, ours: ours >= ratio * base)


def at_most(ratio: float) -> Target:
    return Target(f"<= {ratio:g} x", lambda base, ours: ours <= ratio * base)


def at_most_plus(more: float) -> Target:
    return Target(f"<= native + {more:g}",
                  lambda base, ours: ours <= base + more)


def under(limit: float) -> Target:
    return Target(f"< {limit:g}", lambda _, ours: ours < limit)


def over(limit: float) -> Target:
    return Target(f">= {limit:g}", lambda _, ours: ours >= limit)


def within(points: float, of: float) -> Target:
    return Target(f"{of - points:g} to {of + points:g}",
                  lambda _, ours: abs(ours - of) <= points)


def number(value: float) -> str:
    digits = int(math.log10(abs(value))) + 1 if abs(value) >= 1 else 1
    return f"{value:,.{max(3 - digits, 0)}f}"


class Figure(NamedTuple):
    name: str
    unit: str
    baseline: float
    vgpu: float
    target: Optional[Target] = None
    against: str = "native"
    mps: Optional[float] = None  # a second baseline: NVIDIA's plain MPS

    def ratio(self) -> Optional[float]:
        return self.vgpu / self.baseline if self.baseline > 0 else None

    def verdict(self) -> Optional[str]:
        if not self.target:
            return None
        met = self.target.met(self.baseline, self.vgpu)
        return "met" if met else "missed"

    def row(self) -> str:
        ratio = self.ratio()
        return ROW.format(f"  {self.name} ({self.unit})",
                          number(self.baseline),
                          "" if self.mps is None else number(self.mps),
                          number(self.vgpu),
                          "-" if ratio is None else f"{ratio:.3f}",
                          self.target.text if self.target else "-",
                          self.verdict() or "").rstrip()

    def record(self) -> dict[str, Any]:
        return dict(self._asdict(), ratio=self.ratio(), verdict=self.verdict(),
                    target=self.target and self.target.text)


Figures = Iterator[Figure]
