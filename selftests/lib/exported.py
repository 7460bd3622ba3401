# SPDX-License-Identifier: MIT
"""A vGPU that is used over TLS, and a link to it that a test can cut."""

import contextlib
import json
import select
import socket
import tempfile
import threading
from pathlib import Path
from typing import Any

from tenant import Tenant

LISTEN = "listen = 127.0.0.1:0\n"


class Exported(Tenant):
    """Its programs run as on another machine, which has no vgpud to ask."""

    def __init__(self, profile: str, *limits: str) -> None:
        super().__init__(profile, *limits)
        self.folder = tempfile.TemporaryDirectory()
        self.file = Path(self.folder.name) / "credential"
        self.prefix = ["env", f"VGPU_RUNTIME_DIR={self.folder.name}/none",
                       f"XDG_RUNTIME_DIR={self.folder.name}",
                       "vgpuctl", "run", "--remote", str(self.file), "--"]
        self.credential = self.export()

    def __exit__(self, *_: Any) -> None:
        super().__exit__()
        self.folder.cleanup()

    def export(self, *options: str) -> dict[str, Any]:
        """Makes a new credential, and uses it from now on."""
        self.file.write_text(self.host.ok("export", self.uuid, *options))
        self.credential = json.loads(self.file.read_text())
        return self.credential

    def forge(self, **changes: Any) -> None:
        self.file.write_text(json.dumps({**self.credential, **changes}))


def split(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    return host, int(port)


class Cable:
    """Passes TCP on. Once it is pulled it passes nothing, not even an end."""

    def __init__(self, address: str, bytes_at_once: int = 1 << 16) -> None:
        self.server, self.bytes_at_once = split(address), bytes_at_once
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.ends: dict[socket.socket, socket.socket] = {}
        self.seen = bytearray()
        self.turns = 0  # how often the direction has changed
        self.pulled = threading.Event()
        self.thread = threading.Thread(target=self.carry, daemon=True)
        self.thread.start()

    def __enter__(self) -> "Cable":
        return self

    def __exit__(self, *_: Any) -> None:
        self.pull()
        for end in self.listener, *self.ends:
            end.close()

    def pull(self) -> None:
        self.pulled.set()
        self.thread.join(60)

    def pass_on(self, end: socket.socket) -> None:
        with contextlib.suppress(OSError):
            if data := end.recv(self.bytes_at_once):
                self.ends[end].sendall(data)
                self.seen += data
                return
        other = self.ends.pop(end)
        del self.ends[other]
        end.close()
        other.close()

    def carry(self) -> None:
        last = None
        while not self.pulled.is_set():
            for end in select.select([self.listener, *self.ends], [], [],
                                     0.05)[0]:
                if end is self.listener:
                    near, far = end.accept()[0], socket.socket()
                    far.connect(self.server)
                    self.ends.update({near: far, far: near})
                    for new in near, far:
                        new.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY,
                                       1)
                elif end in self.ends:
                    self.turns += end is not last
                    last = end
                    self.pass_on(end)
