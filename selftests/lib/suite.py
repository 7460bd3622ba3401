# SPDX-License-Identifier: MIT
"""Finds the test programs, decides where each runs, and runs one."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import tapfile
from tapfile import FAIL, Case

SELFTESTS = Path(__file__).resolve().parents[1]
TOP = SELFTESTS.parent
BUILD = TOP / os.environ.get("VGPU_TEST_BUILD", "build")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or
             Path.home() / ".cache") / "vgpu"

HERE = "here"
KERNELS = ("6.1", "6.12", "7")
# As a nested guest Linux 7 crashes under emulation, so it boots here, over
# vfio-user.
CURRENT_GUEST = "7-guest"
PLACES = (HERE, *KERNELS, CURRENT_GUEST)
SYSTEM = "system"  # such a test runs here, and boots the system VM itself
DEBUG = "debug"  # the kernel with KASAN and lockdep
DEBUG_GUEST = "debug-guest"  # that kernel in a guest
SOAK = "soak"
CLUSTER = "cluster"  # Kubernetes runs here, and its node in a host VM
LABS = "labs"  # here, with JupyterHub and Slurm installed
ENGINES = "engines"  # a host VM with Docker, Apptainer and LXC
ASKED_FOR = (SYSTEM, DEBUG, DEBUG_GUEST, SOAK, CLUSTER, LABS, ENGINES)
# The host VM's kernel, and its guests'. Checkers on both are too slow.
VMS = {**{kernel: (kernel, kernel) for kernel in KERNELS},
       DEBUG: (DEBUG, KERNELS[0]), DEBUG_GUEST: (KERNELS[0], DEBUG),
       ENGINES: (KERNELS[0], KERNELS[0])}
FOLDERS = {
    "kmod/debug/": (DEBUG,),
    "kmod/host/test_daemon": (KERNELS[0],),
    "kmod/host/": (*KERNELS, DEBUG),
    "vms/test_cuda": (HERE, KERNELS[0]),
    "vms/test_nvidia": (HERE, KERNELS[0], CURRENT_GUEST, DEBUG_GUEST),
    "vms/test_device": (HERE, *KERNELS, DEBUG),
    "vms/": (HERE, *KERNELS[:2], CURRENT_GUEST, DEBUG, DEBUG_GUEST),
    "soak/": (SOAK,),
    "labs/test_engines": (ENGINES,),
    "labs/": (LABS,),
    "kubernetes/": (CLUSTER,),
    "hostile/test_sandbox": (HERE, KERNELS[0]),
    "hostile/test_floods": (HERE, KERNELS[0]),
    "qemu-configs/": KERNELS[:2],
    "operator/": (SYSTEM,),
    "libvgpu/cuda/test_steering": (HERE, KERNELS[0]),
    "libvgpu/nvidia/test_isolated": (HERE, KERNELS[0]),
    "remote/test_use": (HERE, KERNELS[0]),
    "containers/": (KERNELS[0],),
    "lockout/": KERNELS,
    "daemon/vgpuctl/": (HERE, KERNELS[0]),
    "sharing/test_allow.py": (HERE, KERNELS[0]),
    "sharing/test_lifetime.py": (HERE, KERNELS[0]),
    "tenants/": (HERE, KERNELS[0]),
}
# These count work over time or flood the machine, so they run alone.
TIMED = ("hostile/test_floods", "libvgpu/cuda/test_gate", "elastic/test_pipes",
         "daemon/vgpud/test_private", "remote/test_credentials")
# Under emulation these take minutes, so they need --all or their name. Each
# also runs here, or on another kernel.
LONG: dict[str, tuple[str, ...]] = {
    "6.1": ("libvgpu/nvidia/",
            "hostile/", "remote/", "sharing/", "tenants/test_policies",
            "tenants/test_shares", "tenants/test_space", "tenants/test_paging",
            "tenants/test_move", "tenants/test_restart",
            "vms/test_cuda", "vms/test_nvidia"),
    **dict.fromkeys(KERNELS[1:], ("kmod/host/test_fuzz",
                                  "kmod/host/test_races",
                                  "kmod/host/test_watchdog", "lockout/")),
}
# These boot a guest, whose driver must be built first.
WITH_GUESTS = ("vms/test_cuda", "vms/test_guest", "vms/test_nvidia")
ON_A_VGPU = "libvgpu/opencl/"

# Whoever locks this keeps the processors busy, and the timed tests wait.
BUSY = BUILD / "busy"

OUTPUT_MAX = 1 << 20
UNWIND_SECONDS = 10

KERNEL_WARNING = re.compile(
    r"WARNING:|BUG:|kernel BUG|Oops|UBSAN:|general protection fault|"
    r"Kernel panic|Call Trace:|blocked for more than|refcount_t:|"
    r"unreferenced object")
# A cgroup that keeps its limit prints a trace as well, and that is no fault.
CGROUP_OOM = re.compile(r"(invoked oom-killer.*\n(?:.*\n){1,3})Call Trace:"
                        r"(?=(?:.*\n){1,8}.*mem_cgroup_out_of_memory)")
# Linux 6.1 warns by itself when a test makes an allocation fail as VFIO makes
# a group, or as netlink takes a large request.
INJECTED = re.compile(
    r"WARNING: .* vfio_group_release\+.*\n(?:.*\n){1,24}?"
    r"Call Trace:(?=(?:.*\n){1,12}.*vfio_create_group\+)|"
    r"vmalloc error: .*\n(?:.*\n){1,3}"
    r"Call Trace:(?=(?:.*\n){1,24} vmalloc\+.*\n(?: \?.*\n)* netlink_sendmsg)")
# What Linux lost before it started init, when no module could be loaded yet.
BOOT_LEAK = re.compile(r'unreferenced object.*\n  comm "swapper/0", pid 1,')
KMEMLEAK = Path("/sys/kernel/debug/kmemleak")
KMEMLEAK_AGE_SECONDS = 5

started: "set[subprocess.Popen[bytes]]" = set()


class Report(NamedTuple):
    test: str
    cases: list[Case]
    seconds: float = 0
    output: str = ""


def find() -> list[str]:
    return sorted(str(path.relative_to(SELFTESTS))
                  for path in SELFTESTS.rglob("test_*")
                  if path.suffix in (".c", ".py", ".sh"))


def places(test: str) -> tuple[str, ...]:
    return next((where for folder, where in FOLDERS.items()
                 if test.startswith(folder)), (HERE,))


def search_path() -> str:
    """The programs under test come first, and then the tests' own tools."""
    tools = BUILD / "user/selftests"
    return os.pathsep.join([str(BUILD / "stage/bin"), str(tools / "bench"),
                            str(tools / "tenants"), str(tools / "hostile"),
                            str(tools / "rewrite"),
                            str(tools / "compare/graphics"),
                            str(TOP / "qemu-configs"),
                            os.environ["PATH"]])


def is_vm(place: str) -> bool:
    return place in VMS


def environment(place: str, scratch: str) -> dict[str, str]:
    env = dict(os.environ,
               PATH=search_path(),
               PYTHONPATH=str(SELFTESTS / "lib"),
               CMOCKA_MESSAGE_OUTPUT="TAP",
               TMPDIR=scratch,
               VGPU_BUILD=str(BUILD),
               VGPU_TEST_BUILD=str(BUILD),
               VGPU_TEST_MEDIATOR="userspace"
               if place in (HERE, CURRENT_GUEST, SOAK, LABS) else "kernel")
    if place == CURRENT_GUEST:
        env["VGPU_GUEST_KERNEL"] = KERNELS[-1]
    if not is_vm(place):
        # A vgpud that serves this machine's users is not ours to test.
        env.update(VGPU_RUNTIME_DIR=f"{scratch}/run", XDG_RUNTIME_DIR=scratch,
                   XDG_STATE_HOME=f"{scratch}/state")
    return env


def command(test: str) -> list[str]:
    path = SELFTESTS / test
    if path.suffix == ".c":
        argv = [str(BUILD / "user/selftests" / test[:-2])]
        if not os.path.exists(argv[0]):
            raise FileNotFoundError(f"{argv[0]} is not built: run 'make "
                                    "check', and see that Meson lists it")
    else:
        argv = [sys.executable if path.suffix == ".py" else "bash", str(path)]
    if test.startswith(ON_A_VGPU):
        return ["vgpuctl", "run", "--profile", "time-1of4", "--", *argv]
    return argv


def end(process: "subprocess.Popen[bytes]") -> None:
    """Ends a process that leads its own group, with all that it started."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, number)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(UNWIND_SECONDS)
    started.discard(process)


def end_all() -> None:
    """For a runner that is interrupted, since its threads do not unwind."""
    while started:
        end(started.pop())


def execute(argv: list[str], env: dict[str, str],
            timeout: float) -> tuple[list[Case], str]:
    # A pipe would make us wait for any child that keeps it open.
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(argv, env=env, cwd=TOP, stdout=log,
                                   stderr=log, stdin=subprocess.DEVNULL,
                                   start_new_session=True)
        started.add(process)
        status = None
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                status = process.wait(timeout)
        finally:
            end(process)
        log.seek(0)
        output = log.read().decode(errors="replace")
    cases = tapfile.parse(output, status or 0)
    if status is None:
        cases = [case for case in cases if case.name != "(program)"]
        cases.append(Case("(program)", FAIL, f"timed out after {timeout:g} s"))
    return cases, output[-OUTPUT_MAX:]


def run(test: str, place: str, timeout: float) -> Report:
    start = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="vgpu-",
                                     ignore_cleanup_errors=True) as scratch:
        # Tests that drop their privileges must still reach their files.
        os.chmod(scratch, 0o711)
        try:
            cases, output = execute(command(test),
                                    environment(place, scratch), timeout)
        except OSError as error:
            cases, output = [Case("(program)", FAIL, str(error))], ""
    return Report(test, cases, time.monotonic() - start, output)


def read_kernel_log(kmsg: int) -> list[str]:
    """The records that have come since the last call."""
    lines: list[str] = []
    while True:
        try:
            record = os.read(kmsg, 8192).decode(errors="replace")
        except BrokenPipeError:
            lines.append("WARNING: the kernel's log overflowed")
        except BlockingIOError:
            return lines
        else:
            lines.append(record.partition(";")[2].partition("\n")[0])


def find_leaks() -> list[str]:
    """What kmemleak has found since the last call, as lines for the log."""
    # It reports an object that is 5 s old, at the second scan that misses it.
    time.sleep(KMEMLEAK_AGE_SECONDS)
    for _ in range(2):
        KMEMLEAK.write_text("scan")
    found = KMEMLEAK.read_text().splitlines()
    KMEMLEAK.write_text("clear")
    return found


def judge_kernel_log(report: Report, lines: list[str]) -> Report:
    text = INJECTED.sub("", CGROUP_OOM.sub(r"\1", "\n".join(lines)))
    text = BOOT_LEAK.sub("", text)
    warning = next(filter(KERNEL_WARNING.search, text.splitlines()), "")
    return report._replace(
        cases=report.cases + [Case("(kernel)", FAIL, warning)] * bool(warning),
        output=report.output + "".join(f"# kernel: {x}\n" for x in lines))
