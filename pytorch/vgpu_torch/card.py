# SPDX-License-Identifier: MIT
"""What a report of `vgpuctl probe --json` means for the choice of kernels."""

import json
import os
from typing import NamedTuple, Optional, Union

REPORT_BYTES_MAX = 256 << 10
Path = Union[str, "os.PathLike[str]"]


class Card(NamedTuple):
    """Which of our kernels are worth timing. With no report, all are."""
    fused: bool = True  # on FP32 FMAs
    split: bool = True  # on a multiply and an add
    packed: bool = True  # products on packed FP16 FMAs
    products: bool = True  # where nothing is slow, the vendor's are faster
    halves: bool = True  # FP16 at all


def slow_instructions(path: Path) -> set[str]:
    with open(path, "rb") as file:
        data = file.read(REPORT_BYTES_MAX + 1)
    try:
        if len(data) > REPORT_BYTES_MAX:
            raise ValueError("it is too large")
        report = json.loads(data)
        if report["format"] != "vgpu-probe":
            raise KeyError
        if report["version"] != 1:
            raise ValueError("it is from a newer vgpu; upgrade vgpu-torch")
        return {f"{entry['type']} {entry['operation']}"
                for entry in report["slow"]}
    except (KeyError, TypeError, json.JSONDecodeError, UnicodeError):
        cause = "it is not from 'vgpuctl probe --json'"
    except ValueError as error:
        cause = str(error)
    raise ValueError(f"cannot use the report {path}: {cause}")


def read(path: Optional[Path]) -> Card:
    if path is None:
        return Card()
    slow = slow_instructions(path)
    split = "fp32 fma" in slow
    halves = not slow & {"fp16 multiply", "fp16x2 multiply"}
    return Card(fused=not split, split=split, halves=halves,
                packed=halves and "fp16x2 fma" not in slow,
                products=split or "fp16x2 tensor" in slow)
