# SPDX-License-Identifier: MIT
"""A host on which the fake CUDA driver is installed as NVIDIA's would be."""

import json
import os
import random
import shutil

import fake_cuda
from daemon import MEDIATOR, NO_RESERVE, Daemon

SUPPLY = fake_cuda.capability(0x10006, b"\1")
# It takes several reads, and the last is short.
LARGE = random.Random(1).randbytes((3 << 20) + 17)


def install(host: Daemon, version: str, capability: str = SUPPLY,
            steerable: bool = True) -> None:
    """Replaces the host's folder `driver`, for the daemon's next start."""
    top = host.home / "driver"
    shutil.rmtree(top, ignore_errors=True)
    icd = {"ICD": {"library_path": f"{top}/lib/libEGL_nvidia.so.0"}}
    for name, data in {
            f"lib/libnvidia-glcore.so.{version}": LARGE,
            f"lib/libEGL_nvidia.so.{version}": b"",
            "bin/nvidia-smi": f"#!/bin/sh\necho smi {version}\n".encode(),
            "share/vulkan/icd.d/nvidia_icd.json": json.dumps(icd).encode(),
            "share/glvnd/egl_vendor.d/10_nvidia.json": b"{}"}.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_bytes(data)
    (top / "bin/nvidia-smi").chmod(0o755)
    (top / "lib/libEGL_nvidia.so.0").symlink_to(f"libEGL_nvidia.so.{version}")
    for name in "libcuda.so", "libnvidia-ml.so":
        shutil.copy(fake_cuda.FAKES / f"{name}.1",
                    top / f"lib/{name}.{version}")
        (top / f"lib/{name}.1").symlink_to(f"{name}.{version}")
    card = fake_cuda.card(0, library=f"{top}/lib/libcuda.so.{version}")
    card["capabilities"] += capability
    host.set_devices([dict(card, steerable=steerable)])
    host.env.update(CUDA_FAKE_RM=version, XDG_DATA_DIRS=f"{top}/share",
                    PATH=f"{top}/bin:{os.environ['PATH']}")


def host(version: str) -> Daemon:
    """Its card serves isolated tenants."""
    daemon = fake_cuda.forwarding()
    daemon.configure(NO_RESERVE, MEDIATOR)
    install(daemon, version)
    return daemon
