# SPDX-License-Identifier: MIT
"""The system VM as a host of guests, with an emulated card to be a parent."""

import json
import re
import unittest
from typing import Any

from agent import SECONDS, Agent
from ktap import wait_for
from system import System

CARD, DRIVER = "0000:00:10.0", "bochs-drm"
CARD_FOLDER = f"/sys/bus/pci/devices/{CARD}"
MDEVS = "/sys/bus/mdev/devices"
ON_CARD = f"[device]\npci_parent = {CARD}\n"
LOAD = "vgpu-load --quiet --steps 100 --seconds 0.2"


class Hypervisor(unittest.TestCase):
    """One system VM serves a class's tests, in the order of their numbers."""

    config = ""
    devices = ["bochs-display,addr=0x10"]
    append = ""  # to the kernel's command line
    vm: System

    @classmethod
    def setUpClass(cls) -> None:
        cls.vm = cls.enterClassContext(
            System([word for device in cls.devices
                    for word in ("-device", device)], cls.append))
        cls.vm.run(f"test -e {CARD_FOLDER}/driver")
        cls.vm.install_build(cls.config)

    def query(self, words: str) -> Any:
        return json.loads(self.vm.run(f"vgpuctl {words} --json"))

    def find(self, name: str) -> dict[str, Any]:
        """The vGPU with that name or UUID, or nothing."""
        return next((vgpu for vgpu in self.query("list")
                     if name in (vgpu["name"], vgpu["uuid"])), {})

    def assert_has(self, name: str, /, **fields: Any) -> None:
        vgpu = self.find(name)
        self.assertEqual({key: vgpu.get(key) for key in fields}, fields)

    def until(self, command: str, where: Any = None) -> None:
        wait_for(lambda: not (where or self.vm).attempt(command).returncode,
                 f"'{command}' to succeed", SECONDS / 2)

    def reload(self, config: str) -> None:
        self.vm.write("/etc/vgpu/vgpu.conf", config)
        self.vm.run("systemctl reload vgpud")

    def assert_computes(self, guest: Agent, name: str) -> None:
        """The guest sees that vGPU's quota, and gets right results from it."""
        before = self.find(name)
        sizes = guest.run("clinfo --raw --prop GLOBAL_MEM_SIZE")
        self.assertEqual(re.findall(r"SIZE +(\d+)", sizes),
                         [str(before["memory_limit_bytes"])])
        self.assertIn("verified", guest.run(LOAD))
        self.assertGreater(self.find(name)["busy_ns"], before["busy_ns"])
