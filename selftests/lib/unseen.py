# SPDX-License-Identifier: MIT
"""Work that runs on the fake card while its steerer sleeps."""

import time
from typing import Callable, Sequence

import ktap
import processes

UNSEEN_MS = 70
# That keeps it awake for 6 s. Any other work does for one.
WARY_SECONDS = 5
# Asleep it looks at the trace 5 times a second, and awake it reports 20 times.
ASLEEP_RUNS = 9


def seconds_awake(pids: Sequence[int], work: Callable[[], object]) -> float:
    """From `work`, which comes in their steerer's sleep, to its next sleep."""
    def await_sleep() -> None:
        ktap.wait_for(lambda: processes.wakes_rarely(
            pids, "vgpu-steer", ASLEEP_RUNS), "its sleep", 120)

    await_sleep()
    start = time.monotonic()
    work()
    await_sleep()
    return time.monotonic() - start
