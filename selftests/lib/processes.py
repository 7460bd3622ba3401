# SPDX-License-Identifier: MIT
"""What /proc says about a process and those that it started."""

import contextlib
import os
import time
from pathlib import Path
from typing import Iterable, Sequence

COUNT = len(os.sched_getaffinity(0))  # of processors


def everyone() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def command_line(pid: int) -> list[str]:
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        text = Path(f"/proc/{pid}/cmdline").read_text(errors="replace")
        return text.split("\0")[:-1]
    return []


def status(pid: int) -> list[str]:
    """The fields of /proc/PID/stat from the state on; none once it is gone."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        text = Path(f"/proc/{pid}/stat").read_text(errors="replace")
        return text.rpartition(")")[2].split()
    return []


def running(pid: int) -> bool:
    return status(pid)[:1] not in ([], ["Z"])


def stopped(pid: int) -> bool:
    """Every thread of it is."""
    states = {state for task in Path(f"/proc/{pid}/task").glob("*")
              for state in status(int(task.name))[:1]}
    return states == {"T"}


def descendants(root: int) -> list[int]:
    children: dict[int, list[int]] = {}
    for pid in everyone():
        if fields := status(pid):
            children.setdefault(int(fields[1]), []).append(pid)
    family = [root]
    for pid in family:
        family += children.get(pid, [])
    return family[1:]


def start_seconds(pid: int) -> float:
    """When it started, since the boot."""
    return int(status(pid)[19]) / os.sysconf("SC_CLK_TCK")


def cpu_seconds(pids: Iterable[int]) -> float:
    ticks = sum(int(field) for pid in pids for field in status(pid)[11:13])
    return ticks / os.sysconf("SC_CLK_TCK")


def thread_seconds(pids: Iterable[int], prefix: str = "") -> float:
    """The exact CPU time of their living threads whose names start so."""
    ns = 0
    for pid in pids:
        for task in Path(f"/proc/{pid}/task").glob("*"):
            with contextlib.suppress(OSError):
                if (task / "comm").read_text().startswith(prefix):
                    ns += int((task / "schedstat").read_text().split()[0])
    return ns / 1e9


def sleeps(pids: Sequence[int], prefix: str) -> bool:
    """Whether those threads have run, and do not for a tenth of a second."""
    before = thread_seconds(pids, prefix)
    time.sleep(0.1)
    return 0 < before == thread_seconds(pids, prefix)


def wakes_rarely(pids: Sequence[int], name: str, most: int) -> bool:
    """Whether those threads run at most so often in a second with no stall."""
    def runs() -> int:
        return sum(int((task / "schedstat").read_text().split()[2])
                   for pid in pids
                   for task in Path(f"/proc/{pid}/task").glob("*")
                   if (task / "comm").read_text().strip() == name)

    with contextlib.suppress(OSError):
        before, start = runs(), time.monotonic()
        for _ in range(20):
            time.sleep(0.05)
        return 0 < runs() - before <= most and time.monotonic() < start + 1.2
    return False


def resident_bytes(pids: Iterable[int]) -> int:
    pages = sum(int(field) for pid in pids for field in status(pid)[21:22])
    return pages * os.sysconf("SC_PAGE_SIZE")
