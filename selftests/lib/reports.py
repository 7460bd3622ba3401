# SPDX-License-Identifier: MIT
"""Reports of the probe for cards that do not exist."""

from typing import Any

# For each compute unit and clock. No card was measured for these.
HEALTHY = {"fp32 add": 128, "fp32 multiply": 128, "fp32 fma": 128,
           "fp32 divide": 8, "fp64 add": 64, "fp64 multiply": 64,
           "fp64 fma": 64, "int32 multiply": 64, "int32 fma": 64,
           "int8x4 dot": 256}


def synthetic(model: str = "Synthetic card",
              **changes: float) -> dict[str, Any]:
    rates = HEALTHY | {key.replace("_", " "): rate
                       for key, rate in changes.items()}
    return {"format": "vgpu-probe", "version": 1,
            "device": {"model": model, "kind": "gpu", "compute_units": 10,
                       "clock_mhz": 1000},
            "instructions": [dict(zip(("type", "operation"), name.split()),
                                  per_second=rate * 1e10)
                             for name, rate in rates.items()]}
