# SPDX-License-Identifier: MIT
"""Forgotten notebooks, more than fit on their card."""

import contextlib
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Iterator
from unittest import mock

import cuda_groups
from daemon import Daemon
from figure import Figure, Figures, under
from tenant import Tenant
from testbed import Testbed

COUNT, FIT = 8, 3
HELD_GIB = 2
# A context, PyTorch's code and the tensors that a check compares with.
BESIDES_MIB = 960
# Nobody runs a cell in each of eight notebooks at once.
PAUSE_SECONDS = 5
PROGRAM = str(Path(__file__).with_name("notebook_load.py"))


class Notebook:
    def __init__(self, tenant: Tenant, process: "subprocess.Popen[str]"
                 ) -> None:
        self.tenant, self.process = tenant, process
        self.await_result()

    def await_result(self) -> None:
        assert self.process.stdout
        said = self.process.stdout.readline()
        assert said == "True\n", f"a notebook has lost its tensors: {said!r}"

    def run(self, cell: str) -> float:
        """The seconds until its result."""
        began = time.monotonic()
        print(cell, file=self.process.stdin, flush=True)
        self.await_result()
        return time.monotonic() - began


@contextlib.contextmanager
def notebook(seed: int) -> Iterator[Notebook]:
    with Tenant("time-1of1", "--device", "gpu0") as tenant, subprocess.Popen(
            [*tenant.prefix, sys.executable, PROGRAM, str(HELD_GIB << 10),
             str(seed)], text=True, stdin=subprocess.PIPE,
            stdout=subprocess.PIPE) as process:
        try:
            yield Notebook(tenant, process)
        finally:
            process.kill()


def wake(own: Notebook) -> float:
    time.sleep(PAUSE_SECONDS)
    assert not own.tenant["memory_resident_bytes"], (
        f"it has not left: {own.tenant['processes']}")
    seconds = own.run("sum")
    own.run("check")
    return seconds


def torch_notebooks(testbed: Testbed) -> Figures:
    """eight notebooks of 2 GiB, where three fit"""
    cuda_groups.need(testbed, "torch")
    room = FIT * ((HELD_GIB << 10) + BESIDES_MIB) << 20
    config = (f"[device]\nreserve = {testbed.device['memory_bytes'] - room}\n"
              f"overcommit = {COUNT}00%\n")
    with (Daemon(config=config) as host, mock.patch.dict(os.environ, host.env),
          contextlib.ExitStack() as stack):
        all_of = [stack.enter_context(notebook(seed)) for seed in range(COUNT)]
        awake = statistics.median(all_of[-1].run("sum") for _ in range(5))
        waits = [wake(own) for own in all_of * 2]
    for name, seconds in (("median", statistics.median(waits)),
                          ("longest", max(waits))):
        yield Figure(f"the first result after a wake, {name}", "s", awake,
                     seconds, under(2 * HELD_GIB), "a resident one")


GROUPS = (torch_notebooks,)
