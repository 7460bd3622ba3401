# SPDX-License-Identifier: MIT
import os
import uuid

import kernel
import ktap
from chardev import refused
from kernel import MDEVS, TYPES


def read(path):
    return path.read_text().strip()


class Mdev(kernel.DeviceTest):
    def test_a_type_describes_its_profile(self):
        self.vgpu()
        self.assertEqual(
            [read(TYPES / "vgpu-time-1of4" / name) for name in
             ("name", "device_api", "available_instances", "description")],
            ["time-1of4", "vfio-pci", "3",
             "memory=256MiB, weight=1600, priority=normal"])

    def test_sysfs_alone_makes_and_removes_a_vgpu(self):
        name = uuid.uuid4()
        (TYPES / "vgpu-time-1of1/create").write_text(str(name))
        vgpu, = self.link.dump("GET")
        self.assertEqual((vgpu["uuid"], vgpu["name"]), (name.bytes, str(name)))
        self.assertTrue(os.path.exists(f"/dev/vgpu/{name}"))
        with refused("ENOSPC"):
            (TYPES / "vgpu-time-1of4/create").write_text(str(uuid.uuid4()))
        (MDEVS / f"{name}/remove").write_text("1")
        self.assertEqual(self.link.dump("GET"), [])

    def test_an_mdev_adopts_a_vgpu_of_its_own_type(self):
        vgpu = self.vgpu(weight=7)
        with refused("EEXIST"):
            vgpu.add_mdev("time-1of64")
        vgpu.add_mdev()
        self.assertEqual(len(self.link.dump("GET")), 1)
        self.assertEqual(read(vgpu.mdev / "name"), "a")
        self.assertEqual(read(vgpu.mdev / "weight"), "7")

    def test_limits_are_writable(self):
        (vgpu := self.vgpu()).add_mdev()
        for name, text, value, bad in (
                ("memory_bytes", "4096", 4096, "0"), ("weight", "9", 9, "0"),
                ("cap_percent", "30", 30, "101"), ("bandwidth", "5", 5, "5x"),
                ("priority", "high", 2, "urgent")):
            (vgpu.mdev / name).write_text(f"{text}\n")
            with refused("EINVAL"):
                (vgpu.mdev / name).write_text(bad)
            self.assertEqual((read(vgpu.mdev / name), vgpu[name]),
                             (text, value))
        with refused("ENOSPC"):
            (vgpu.mdev / "memory_bytes").write_text(str(1 << 40))

    def test_a_revoked_vgpu_is_listed_until_its_mdev_goes(self):
        (vgpu := self.vgpu()).add_mdev()
        vgpu.call("DESTROY")
        self.assertEqual(vgpu["revoked"], b"")
        with refused("ENODEV"):
            (vgpu.mdev / "weight").write_text("5")
        (vgpu.mdev / "remove").write_text("1")
        with refused("ENOENT"):
            vgpu.call("GET")

    def test_removing_an_mdev_ends_its_channels(self):
        (vgpu := self.vgpu()).add_mdev()
        ends = vgpu.connect()
        (vgpu.mdev / "remove").write_text("1")
        self.assertTrue(all(end.ends_as("DESTROYED") for end in ends))


if __name__ == "__main__":
    ktap.main()
