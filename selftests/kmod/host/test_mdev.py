# SPDX-License-Identifier: MIT
import os
import random
import uuid

import chardev
import kernel
import ktap
from chardev import refused
from daemon import SEED
from kernel import MDEVS, MIB, TYPES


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
                ("cap_percent", "30", 30, "101"),
                ("bandwidth", str(MIB), MIB, "5x"),
                ("priority", "high", 2, "urgent")):
            (vgpu.mdev / name).write_text(f"{text}\n")
            with refused("EINVAL"):
                (vgpu.mdev / name).write_text(bad)
            self.assertEqual((read(vgpu.mdev / name), vgpu[name]),
                             (text, value))
        with refused("ENOSPC"):
            (vgpu.mdev / "memory_bytes").write_text(str(1 << 40))

    def test_a_bandwidth_that_a_worker_cannot_keep_to_is_refused(self):
        (vgpu := self.vgpu(bandwidth=MIB)).add_mdev()
        file, (_, worker) = vgpu.mdev / "bandwidth", vgpu.connect()
        with refused("EBUSY"):
            worker.call(chardev.SKIP_METERING)
        file.write_text("none")
        worker.call(chardev.SKIP_METERING)
        with refused("EBUSY"):
            file.write_text("1G")
        self.assertEqual(read(file), "0")
        worker.close()
        file.write_text("1G")

    def test_limits_may_be_spelt_as_in_the_manual(self):
        (vgpu := self.vgpu()).add_mdev()
        for name, value, texts in (
                ("memory", 512 * MIB, ("512M", "512m", "512Mi", " 512 MiB\r\n",
                                       "512mb", "524288k", "50%", "50 %",
                                       "0536870912", "536870912B")),
                ("bandwidth", 2048, ("2K", "2 KiB/s", "2048B", "2048B/s")),
                ("bandwidth", 0, ("None", "no", "false", "off", "0")),
                ("cap", 0, ("none", "No", "false", "OFF")),
                ("cap", 30, ("30", "30%")), ("priority", "high", ("HIGH",))):
            for text in texts:
                vgpu.call("SET", memory_bytes=1, bandwidth=1, cap_percent=1)
                (vgpu.mdev / name).write_text(text)
                self.assertEqual(read(vgpu.mdev / name), str(value), text)
        before = vgpu.call("GET")
        for name, error, texts in (
                ("memory", "EINVAL", ("G", "-1G", "1.5", "1X", "1G1", "0x10",
                                      "1.2.3G", "none", "\n", "1" * 64,
                                      "6144", "0.5G", "12.5%", "1M%", "1iB")),
                ("memory", "ERANGE", ("16E", str(2**64), "17179869185G")),
                ("memory", "ENOSPC", ("101%",)),
                ("weight", "EINVAL", ("1.5", "5%", "10001")),
                ("weight", "ERANGE", (str(2**32 + 1),)),
                ("bandwidth", "ERANGE", ("16E",)),
                ("bandwidth", "EINVAL", ("5%", "1K\0G", "500", "500/s"))):
            for text in texts:
                with self.subTest(text), refused(error):
                    (vgpu.mdev / name).write_text(text)
        self.assertEqual(vgpu.call("GET"), before)

    def test_a_size_is_read_exactly_or_refused(self):
        (vgpu := self.vgpu()).add_mdev()
        rng, file = random.Random(SEED), vgpu.mdev / "bandwidth"
        for _ in range(200):
            number = rng.getrandbits(rng.randint(1, 66))
            power = rng.randrange(7)
            unit = " KMGTPE"[power] + rng.choice(("", "i", "B", "iB"))
            text = f"{number}{rng.choice(('', ' '))}{unit if power else 'B'}"
            text = rng.choice((str.lower, str.upper, str))(text)
            with self.subTest(text):
                if (value := number << 10 * power) < 2**64:
                    file.write_text(text)
                    self.assertEqual(read(file), str(value))
                else:
                    with refused("ERANGE"):
                        file.write_text(text)

    def test_a_percentage_that_overflows_is_refused(self):
        self.link.call("DEVICE_ADD", **kernel.device(memory_bytes=1 << 40))
        (vgpu := self.vgpu()).add_mdev()
        with refused("ERANGE"):
            (vgpu.mdev / "memory").write_text(f"{2**32 - 1}%")

    def test_the_name_is_writable(self):
        (vgpu := self.vgpu(owner_uid=7)).add_mdev()
        self.vgpu("taken")
        (vgpu.mdev / "name").write_text("Web.1\n")
        for text, error in (("taken", "EEXIST"), ("\n", "EINVAL"),
                            ("a/b", "EINVAL"), ("a\0b", "EINVAL"),
                            ("x" * 64, "EINVAL")):
            with refused(error):
                (vgpu.mdev / "name").write_text(text)
        self.assertEqual((read(vgpu.mdev / "name"), vgpu["name"]),
                         ("Web.1", "Web.1"))
        self.assertEqual(os.stat("/dev/vgpu/Web.1").st_uid, 7)

    def test_available_instances_is_what_can_be_created(self):
        """Checked against a model at each step, and by filling the device."""
        profiles = {"whole": (1024, 0), "third": (341, 0), "small": (100, 0),
                    "space2": (256, 2), "space3": (50, 3)}
        self.link.call("DEVICE_ADD", **kernel.device(slices=8, profile=[
            {"profile_name": name, "memory_bytes": mib * MIB, "slices": slices}
            for name, (mib, slices) in profiles.items()]))
        rng, held = random.Random(SEED), {}

        def expected(mib, slices):
            count = (1024 - sum(m for m, _ in held.values())) // mib
            left = 8 - sum(s for _, s in held.values())
            # Time vGPUs need one slice among them.
            if not slices:
                return count if left else 0
            return min(count, (left - any(
                not s for _, s in held.values())) // slices)

        def create(name):
            mdev = MDEVS / str(uuid.UUID(int=rng.getrandbits(128)))
            (TYPES / f"vgpu-{name}/create").write_text(mdev.name)
            held[mdev] = profiles[name]
            return mdev

        def remove(mdev):
            (mdev / "remove").write_text("1")
            del held[mdev]

        for step in range(40):
            counts = {
                name: int(read(TYPES / f"vgpu-{name}/available_instances"))
                for name in profiles}
            self.assertEqual(counts, {name: expected(*size) for name, size
                                      in profiles.items()}, (SEED, step))
            name, move = rng.choice([*profiles]), rng.random()
            if move < 0.15:
                filling = [create(name) for _ in range(counts[name])]
                with refused("ENOSPC"):
                    create(name)
                for mdev in filling:
                    remove(mdev)
            elif move < 0.3 and held:
                mdev = rng.choice([*held])
                held[mdev] = rng.randint(1, held[mdev][0]), held[mdev][1]
                (mdev / "memory").write_text(f"{held[mdev][0]}M")
            elif counts[name]:
                create(name)
            else:
                remove(rng.choice([*held]))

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
