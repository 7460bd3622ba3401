# SPDX-License-Identifier: MIT
"""A vGPU for a VM, on either mediator, whose workers the test plays.

It has 256 MiB unless it is given more, and kernel.FACTS as its capabilities.
"""

import contextlib
import mmap
import os
import select
import struct
import threading
from pathlib import Path
from typing import Any, Union

import chardev
import daemon
import kernel
import ktap
import socket_abi
import vfio
import vfio_user
from chardev import UAPI

QUOTA = 256 << 20


class OnModule(contextlib.ExitStack):
    def __init__(self, name: str, quota: int = QUOTA) -> None:
        super().__init__()
        link = self.enter_context(kernel.Netlink())
        link.call("DEVICE_ADD", **kernel.device(memory_bytes=1 << 40))
        self.callback(link.call, "DEVICE_DEL", device=kernel.DEVICE)
        self.vgpu = kernel.Vgpu(link, name, memory_bytes=quota)
        self.vgpu.add_mdev()
        self.callback(self.remove)
        self.callback(chardev.End.close_all)
        self.for_guest_run = name

    def open(self) -> vfio.Function:
        return vfio.Function(self.vgpu.mdev)

    def attach(self) -> chardev.End:
        return self.vgpu.attach()

    def count(self, field: str) -> Any:
        return self.vgpu[field]

    def has_vm(self) -> bool:
        return self.vgpu["vm_open"] is not None

    def remove(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            (self.vgpu.mdev / "remove").write_text("1")

    def destroy(self) -> None:
        """As vgpud does it."""
        self.vgpu.call("DESTROY", force=b"")
        remover = threading.Thread(target=self.remove, daemon=True)
        remover.start()
        self.callback(remover.join, 60)

    def is_listed(self) -> bool:
        return bool(self.vgpu.link.dump("GET"))


class Worker:
    """A mock worker's socket, with the methods of chardev.End."""

    def __init__(self, end: socket_abi.Worker) -> None:
        self.end = end
        self.close = end.close

    def take(self) -> int:
        ready = select.select([self.end.own, self.end.notice], [], [], 60)[0]
        assert ready, "no event came"
        data = os.read(ready[0], 8)
        return len(data) if ready[0] == self.end.notice else data[0]

    def call(self, what: chardev.Request, *values: int) -> None:
        if what == chardev.CHARGE:
            assert not self.end.charge(values[0]).result
        else:
            assert what == chardev.KICK
            os.write(self.end.peer, struct.pack("Q", 1))

    def map(self, window: int) -> mmap.mmap:
        reply = self.end.window(socket_abi.WINDOW_QUERY, id=window)
        size, offset = struct.unpack_from("QQ", reply.data)
        return mmap.mmap(reply.fds[0], size, offset=offset)

    def flags(self, window: int) -> int:
        reply = self.end.window(socket_abi.WINDOW_QUERY, id=window)
        return int.from_bytes(reply.data[20:22], "little")

    def ends_as(self, name: str) -> bool:
        return bool(self.end.wait("state", UAPI[f"CHANNEL_{name}"]))


class OnUserspace(contextlib.ExitStack):
    def __init__(self, name: str, quota: int = QUOTA) -> None:
        super().__init__()
        device = daemon.mock_device(memory_bytes=1 << 40,
                                    capabilities=kernel.FACTS.hex())
        self.host = self.enter_context(daemon.Daemon([device]))
        self.name = name
        self.host.ok("create", "time-1of16", "--name", name,
                     "--memory", str(quota))
        self.for_guest_run = self.count("vfio_user_path")
        self.unclaimed: list[socket_abi.Worker] = []
        self.callback(self.drop_unclaimed)
        self.claimed = self.enter_context(contextlib.ExitStack())

    def open(self) -> vfio_user.Function:
        return vfio_user.Function(Path(self.for_guest_run))

    def take_unclaimed(self) -> None:
        while select.select([self.host.workers], [], [], 0)[0]:
            # vgpud may have killed it before it spoke.
            with contextlib.suppress(ValueError):
                self.unclaimed.append(socket_abi.Worker(self.host))

    def drop_unclaimed(self) -> None:
        """Their sockets, which wait for us, keep their channels."""
        self.take_unclaimed()
        while self.unclaimed:
            self.unclaimed.pop().close()

    def attach(self) -> Worker:
        """Plays the worker of a channel that waits."""
        def find() -> bool:
            self.take_unclaimed()
            while self.unclaimed:
                found[:] = [self.unclaimed.pop()]
                self.claimed.callback(found[0].close)
                found[0].start()
                if found[0].status().state == socket_abi.LIVE:
                    return True
                found[0].close()
            return False

        found: list[socket_abi.Worker] = []
        ktap.wait_for(find, "a worker")
        return Worker(found[0])

    def count(self, field: str) -> Any:
        if field == "channels":
            self.drop_unclaimed()
        return self.host.query("show", self.name)[field]

    def has_vm(self) -> bool:
        return bool(self.count("vm_open"))

    def destroy(self) -> None:
        """vgpuctl waits for the workers' sockets, which the test holds."""
        remover = threading.Thread(
            target=self.host.vgpuctl, args=["destroy", "--force", self.name])
        remover.start()
        self.callback(remover.join)

    def is_listed(self) -> bool:
        """It first ends the workers, as vgpud would."""
        self.claimed.close()
        self.drop_unclaimed()
        return self.name in self.host.names()


def vgpu(name: str, quota: int = QUOTA) -> Union[OnModule, OnUserspace]:
    if daemon.MEDIATOR == "kernel":
        return OnModule(name, quota)
    return OnUserspace(name, quota)
