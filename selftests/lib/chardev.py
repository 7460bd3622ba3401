# SPDX-License-Identifier: MIT
"""One end of a channel on a character device, on a host or in a guest."""

import contextlib
import errno
import fcntl
import mmap
import os
import re
import select
import struct
from typing import Any, Iterator

PAGE = 4096
JOINED = 2
Request = tuple[int, str]


def read_uapi() -> dict[str, int]:
    """The headers' enumerators and plain numbers, without their VGPU_."""
    folder = f"{os.path.dirname(__file__)}/../../kmod/uapi"
    values = {}
    for header in "vgpu.h", "vgpu_netlink.h", "vgpu_pci.h":
        with open(f"{folder}/{header}") as file:
            text = re.sub(r"(?s)/\*.*?\*/", "", file.read())
        for name, number in re.findall(r"#define VGPU_(\w+) (\d\w*)", text):
            values[name] = int(number, 0)
        for body in re.findall(r"(?s)enum \w+ {(.*?)}", text):
            value = -1
            for name, number in re.findall(r"\bVGPU_(\w+)(?: = (\d+))?", body):
                values[name] = value = int(number) if number else value + 1
    return values


def request(direction: int, number: int, layout: str = "") -> Request:
    high = direction << 14 | struct.calcsize(layout)
    return high << 16 | UAPI["IOC_TYPE"] << 8 | number, layout


UAPI = read_uapi()
GET_INFO = request(2, 0x00, "4I2Q16s64s")
GET_CAPABILITIES = request(3, 0x01, "QII")
KICK = request(0, 0x02)
QUERY = request(3, 0x03, "QQII")
OPEN_CHANNEL = request(0, 0x10)
ALLOC = request(3, 0x11, "QQII")
FREE = request(1, 0x12, "QQII")
SHARE = request(3, 0x14, "QQIIQ")
ATTACH = request(1, 0x20, "QQ")
REPORT = request(1, 0x21, "QQII")
CHARGE = request(1, 0x22, "QQ")
UNCHARGE = request(1, 0x23, "QQ")
CHARGE_COPY = request(3, 0x24, "QQ")
CHARGE_BUFFER = request(1, 0x25, "QQ")
UNCHARGE_BUFFER = request(1, 0x26, "QQ")
REPORT_USE = request(1, 0x27, "7Q2I")
SKIP_METERING = request(0, 0x28)


@contextlib.contextmanager
def refused(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        assert errno.errorcode[error.errno] == name, f"{error}, not {name}"
    else:
        raise AssertionError(f"it succeeded, and should fail with {name}")


class End:
    everyone: list["End"] = []

    def __init__(self, path: str) -> None:
        self.fd = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        self.maps: list[mmap.mmap] = []
        self.everyone.append(self)

    @classmethod
    def close_all(cls) -> None:
        while cls.everyone:
            cls.everyone[-1].close()

    def close(self) -> None:
        self.everyone.remove(self)
        for mapping in self.maps:
            mapping.close()
        os.close(self.fd)

    def call(self, what: Request, *values: Any) -> tuple[Any, ...]:
        number, layout = what
        data = bytearray(struct.pack(layout, *values) if values else
                         struct.calcsize(layout))
        fcntl.ioctl(self.fd, number, data)
        return struct.unpack(layout, data)

    def open_channel(self) -> "End":
        self.call(OPEN_CHANNEL)
        return self

    def alloc(self, size: int) -> int:
        return int(self.call(ALLOC, size, 0, 0, 0)[2])

    def share(self, size: int, key: int) -> tuple[Any, ...]:
        """The window's id and its flags."""
        return self.call(SHARE, size, 0, 0, 0, key)[2:4]

    def free(self, window: int) -> None:
        self.call(FREE, 0, 0, window, 0)

    def flags(self, window: int) -> int:
        return int(self.call(QUERY, 0, 0, window, 0)[3])

    def map(self, window: int) -> mmap.mmap:
        size, offset, *_ = self.call(QUERY, 0, 0, window, 0)
        prot = mmap.PROT_READ | (mmap.PROT_WRITE if window else 0)
        self.maps.append(mmap.mmap(self.fd, size, prot=prot, offset=offset))
        return self.maps[-1]

    def status(self) -> tuple[int, ...]:
        """The state, and the lease's generation, flags and last revoked."""
        with self.map(0) as page:
            return struct.unpack_from("I4xQ12xIQ", page)

    def order(self) -> int:
        """The newest order to page."""
        with self.map(0) as page:
            return int.from_bytes(page[40:48], "little")

    def in_state(self, name: str) -> bool:
        return self.status()[0] == UAPI[f"CHANNEL_{name}"]

    def poll(self, seconds: float = 0, mask: int = select.POLLIN) -> int:
        poller = select.poll()
        poller.register(self.fd, mask)
        return sum(events for _, events in poller.poll(1000 * seconds))

    def take(self) -> int:
        """Waits for the event, and returns its count."""
        assert self.poll(60), "no event came"
        return int.from_bytes(os.read(self.fd, 8), "little")

    def ends_as(self, name: str) -> bool:
        return self.poll(60, 0) == select.POLLHUP and self.in_state(name)

    def report(self, name: str, generation: int = 0) -> None:
        self.call(REPORT, generation, 0, UAPI[f"GATE_{name}"], 0)
