# SPDX-License-Identifier: MIT
"""One device, and the ways to reach it that the benchmarks compare."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Iterator, NamedTuple, Optional, Sequence

import processes
from daemon import Daemon
from exported import LISTEN, split
from figure import Target
from suite import BUILD, CACHE
from tenant import Tenant

COMMAND_SECONDS = 120
# A suspension is timed without a checkpoint, which has a group of its own.
CONFIG = LISTEN + "[device]\ncheckpoint_cuda = no\n"


class Unavailable(Exception):
    """This machine cannot run a group."""


class Side(NamedTuple):
    prefix: Sequence[str]
    place: str = "0:0"  # PLATFORM:DEVICE

    def output(self, *command: str) -> str:
        result = subprocess.run([*self.prefix, *command], text=True,
                                errors="replace", capture_output=True,
                                timeout=COMMAND_SECONDS)
        if result.returncode:
            raise RuntimeError(f"'{' '.join(result.args)}' ended with status "
                               f"{result.returncode}: {result.stderr.strip()}")
        return result.stdout


class Testbed:
    """A vgpud of our own, and one vGPU that has half of the first device."""

    def __init__(self, stack: contextlib.ExitStack) -> None:
        probe = json.loads(Side([]).output("vgpu-worker", "--probe"))
        self.device = probe["devices"][0]
        self.gpu = self.device["kind"] == "gpu"
        self.scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        library, platform, index = self.device["id"].rsplit("#", 2)
        self.native = Side(["env", self.vendors("native", library),
                            "OCL_ICD_PLATFORM_SORT=none"],
                           f"{platform}:{index}")
        os.environ.pop("OCL_ICD_FILENAMES", None)
        self.daemon = stack.enter_context(Daemon(config=CONFIG))
        os.environ.update(self.daemon.env)
        self.half = Tenant("time-1of2", "--device", "gpu0")
        stack.callback(lambda: self.half.__exit__())
        self.isolated = False
        self.vgpu = self.on(self.half)

    @property
    def pair(self) -> tuple[Side, Side]:
        return self.native, self.vgpu

    def on(self, vgpu: Tenant) -> Side:
        return Side([*vgpu.prefix[:-1], *["--isolated"] * self.isolated, "--"])

    def vendors(self, name: str, library: str) -> str:
        folder = self.scratch / name
        folder.mkdir(exist_ok=True)
        (folder / f"{name}.icd").write_text(f"{library}\n")
        return f"OCL_ICD_VENDORS={folder}"

    @contextlib.contextmanager
    def tenants(self, *limits: str) -> Iterator[list[Side]]:
        """A small vGPU for each string of limits."""
        with contextlib.ExitStack() as stack:
            yield [self.on(stack.enter_context(
                Tenant("time-1of16", "--device", "gpu0", *own.split())))
                for own in limits]

    @contextlib.contextmanager
    def emptied(self) -> Iterator[None]:
        """The device without our own vGPU."""
        self.half.destroy()
        try:
            yield
        finally:
            self.half = Tenant("time-1of2", "--device", "gpu0", "--uuid",
                               self.half.uuid)

    def configure(self, config: str) -> None:
        """A card takes a new setting only while it has no vGPUs."""
        with self.emptied():
            self.daemon.configure(config)
            self.daemon.ok("reload")

    def set_isolated(self, isolated: bool) -> None:
        """Isolated tenants get the card's default settings."""
        self.configure(LISTEN if isolated else CONFIG)
        self.isolated = isolated
        self.vgpu = self.on(self.half)

    def complaints(self, name: str = r"\S+", since: int = 0) -> list[str]:
        """What those vGPUs' workers have logged, such as calls refused."""
        return list(dict.fromkeys(re.findall(
            f"(?m)^vgpu-worker: {name}:? (.*)", self.daemon.log()[since:])))

    @contextlib.contextmanager
    def spaces(self, profile: str, count: int) -> Iterator[list[Side]]:
        """A card has one kind of profile at a time."""
        with self.emptied(), contextlib.ExitStack() as stack:
            yield [Side(stack.enter_context(
                Tenant(profile, "--device", "gpu0")).prefix)
                for _ in range(count)]

    @contextlib.contextmanager
    def mps(self) -> Iterator[Side]:
        """Plain MPS, as NVIDIA ships it. Its clients must have ended first."""
        control = self.device["cuda"].get("mps_control")
        if not control:
            raise Unavailable("there is no nvidia-cuda-mps-control")
        with tempfile.TemporaryDirectory() as folder:
            side = Side(["env", f"CUDA_MPS_PIPE_DIRECTORY={folder}",
                         f"CUDA_MPS_LOG_DIRECTORY={folder}",
                         f"CUDA_VISIBLE_DEVICES=GPU-{self.device['uuid']}"])
            subprocess.run([*side.prefix, control, "-d"], check=True)
            try:
                yield side
            finally:
                subprocess.run([*side.prefix, control], input=b"quit\n",
                               timeout=COMMAND_SECONDS)

    def ask_card(self, fields: str) -> list[float]:
        return [float(value) for value in Side([]).output(
            "nvidia-smi", f"--id=GPU-{self.device['uuid']}",
            "--format=csv,noheader,nounits",
            f"--query-gpu={fields}").split(",")]

    def utilization(self) -> float:
        return self.ask_card("utilization.gpu")[0]

    def power_limits(self) -> list[float]:
        """An NVIDIA card's limit and its default, in watts, if it has any."""
        if "cuda" not in self.device:
            return []
        try:
            return self.ask_card("power.limit,power.default_limit")
        except (OSError, RuntimeError, ValueError):
            return []

    def on_gpu(self, target: Target) -> Optional[Target]:
        return target if self.gpu else None

    def servers(self) -> list[int]:
        assert self.daemon.process
        pid = self.daemon.process.pid
        return [pid, *processes.descendants(pid)]

    def forwarding(self) -> Side:
        return Side([*self.half.prefix[:-1], "--forward-cuda", "--"])

    def guest(self, vgpu: Tenant) -> Side:
        """Each command boots a guest of its own, with our PATH.

        Forwarded CUDA must not pass for isolated, so the node is checked.
        """
        if not (CACHE / "qemu/packages").exists():
            raise Unavailable("a guest needs 'scripts/setup vm'")
        # The first folder of the guest's own PATH has our nvidia-smi.
        script = ("ls /dev/nvidiactl >/dev/null && " * self.isolated +
                  'PATH=${PATH%%:*}:$0 exec "$@"')
        enter = ["sh", "-c", script, os.environ["PATH"]]
        # It would take minutes to compile Python that has no bytecode yet.
        bytecode = f"PYTHONPYCACHEPREFIX={sys.pycache_prefix or ''}"
        size = ["--memory", "8G", "--cpus", str(max(processes.COUNT // 4, 1))
                ] if self.isolated else ["--memory", "4G"]
        return Side(["env", f"XDG_CACHE_HOME={CACHE.parent}",
                     f"VGPU_BUILD={BUILD}", "guest-run", *size, vgpu.uuid,
                     "--", *enter, "env", bytecode])

    def remote(self, *options: str) -> Side:
        """Our vGPU, as another machine would reach it, but over loopback."""
        file = self.scratch / "credential"
        file.write_text(self.daemon.ok("export", self.half.uuid, *options))
        return Side(["vgpuctl", "run", "--remote", str(file), "--"])

    @contextlib.contextmanager
    def shaped(self, mbits: int, one_way_ms: float) -> Iterator[Side]:
        _, port = split(self.daemon.request("hello")["result"]["listen"])
        with subprocess.Popen(
                ["vgpu-shape", str(port), str(mbits), str(one_way_ms)],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE) as link:
            assert link.stdout
            yield self.remote("--address",
                              f"127.0.0.1:{int(link.stdout.readline())}")

    def pocl_remote(self) -> Side:
        pocld = shutil.which(os.environ.get("POCLD", "pocld"))
        if self.gpu:
            raise Unavailable("PoCL-Remote is the peer on the CPU only")
        if not pocld:
            raise Unavailable("there is no pocld on PATH or in $POCLD")
        library = Path(pocld).resolve().parents[1] / "lib/libpocl.so.2"
        return Side(["bwrap", "--dev-bind", "/", "/", "--unshare-net",
                     "--unshare-pid", "--proc", "/proc", "--die-with-parent",
                     "env", self.vendors("remote", str(library)),
                     str(Path(__file__).with_name("with-pocld")), pocld])
