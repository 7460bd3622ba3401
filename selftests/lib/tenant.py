# SPDX-License-Identifier: MIT
"""A vGPU on a real device, for as long as a test or a benchmark needs it."""

import contextlib
import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Iterator

import processes
from ktap import wait_for


def vgpuctl(*args: str) -> str:
    result = subprocess.run(["vgpuctl", *args], capture_output=True, text=True,
                            timeout=120)
    if result.returncode:
        raise AssertionError(result.stderr.strip())
    return result.stdout


@contextlib.contextmanager
def own_daemon() -> Iterator[int]:
    """Starts a vgpud, points this process at it, and gives its pid."""
    def answers() -> bool:
        if daemon.poll() is not None:
            raise AssertionError(f"vgpud exited with {daemon.returncode}")
        return not subprocess.run(["vgpuctl", "devices"], timeout=120,
                                  capture_output=True).returncode

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        os.environ["VGPU_RUNTIME_DIR"] = f"{home}/run"
        # Where vgpu.ko is loaded, it belongs to the machine's own vgpud.
        config = Path(home, "vgpu.conf")
        config.write_text("[daemon]\nmediator = userspace\nmetrics = off\n")
        with subprocess.Popen(["vgpud", "--config", config,
                               "--state-dir", f"{home}/state"]) as daemon:
            try:
                wait_for(answers, "vgpud to answer", 120)
                yield daemon.pid
            finally:
                daemon.terminate()


@contextlib.contextmanager
def serve() -> Iterator[None]:
    """The mediator under test, on PoCL: endless kernels are unkind to GPUs."""
    mediator = os.environ.get("VGPU_TEST_MEDIATOR", "userspace")
    os.environ["VGPU_DRIVER"] = "libpocl.so.2"
    with contextlib.nullcontext() if mediator == "kernel" else own_daemon():
        found = json.loads(vgpuctl("devices", "--json"))[0]["mediator"]
        assert found == mediator, f"vgpud uses the {found} mediator"
        yield


class Tenant:
    def __init__(self, profile: str, *limits: str) -> None:
        self.uuid = vgpuctl("create", profile, *limits).strip()
        self.prefix = ["vgpuctl", "run", self.uuid, "--"]
        self.destroyed = False

    def __enter__(self) -> "Tenant":
        return self

    def __exit__(self, *_: Any) -> None:
        if not self.destroyed:
            self.destroy()

    def __getitem__(self, field: str) -> Any:
        return json.loads(vgpuctl("show", self.uuid, "--json"))[field]

    def set(self, *limits: str) -> None:
        vgpuctl("set", self.uuid, *limits)

    def destroy(self) -> None:
        vgpuctl("destroy", self.uuid, "--force")
        self.destroyed = True

    def workers(self) -> list[int]:
        """The processes that vgpud started: their cache bears our UUID."""
        return [pid for pid in processes.everyone()
                if (words := processes.command_line(pid))
                and words[0].endswith("/vgpu-worker")
                and any(self.uuid in word for word in words)]
