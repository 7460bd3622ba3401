# SPDX-License-Identifier: MIT
"""Drives vgpu-load, for tests and benchmarks that count the work done."""

import bisect
import signal
import subprocess
import threading
import time
from typing import Any, Optional, Sequence

from ktap import wait_for

READY_SECONDS = 180  # a first compile on a busy, emulated machine


class Load:
    """A vgpu-load that gets ready at once, and works from go() to finish()."""

    def __init__(self, prefix: Sequence[str], *options: str,
                 program: Sequence[str] = ("vgpu-load",)) -> None:
        self.process = subprocess.Popen(
            [*prefix, *program, "--wait", "--seconds", "600", *options],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT, text=True, errors="replace")
        self.steps: Optional[str] = None
        self.samples: list[tuple[float, int]] = []
        self.timing_ms: list[float] = []  # p50, p99 and the longest stall
        self.turns: list[float] = []
        self.stopped = self.verified = False
        self.messages = ""
        self.reader = threading.Thread(target=self.read, daemon=True)
        self.reader.start()

    def __enter__(self) -> "Load":
        return self

    def __exit__(self, *_: Any) -> None:
        self.process.kill()
        self.wait()

    def read(self) -> None:
        assert self.process.stdout
        with self.process.stdout as lines:
            for line in lines:
                word, *values = line.split() or [""]
                if word == "ready":
                    self.steps = values[0]
                elif word == "work":
                    self.samples.append((float(values[0]), int(values[1])))
                elif word == "timing":
                    self.timing_ms = [float(us) / 1000 for us in values]
                elif word == "turn":
                    self.turns.append(float(values[0]))
                elif word == "verified":
                    self.verified = True
                else:
                    self.messages += line

    def alive(self) -> bool:
        """Raises, with the program's own words, if it has ended."""
        if not self.reader.is_alive():
            raise AssertionError(f"vgpu-load ended with status {self.wait()}:"
                                 f"\n{self.messages}")
        return True

    def ready(self) -> str:
        """Waits for it, and returns the --steps that repeats its kernel."""
        wait_for(lambda: self.steps or not self.alive(),
                 "vgpu-load to be ready", READY_SECONDS)
        return str(self.steps)

    def release(self) -> None:
        self.ready()
        assert self.process.stdin
        self.process.stdin.write("\n")
        self.process.stdin.flush()

    def go(self) -> None:
        self.release()
        self.progress()

    def progress(self, seconds: float = 0) -> None:
        """Waits until it has done work in the time after `seconds` more."""
        after = time.monotonic() + seconds
        wait_for(lambda: self.alive() and len(self.samples) > 1 and
                 self.samples[-2][0] > after,
                 "vgpu-load to get work done", 60 + seconds)

    def work_at(self, moment: float) -> float:
        at = bisect.bisect(self.samples, (moment, 0))
        (start, done), (end, more) = self.samples[at - 1], self.samples[at]
        return done + (more - done) * (moment - start) / (end - start)

    def wait(self) -> int:
        status = self.process.wait(60)
        self.reader.join(60)
        assert self.process.stdin
        self.process.stdin.close()
        return status

    def pause(self) -> None:
        self.process.send_signal(signal.SIGSTOP)

    def resume(self, seconds: float = 0) -> None:
        self.process.send_signal(signal.SIGCONT)
        self.progress(seconds)

    def stop(self) -> None:
        if not self.stopped:
            self.process.terminate()
        self.stopped = True

    def finish(self) -> None:
        """Stops it, and raises unless all of its results were right."""
        self.stop()
        if self.wait() or not self.verified:
            raise AssertionError(f"vgpu-load failed:\n{self.messages}")


def rates(loads: Sequence[Load], seconds: float) -> list[float]:
    """The work per second of running loads, over the same stretch of time."""
    start = time.monotonic()
    for load in loads:
        load.progress(max(start + seconds - time.monotonic(), 0))
    return [(load.work_at(start + seconds) - load.work_at(start)) / seconds
            for load in loads]
