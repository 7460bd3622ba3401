# SPDX-License-Identifier: MIT
"""A direct client of a vGPU, on either mediator."""

import ctypes
import fcntl
import mmap
import os
import signal
import socket
import stat
import struct
import subprocess
import sys
from typing import Any, Callable, NamedTuple, Optional

import chardev
import ktap
from chardev import UAPI, Request

GET_ACTIVITY = chardev.request(2, 0x04,
                               "QQI4x" + "I4xQ" * UAPI["ACTIVITY_PROCESSES"])
OPEN_DIRECT = chardev.request(0, 0x13)
RATIONED = 1 << 0
CLONE_NEWNS, CLONE_NEWUSER, CLONE_NEWPID = 0x20000, 0x10000000, 0x20000000

# Takes the lease, and never answers again.
HOG = """
import sys, direct
client = direct.Client(sys.argv[1]).open()
client.report("WANT")
while not client.status()[1]:
    pass
print(flush=True)
sys.stdin.read()
"""


class Activity(NamedTuple):
    busy_ns: int
    slices: int
    processes: dict[int, int]


class Client:
    def __init__(self, path: str) -> None:
        self.link = None
        self.page: Optional[mmap.mmap] = None
        self.fds: list[int] = []
        if stat.S_ISSOCK(os.stat(path).st_mode):
            self.link = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
            self.link.settimeout(60)
            self.connect(self.link, path)
        else:
            self.fds.append(os.open(path, os.O_RDWR))

    def connect(self, link: socket.socket, path: str) -> None:
        link.connect(path)

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: Any) -> None:
        self.close()

    def close(self) -> None:
        for thing in self.page, self.link:
            if thing is not None:
                thing.close()
        while self.fds:
            os.close(self.fds.pop())

    def call(self, what: Request, *values: int) -> tuple[Any, ...]:
        number, layout = what
        data = bytearray(struct.pack(layout, *values) if values else
                         struct.calcsize(layout))
        if not self.link:
            fcntl.ioctl(self.fds[0], number, data)
            return struct.unpack(layout, data)
        self.link.send(struct.pack("Ii", number, 0) + data)
        if what in (chardev.REPORT, chardev.UNCHARGE):
            return ()
        reply, fds, _, _ = socket.recv_fds(self.link, 1 << 16, 1)
        self.fds += fds
        if result := struct.unpack_from("4xi", reply)[0]:
            raise OSError(-result, os.strerror(-result))
        return struct.unpack_from(layout, reply, 8)

    def open(self) -> "Client":
        self.call(OPEN_DIRECT)
        return self.map_status()

    def map_status(self) -> "Client":
        size, offset, *_ = self.call(chardev.QUERY)
        self.page = mmap.mmap(self.fds[0], size, prot=mmap.PROT_READ,
                              offset=offset)
        return self

    def status(self) -> tuple[int, ...]:
        """The state, and the lease's generation and last revoked."""
        assert self.page is not None
        return struct.unpack_from("I4xQ16xQ", self.page)

    def is_rationed(self) -> bool:
        assert self.page is not None
        return bool(struct.unpack_from("4xI", self.page)[0] & RATIONED)

    def report(self, name: str, generation: int = 0, copied: int = 0) -> None:
        self.call(chardev.REPORT, generation, copied, UAPI[f"GATE_{name}"], 0)

    def activity(self) -> Activity:
        busy_ns, slices, count, *rest = self.call(GET_ACTIVITY)
        return Activity(busy_ns, slices,
                        dict(zip(rest[:2 * count:2], rest[1::2])))


def in_a_child(action: Callable[[], None]) -> None:
    """Raises here the OSError that it raises there."""
    if not (child := os.fork()):
        try:
            action()
            os._exit(0)
        except OSError as error:
            os._exit(error.errno or 255)
        finally:
            os._exit(255)
    if code := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
        raise OSError(code, os.strerror(code))


class Contained(Client):
    """A process in a new PID namespace opens its channel, and we keep that."""

    def connect(self, link: socket.socket, path: str) -> None:
        self.path = path

    def open(self) -> Client:
        def inside() -> None:
            if self.link:
                self.link.connect(self.path)
            self.call(OPEN_DIRECT)

        def launch() -> None:
            assert not ctypes.CDLL(None).unshare(CLONE_NEWUSER | CLONE_NEWPID)
            in_a_child(inside)

        in_a_child(launch)
        return self.map_status()


def check_killing(hogged: str, neighbouring: str) -> None:
    """Needs kill_hung_direct, and a hang timeout of 100 ms."""
    with Client(neighbouring) as neighbour, subprocess.Popen(
            [sys.executable, "-c", HOG, hogged], stdin=subprocess.PIPE,
            stdout=subprocess.PIPE) as hog:
        try:
            assert hog.stdout and hog.stdout.readline()
            hog.send_signal(signal.SIGSTOP)
            os.waitpid(hog.pid, os.WUNTRACED)
            neighbour.open().report("WANT")
            ktap.wait_for(lambda: neighbour.activity().busy_ns > 5e8,
                          "five timeouts")
            assert hog.poll() is None, "it was killed while it was stopped"
            hog.send_signal(signal.SIGCONT)
            assert hog.wait(60) == -signal.SIGKILL
        finally:
            hog.kill()
