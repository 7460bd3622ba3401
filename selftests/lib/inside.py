# SPDX-License-Identifier: MIT
"""Runs a test's own function again, as a tenant of some vGPUs."""

import os
import subprocess
import sys
import unittest
from typing import Any, Callable, Optional

import fake_cuda
import ktap
from daemon import Daemon

# A sanitizer must load first in Python, whose own leaks are not ours.
SANITIZER = {"LD_PRELOAD": library, "LSAN_OPTIONS": "detect_leaks=0"} if (
    library := os.environ.get("VGPU_TEST_SANITIZER")) else {}
# The same as a prefix, for use behind a program that cannot run under it.
SANITIZE = ["env", *map("=".join, SANITIZER.items())]
UNDER_TSAN = "libtsan" in (library or "")
threads_after_fork = unittest.skipIf(
    UNDER_TSAN, "ThreadSanitizer cannot follow a forked child's threads")


class Tenants(unittest.TestCase):
    """Has the vGPU "a", on a PoCL of four compute units."""

    host: Daemon
    options: tuple[str, ...] = ()  # of vgpuctl run

    @classmethod
    def daemon(cls) -> Daemon:
        host = Daemon()
        host.env.update(VGPU_DRIVER="libpocl.so.2", POCL_MAX_PTHREAD_COUNT="4")
        return host

    @classmethod
    def create_vgpus(cls) -> None:
        cls.host.ok("create", "time-1of4", "--name", "a")

    @classmethod
    def setUpClass(cls) -> None:
        cls.host = cls.enterClassContext(cls.daemon())
        cls.create_vgpus()

    def setUp(self) -> None:
        ktap.wait_for(lambda: not self.used("a"), "the last test's memory")

    def used(self, name: str) -> int:
        return int(self.host.query("show", name)["memory_used_bytes"])

    def start(self, names: str, body: Callable[[Any], None],
              **env: str) -> "subprocess.Popen[str]":
        """`body` is a function at the top of the test's file."""
        process = subprocess.Popen(
            [f"{self.host.bin}/vgpuctl", "run", names, *self.options, "--",
             sys.executable, sys.argv[0]], text=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=dict(self.host.env, INSIDE=body.__name__, **SANITIZER) | env)
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def end(self, process: "subprocess.Popen[str]",
            line: Optional[str] = None) -> str:
        output, _ = process.communicate(line, 100)
        self.assertEqual(process.returncode, 0, output)
        return output

    def inside(self, names: str, body: Callable[[Any], None],
               **env: str) -> str:
        return self.end(self.start(names, body, **env))


class OnFakeCards(Tenants):
    """Has the vGPUs "a" on the first card and "b" on the second."""

    @classmethod
    def daemon(cls) -> Daemon:
        return fake_cuda.daemon(smi="/bin/true")

    @classmethod
    def create_vgpus(cls) -> None:
        for index, name in enumerate("ab"):
            cls.host.ok("create", "time-1of16", "--name", name, "--device",
                        f"gpu{index}")


class OnFakeKernel(OnFakeCards):
    """The same, over the fake's kernel driver. The first card is steered."""

    @classmethod
    def daemon(cls) -> Daemon:
        host = fake_cuda.steered()
        (host.home / "nvidiactl").touch()
        host.env["FAKE_RM_NODE"] = f"{host.home}/nvidiactl"
        return host


def main() -> None:
    if "INSIDE" not in os.environ:
        ktap.main()
    getattr(sys.modules["__main__"], os.environ["INSIDE"])(unittest.TestCase())
