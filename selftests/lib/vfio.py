# SPDX-License-Identifier: MIT
"""A user-space VFIO client, which plays QEMU and the guest's driver."""

import contextlib
import fcntl
import mmap
import os
import struct
import time
from pathlib import Path
from typing import Optional

from chardev import UAPI

(SET_IOMMU, SET_CONTAINER, GET_DEVICE_FD, GET_INFO, GET_REGION_INFO,
 GET_IRQ_INFO, SET_IRQS, RESET) = (0x3b64 + n for n in (2, 4, *range(6, 12)))
REGISTERS, APERTURE, CONFIG = 0, 2, 7
MSIX, REQUEST = 2, 4
NONE, EVENTFD, TRIGGER = 1, 4, 32
MAILBOX, STATES, MEMORY = 32, 0x400, 0x800


class Function(contextlib.ExitStack):
    def __init__(self, mdev: Path) -> None:
        super().__init__()
        try:
            self.open(mdev)
        except OSError:
            self.close()
            raise

    def open(self, mdev: Path) -> None:
        number = (mdev / "iommu_group").resolve().name
        container = self.own(os.open("/dev/vfio/vfio", os.O_RDWR))
        group = self.own(os.open(f"/dev/vfio/{number}", os.O_RDWR))
        fcntl.ioctl(group, SET_CONTAINER, struct.pack("i", container))
        fcntl.ioctl(container, SET_IOMMU, 3)
        self.fd = self.own(fcntl.ioctl(
            group, GET_DEVICE_FD, bytearray(mdev.name.encode() + b"\0"), True))
        self.offsets = [self.region(index)[2] for index in range(8)]
        self.bar = self.enter_context(self.map_bar())

    def map_bar(self) -> mmap.mmap:
        """The child of a fork has no mapping of it, and must make its own."""
        return mmap.mmap(self.fd, self.region(APERTURE)[1],
                         offset=self.offsets[APERTURE])

    def own(self, fd: int) -> int:
        self.callback(os.close, fd)
        return fd

    def ioctl(self, number: int, layout: str, *values: int) -> tuple[int, ...]:
        data = bytearray(struct.pack(layout, struct.calcsize(layout), *values))
        fcntl.ioctl(self.fd, number, data)
        return struct.unpack(layout, data)[1:]

    def region(self, index: int) -> tuple[int, ...]:
        flags, _, _, *place = self.ioctl(GET_REGION_INFO, "4I2Q",
                                         0, index, 0, 0, 0)
        return flags, *place

    def reset(self) -> None:
        fcntl.ioctl(self.fd, RESET)

    def read(self, region: int, offset: int, size: int = 4) -> bytes:
        return os.pread(self.fd, size, self.offsets[region] + offset)

    def write(self, region: int, offset: int, value: int,
              size: int = 4) -> None:
        os.pwrite(self.fd, value.to_bytes(size, "little"),
                  self.offsets[region] + offset)

    def set_trigger(self, index: int, fd: int) -> None:
        self.ioctl(SET_IRQS, "5Ii", EVENTFD | TRIGGER, index, 0, 1, fd)

    def listen(self, index: int) -> int:
        # The type checker's description of os lacks eventfd().
        fd = self.own(getattr(os, "eventfd")(0, os.O_NONBLOCK))
        self.set_trigger(index, fd)
        return fd

    def is_busy(self) -> bool:
        return self.read(REGISTERS, UAPI["PCI_REG_BUSY"]) != bytes(4)

    def submit(self, command: str, channel: int = 0, window: int = 0,
               size: int = 0, flags: int = 0,
               register: str = "SUBMIT", key: int = 0) -> None:
        struct.pack_into("4I2Q", self.bar, MAILBOX,
                         99, channel, window, flags, key, size)
        self.write(REGISTERS, UAPI[f"PCI_REG_{register}"],
                   UAPI.get(f"PCI_CMD_{command}", 1000))

    def finish(self, expect: Optional[str] = "OK") -> list[int]:
        """The channel, window and offset that a command gives."""
        while self.is_busy():
            time.sleep(0.001)
        result, *out = struct.unpack_from("3I4xQ", self.bar, MAILBOX)
        self.result = result
        assert not expect or result == UAPI[f"PCI_{expect}"], \
            f"the result is {result}, and not {expect}"
        return out

    def run(self, command: str, channel: int = 0, window: int = 0,
            size: int = 0, flags: int = 0,
            expect: Optional[str] = "OK", key: int = 0) -> list[int]:
        self.submit(command, channel, window, size, flags, key=key)
        return self.finish(expect)

    def share(self, channel: int, size: int, key: int,
              expect: Optional[str] = "OK") -> list[int]:
        """The window, its offset and its flags."""
        place = self.run("WINDOW_SHARE", channel, 0, size, 0, expect, key)[1:]
        return [*place, self.bar[MAILBOX + 12]]
