# SPDX-License-Identifier: MIT
"""The module warns, which ends the VM, if it leaves any object behind."""
import os
import subprocess
import unittest
import uuid
from pathlib import Path

import kernel
import ktap
from chardev import End
from suite import BUILD, TOP


def run(*command):
    subprocess.run(command, check=True)


class Unload(unittest.TestCase):
    def test_unloading_waits_for_users_and_frees_everything(self):
        run(TOP / "qemu-configs/lib/daemon", "stop")
        self.addCleanup(run, TOP / "qemu-configs/lib/daemon", "start")
        with kernel.Netlink() as link:
            link.call("DEVICE_ADD", **kernel.device())
            vgpus = [kernel.Vgpu(link, name) for name in "abc"]
            for vgpu in vgpus[1:]:
                vgpu.add_mdev()
            client, worker = vgpus[0].connect()
            vgpus[2].call("DESTROY")
            run("modprobe", kernel.CARD_DRIVER)
            link.call("DEVICE_ADD", **kernel.device(
                device="test1", device_uuid=b"u" * 16,
                pci_address=kernel.CARD))
            card = Path("/sys/bus/pci/devices", kernel.CARD)
            types, mdev = card / "mdev_supported_types", str(uuid.uuid4())
            (types / f"{kernel.CARD_DRIVER}-time-1of4/create").write_text(mdev)
        client.map(client.alloc(kernel.MIB))[0] = 1
        worker.report("WANT")
        self.assertIn(b"in use", subprocess.run(
            ["rmmod", "vgpu"], capture_output=True).stderr)

        End.close_all()
        run("rmmod", "vgpu")
        self.addCleanup(run, "insmod",
                        BUILD / "kmod" / os.environ["VGPU_KERNEL"] / "vgpu.ko")
        for path in (vgpus[1].mdev, vgpus[1].node, kernel.TYPES, types,
                     card / mdev, "/dev/vgpu-control", "/sys/class/vgpu"):
            self.assertFalse(os.path.exists(path), path)


if __name__ == "__main__":
    ktap.main()
