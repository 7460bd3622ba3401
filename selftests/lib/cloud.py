# SPDX-License-Identifier: MIT
"""The cloud guest: a small Debian 12 on Debian's kernel for clouds.

It is driven as the system VM is, and has a vGPU of this machine's over
vfio-user. As in Debian's cloud images, the user 'debian' may use sudo.
"""

import json
import os
import shlex
from pathlib import Path

from agent import SECONDS
from suite import CACHE
from system import CURRENT_QEMU, System

IMAGE = CACHE / "cloud"
TRAY_BYTES = 1 << 30


def as_user(script: str) -> str:
    """A command that runs the script in a new login."""
    return f"su - debian -c {shlex.quote(f'set -e; {script}')}"


class CloudGuest(System):
    qemu_with_kvm = CURRENT_QEMU

    def __init__(self, vfio_user_path: str) -> None:
        vgpu = {"driver": "vfio-user-pci", "bus": "port1",
                "socket": {"type": "unix", "path": vfio_user_path}}
        super().__init__(["-device", "pcie-root-port,id=port1,chassis=1",
                          "-device", json.dumps(vgpu)], image=IMAGE)

    def command_line(self) -> list[str]:
        """That kernel has no 9p, so files come in on a second disk."""
        tray = self.home / "tray"
        tray.touch()
        os.truncate(tray, TRAY_BYTES)
        return [*super().command_line(), "-drive",
                f"file={tray},format=raw,if=none,id=tray,readonly=on",
                "-device", "virtio-blk-pci,drive=tray"]

    def hand_over(self, file: Path) -> str:
        with open(self.home / "tray", "r+b") as tray:
            tray.write(file.read_bytes())
        self.run("blockdev --flushbufs /dev/vdb")
        return "/dev/vdb"

    def user(self, script: str, timeout: float = SECONDS) -> str:
        return self.run(as_user(script), timeout=timeout)
