# SPDX-License-Identifier: MIT
"""A vGPU on a real device, for as long as a test or a benchmark needs it."""

import contextlib
import os
import subprocess
import tempfile
from typing import Any, Callable, Iterator

import compiled
import daemon
import processes
from ktap import wait_for
from suite import BUILD


@contextlib.contextmanager
def serve(config: str = "") -> Iterator[daemon.Host]:
    """The mediator under test, on PoCL: endless kernels are unkind to GPUs."""
    os.environ["VGPU_DRIVER"] = "libpocl.so.2"
    with daemon.under_test(config) as host:
        found = host.query("devices")[0]["mediator"]
        assert found == daemon.MEDIATOR, f"vgpud uses the {found} mediator"
        os.environ.update(host.env)
        yield host


class Tenant:
    def __init__(self, profile: str, *limits: str) -> None:
        self.host = daemon.Host()
        self.uuid = self.host.ok("create", profile, *limits)
        if daemon.MEDIATOR == "kernel":
            compiled.give_to_vgpu(self.uuid)
        self.prefix = ["vgpuctl", "run", self.uuid, "--"]
        self.destroyed = False

    def __enter__(self) -> "Tenant":
        return self

    def __exit__(self, *_: Any) -> None:
        if not self.destroyed:
            self.destroy()

    def __getitem__(self, field: str) -> Any:
        return self.host.query("show", self.uuid)[field]

    def set(self, *limits: str) -> None:
        self.host.ok("set", self.uuid, *limits)

    def destroy(self) -> None:
        self.host.ok("destroy", self.uuid, "--force")
        self.destroyed = True

    @contextlib.contextmanager
    def holder(self) -> Iterator[Callable[[str], str]]:
        """Runs vgpu-hold, and yields a function that gives it an order."""
        def ask(order: str) -> str:
            assert process.stdout
            print(order, file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        with subprocess.Popen([*self.prefix, "vgpu-hold"], text=True,
                              stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE) as process:
            try:
                yield ask
            finally:
                process.kill()

    def run_api_tests(self, name: str, meanwhile: Callable[[], None]) -> None:
        """One program of libvgpu/opencl must pass, though it gets paged."""
        program = BUILD / f"user/selftests/libvgpu/opencl/test_{name}"
        before = self["paged_bytes"]

        def passes_paged() -> bool:
            with tempfile.TemporaryFile("w+") as log:
                with subprocess.Popen([*self.prefix, str(program)],
                                      stdout=log, stderr=log) as run:
                    try:
                        while run.poll() is None:
                            meanwhile()
                    finally:
                        run.kill()
                log.seek(0)
                assert not run.returncode, log.read()
            return bool(self["paged_bytes"] > before)

        # A short one may hold its buffers only between two requests.
        wait_for(passes_paged, f"{name} to be paged")

    def workers(self) -> list[int]:
        """The processes that vgpud started: their cache bears our UUID."""
        return [pid for pid in processes.everyone()
                if (words := processes.command_line(pid))
                and words[0].endswith("/vgpu-worker")
                and any(self.uuid in word for word in words)]
