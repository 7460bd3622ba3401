# SPDX-License-Identifier: MIT
"""Both ends of a channel, written from the ABI's text and not with libvgpu."""

import mmap
import os
import select
import socket
import struct
from typing import Any, NamedTuple

import ktap
from daemon import Daemon


def ioctl(direction: int, number: int, size: int) -> int:
    return direction << 30 | size << 16 | 0xB9 << 8 | number


GET_INFO = ioctl(2, 0x00, 112)
GET_CAPABILITIES = ioctl(3, 0x01, 16)
WINDOW_QUERY = ioctl(3, 0x03, 24)
OPEN_CHANNEL = ioctl(0, 0x10, 0)
WINDOW_ALLOC = ioctl(3, 0x11, 24)
WINDOW_FREE = ioctl(1, 0x12, 24)
OPEN_DIRECT = ioctl(0, 0x13, 0)
WINDOW_SHARE = ioctl(3, 0x14, 32)
REPORT = ioctl(1, 0x21, 24)
CHARGE_MEMORY = ioctl(1, 0x22, 16)
UNCHARGE_MEMORY = ioctl(1, 0x23, 16)
CHARGE_COPY = ioctl(3, 0x24, 16)
CHARGE_BUFFER = ioctl(1, 0x25, 16)
GET_EVENTS = ioctl(0, 0x80, 0)
GET_SPARE = ioctl(3, 0x83, 24)

WAITING, LIVE, CLIENT_GONE, WORKER_GONE, NO_WORKER, HUNG, DESTROYED = range(7)
WANT, IDLE, DRAINED, DRAINED_WANT, PAGED, PAGING_FAILED = range(6)
OPEN_ENDED, METER_COPIES = 1, 2


class Reply(NamedTuple):
    result: int
    data: bytes
    fds: list[int]


class Status(NamedTuple):
    state: int
    generation: int
    flags: int
    revoked: int
    paging: int


class End:
    def __init__(self, link: socket.socket) -> None:
        link.settimeout(60)
        self.link = link
        self.fds: list[int] = []

    def __enter__(self) -> "End":
        return self

    def __exit__(self, *_: Any) -> None:
        self.close()

    def close(self) -> None:
        self.link.close()
        while self.fds:
            os.close(self.fds.pop())

    def send(self, cmd: int, argument: bytes = b"") -> None:
        self.link.send(struct.pack("Ii", cmd, 0) +
                       argument.ljust(cmd >> 16 & 0x3fff, b"\0"))

    def call(self, cmd: int, argument: bytes = b"") -> Reply:
        self.send(cmd, argument)
        data, fds, _, _ = socket.recv_fds(self.link, 1 << 16, 8)
        self.fds += fds
        if not data:
            raise BrokenPipeError
        echoed, result = struct.unpack_from("Ii", data)
        assert echoed == cmd and len(data) >= 8 + (cmd >> 16 & 0x3fff)
        return Reply(result, data[8:], fds)

    def window(self, cmd: int, size: int = 0, id: int = 0,
               flags: int = 0) -> Reply:
        return self.call(cmd, struct.pack("QQII", size, 0, id, flags))

    def share(self, size: int, key: int) -> Reply:
        return self.call(WINDOW_SHARE, struct.pack("Q16xQ", size, key))

    def charge(self, size: int, cmd: int = CHARGE_MEMORY) -> Reply:
        return self.call(cmd, struct.pack("Q", size))

    def report(self, what: int, generation: int = 0, copied: int = 0) -> None:
        self.send(REPORT, struct.pack("QQI", generation, copied, what))

    def start(self) -> None:
        self.page = mmap.mmap(self.window(WINDOW_QUERY).fds[0], 4096,
                              prot=mmap.PROT_READ)
        self.own, self.peer, self.notice = self.call(GET_EVENTS).fds

    def status(self) -> Status:
        return Status(*struct.unpack_from("I4xQ12xIQQ", self.page))

    def wait(self, field: str, value: Any = None) -> int:
        """Sleeps on notices alone until a field is value, or is not zero."""
        while True:
            now: int = getattr(self.status(), field)
            if now == value or (value is None and now):
                return now
            assert select.select([self.notice], [], [], 60)[0], \
                f"no notice came, with {self.status()}"
            if not os.read(self.notice, 64):
                now = getattr(self.status(), field)
                assert now == value, f"it ended, with {self.status()}"


class Worker(End):
    """The end that vgpud gave to the next mock worker."""

    def __init__(self, daemon: Daemon) -> None:
        self.control = daemon.workers.accept()[0]
        data, fds, _, _ = socket.recv_fds(self.control, 1 << 16, 1)
        pid, self.inherited, *self.args = data.decode().split("\0")
        self.pid = int(pid)
        super().__init__(socket.socket(fileno=fds[0]))
        self.link.setblocking(True)

    def close(self) -> None:
        super().close()
        self.control.close()

    def await_reaping(self) -> None:
        ktap.wait_for(lambda: not os.path.exists(f"/proc/{self.pid}"),
                      "the worker to be reaped")


def connect(daemon: Daemon, name: str) -> End:
    link = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    link.connect(f"{daemon.home}/run/vgpus/{name}")
    return End(link)


def open_channel(daemon: Daemon, name: str) -> tuple[End, Worker]:
    client = connect(daemon, name)
    assert client.call(OPEN_CHANNEL).result == 0
    client.start()
    worker = Worker(daemon)
    worker.start()
    return client, worker
