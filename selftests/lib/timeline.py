# SPDX-License-Identifier: MIT
"""Runs `vgpuctl trace`, and reads its file by the rules of Chrome's format."""

import collections
import json
import signal
import subprocess
import tempfile
from typing import Any, NamedTuple

from daemon import Host


class Slice(NamedTuple):
    """In nanoseconds of CLOCK_MONOTONIC. An instant ends where it starts."""
    start: int
    end: int
    name: str


class Timeline:
    """Tracks go by "DEVICE/THREAD". Raises where a viewer would drop data."""

    def __init__(self, text: str) -> None:
        document = json.loads(text)
        self.dropped: int = document["otherData"]["dropped_events"]
        self.gaps: list[tuple[int, int]] = []  # when, and how many events
        self.tracks: dict[str, list[Slice]] = collections.defaultdict(list)
        devices, threads = {}, {}
        for event in document["traceEvents"]:
            thread = event["pid"], event["tid"]
            start = round(1000 * event.get("ts", 0))
            if event["name"] == "process_name":
                devices[event["pid"]] = event["args"]["name"]
            elif event["name"] == "thread_name":
                assert thread not in threads, event
                threads[thread] = self.tracks[
                    f"{devices[event['pid']]}/{event['args']['name']}"]
            elif event.get("s") == "g":
                self.gaps.append((start, event["args"]["count"]))
            else:
                length = round(1000 * event["dur"]) if "dur" in event else 0
                assert event["ph"] == ("X" if length > 0 else "i"), event
                threads[thread].append(
                    Slice(start, start + length, event["name"]))
        for track in self.tracks.values():
            track.sort(key=lambda piece: (piece.start, -piece.end))
            check_nesting(track)

    def slices(self, track: str, name: str) -> list[Slice]:
        return [piece for piece in self.tracks[track] if piece.name == name]


def check_nesting(track: list[Slice]) -> None:
    around: list[Slice] = []
    for piece in track:
        while around and around[-1].end <= piece.start:
            around.pop()
        assert not around or piece.end <= around[-1].end, \
            f"{piece} straddles the end of {around[-1]}"
        around.append(piece)


class Tracer:
    """Records from when it is made until finish()."""

    def __init__(self, host: Host) -> None:
        self.file = tempfile.NamedTemporaryFile("r")
        self.process = subprocess.Popen(
            [f"{host.bin}/vgpuctl", "trace", self.file.name], env=host.env,
            stderr=subprocess.PIPE, text=True)
        assert self.process.stderr
        self.messages = self.process.stderr.readline()
        assert self.messages.startswith("Tracing"), self.messages

    def __enter__(self) -> "Tracer":
        return self

    def __exit__(self, *_: Any) -> None:
        with self.file, self.process:
            self.process.kill()

    def wait(self, status: int) -> Timeline:
        self.messages = self.process.communicate(timeout=60)[1]
        assert self.process.returncode == status, self.messages
        return Timeline(self.file.read())

    def finish(self) -> Timeline:
        self.process.send_signal(signal.SIGINT)
        return self.wait(0)
