# SPDX-License-Identifier: MIT
"""Runs commands in a VM through QEMU's guest agent."""

import base64
import itertools
import json
import socket
import subprocess
import threading
import time
from pathlib import Path
from typing import Any, Optional

Result = subprocess.CompletedProcess[str]

SECONDS = 600  # for a boot or a command, on a busy, emulated machine
CHECK_SECONDS = 3


class Agent:
    """A subclass says how to tell that the VM has gone."""

    def __init__(self) -> None:
        self.link: Optional[socket.socket] = None
        self.lock = threading.Lock()
        self.ids = itertools.count(1)
        self.received = b""

    def check_alive(self) -> None:
        raise NotImplementedError

    def connect(self, path: Path) -> None:
        self.disconnect()
        self.link = socket.socket(socket.AF_UNIX)
        self.link.connect(str(path))
        self.link.settimeout(CHECK_SECONDS)

    def disconnect(self) -> None:
        if self.link:
            self.link.close()
        self.link, self.received = None, b""

    def receive(self, number: int, deadline: float) -> Any:
        """The reply with that id, or None if the deadline passes."""
        assert self.link
        while time.monotonic() < deadline:
            line, whole, rest = self.received.partition(b"\n")
            if whole:
                self.received = rest
                # Replies from before a restart may be cut short.
                if line.rstrip().endswith(b'"id": %d}' % number):
                    return json.loads(line)
                continue
            try:
                more = self.link.recv(1 << 16)
            except (TimeoutError, ConnectionError):
                more = None
            if more:
                self.received += more
            else:
                self.check_alive()
        return None

    def ask(self, command: str, arguments: Any, seconds: float) -> Any:
        with self.lock:
            assert self.link, "the VM is not running"
            number = next(self.ids)
            request = {"execute": command, "arguments": arguments,
                       "id": number}
            try:
                self.link.sendall(json.dumps(request).encode() + b"\n")
            except OSError:
                self.check_alive()
                raise
            return self.receive(number, time.monotonic() + seconds)

    def call(self, command: str, arguments: Any) -> Any:
        reply = self.ask(command, arguments, SECONDS)
        assert reply and "return" in reply, f"{command}: {reply or 'no reply'}"
        return reply["return"]

    def await_agent(self) -> None:
        """What is sent before the guest opens its port may be dropped."""
        deadline = time.monotonic() + SECONDS
        while not self.ask("guest-ping", {}, 3 * CHECK_SECONDS):
            assert time.monotonic() < deadline, "the VM's agent never answered"

    def spawn(self, command: str, input: str = "") -> int:
        arguments = {"path": "/bin/sh", "arg": ["-ec", command],
                     "capture-output": True}
        if input:
            arguments["input-data"] = base64.b64encode(input.encode()).decode()
        return int(self.call("guest-exec", arguments)["pid"])

    def poll(self, pid: int) -> Optional[Result]:
        """The outcome, once the command has ended and closed its output."""
        status = self.call("guest-exec-status", {"pid": pid})
        if not status["exited"]:
            return None
        out, err = (base64.b64decode(status.get(name, "")).decode(
            errors="replace") for name in ("out-data", "err-data"))
        return subprocess.CompletedProcess(
            [], status.get("exitcode", -status.get("signal", 0)), out, err)

    def attempt(self, command: str, input: str = "",
                timeout: float = SECONDS) -> Result:
        pid = self.spawn(command, input)
        start = time.monotonic()
        while not (result := self.poll(pid)):
            taken = time.monotonic() - start
            assert taken < timeout, f"'{command}' took over {timeout:g} s"
            time.sleep(min(0.05 + taken / 8, 2))
        return result

    def run(self, command: str, input: str = "",
            timeout: float = SECONDS) -> str:
        """Returns the output, and raises unless the command succeeds."""
        result = self.attempt(command, input, timeout)
        assert not result.returncode, (
            f"'{command}' exited with {result.returncode}:\n"
            f"{result.stdout}{result.stderr}")
        return result.stdout.strip()
