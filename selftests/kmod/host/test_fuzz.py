# SPDX-License-Identifier: MIT
"""Seeded nonsense for each of the module's interfaces.

Any answer will do. The kernel must not warn, and the device must end whole.
VGPU_TEST_ROUNDS makes each test longer.
"""
import contextlib
import fcntl
import mmap
import os
import random
import struct
import uuid

import chardev
import direct
import kernel
import ktap
import vfio
from chardev import PAGE, UAPI, End
from daemon import SEED

ROUNDS = int(os.environ.get("VGPU_TEST_ROUNDS", "1000"))
EDGES = (8, 255, 256, 4095, PAGE, 2 * PAGE, 1 << 16, 1 << 31, 2**32 - PAGE,
         2**32 - 1, 1 << 40, 1 << 63, 2**64 - PAGE, 2**64 - 1)
IOCTLS = [value for module in (chardev, direct)
          for value in vars(module).values()
          if isinstance(value, tuple) and len(value) == 2]
refusal = contextlib.suppress(OSError)


class Fuzz(kernel.DeviceTest):
    def setUp(self):
        super().setUp()
        self.dice = random.Random(SEED)
        self.a = self.vgpu(memory_bytes=kernel.MIB)
        self.accepted = 0

    def tearDown(self):
        ktap.note(f"seed {SEED}: {self.accepted} of {ROUNDS} were accepted")
        self.assertGreater(self.accepted, ROUNDS // 20)

    def number(self, bits=64):
        pick = self.dice.choice
        return pick((0, 0, 0, pick(range(5)), pick(range(5)),
                     pick(EDGES))) % (1 << bits)

    def repeat(self, *deeds):
        for _ in range(ROUNDS):
            with refusal:
                self.dice.choice(deeds)()
                self.accepted += 1

    def test_config_space_and_bars(self):
        def command():
            pci.run(dice.choice(("OPEN_CHANNEL", "WINDOW_ALLOC", "WINDOW_FREE",
                                 "WINDOW_ALLOC", "CLOSE_CHANNEL", "GET_INFO",
                                 "WINDOW_SHARE", "GET_USE", "NONSENSE")),
                    self.number(32), self.number(32), self.number(),
                    dice.random() < 0.02, expect=None, key=self.number())

        def access():
            region = dice.choice((vfio.REGISTERS, vfio.APERTURE, vfio.CONFIG,
                                  dice.randrange(8)))
            offset = dice.choice((dice.randrange(32), dice.randrange(300),
                                  self.number(32)))
            size = dice.choice((1, 2, 4, 4, 8, 67))
            if dice.random() < 0.3:
                pci.read(region, offset, size)
            else:
                pci.write(region, offset, self.number(8 * size), size)

        def scribble():
            at = dice.choice((dice.randrange(PAGE), dice.randrange(1 << 21),
                              dice.randrange(len(pci.bar))))
            pci.bar[at] = dice.getrandbits(8)

        def ioctl():
            words = [dice.choice((20, 24, 32, 0, 1 << 31)),
                     dice.choice((0, 33, 34, 36, dice.getrandbits(6))),
                     *(self.number(32) for _ in range(3)),
                     dice.choice((irq, pci.fd, 2**32 - 1, 9999))]
            fcntl.ioctl(pci.fd, vfio.GET_INFO + dice.randrange(4),
                        bytearray(struct.pack("6I40x", *words)))

        def attach():
            if self.a.waiting() and len(End.everyone) < 16:
                self.a.attach().call(chardev.KICK)

        self.a.add_mdev()
        dice, pci = self.dice, self.enterContext(vfio.Function(self.a.mdev))
        irq, fresh = pci.listen(vfio.MSIX), pci.read(vfio.CONFIG, 0, 256)
        self.repeat(*[command, access, access, scribble, ioctl] * 4, attach)
        fcntl.ioctl(pci.fd, vfio.RESET)
        self.assertEqual(pci.read(vfio.CONFIG, 0, 256), fresh)
        End.close_all()
        self.assertEqual(self.link.dump("CHANNEL_GET"), [])
        pci.run("OPEN_CHANNEL")

    def test_ioctls(self):
        def replace():
            if len(End.everyone) > 8:
                dice.choice(End.everyone).close()
            if dice.random() < 0.3:
                End(dice.choice((self.a.node, "/dev/vgpu-control")))
            else:
                self.a.connect()

        def ioctl():
            number, layout = dice.choice(IOCTLS)
            number ^= (dice.random() < 0.05) << dice.randrange(32)
            data = bytearray(1 << 14)
            struct.pack_into("QQIIQ", data, 0, self.number(), self.number(),
                             self.number(32), dice.random() < 0.05,
                             self.number())
            # Small addresses cannot be mapped, so no memory of ours is harmed.
            if number & 0xffff == chardev.GET_CAPABILITIES[0] & 0xffff:
                struct.pack_into("Q", data, 0, dice.randrange(PAGE))
            if number >> 8 & 0xff == UAPI["IOC_TYPE"]:
                fcntl.ioctl(dice.choice(End.everyone).fd, number,
                            dice.choice((data, data, data, 0)))

        def map_some():
            # A page of a lost window would end us, so the kernel reads.
            with mmap.mmap(dice.choice(End.everyone).fd,
                           PAGE * dice.choice((1, 2, 128, 129)),
                           flags=dice.choice((mmap.MAP_SHARED,) * 4 +
                                             (mmap.MAP_PRIVATE,)),
                           prot=dice.choice((1, 3)),
                           offset=(dice.randrange(4) << 31) +
                           PAGE * dice.choice((0, 0, 1))) as mapping:
                os.pwrite(sink, mapping, 0)

        def read():
            os.read(dice.choice(End.everyone).fd, dice.choice((1, 8, 9)))

        dice, sink = self.dice, os.memfd_create("sink")
        self.addCleanup(os.close, sink)
        self.a.connect()
        self.repeat(*[ioctl] * 20, map_some, map_some, read, replace)

    def value(self, name):
        pick = self.dice.choice
        if self.dice.random() < 0.02:
            return self.dice.randbytes(pick((0, 1, 3, 17, 70)))
        if name == "profile":
            return [self.fields("profile_name", "memory_bytes", "weight")
                    for _ in range(pick((1, 1, 2, 40)))]
        known = {"device": (kernel.DEVICE, "test1"), "name": ("a", "b", "../"),
                 "profile_name": ("time-1of64", "time-1of4", ""),
                 "uuid": (self.a.uuid.bytes, b"u" * 16, b"v" * 16),
                 "device_uuid": (b"1" * 16,), "facts": (b"", b"f" * 99),
                 "pci_address": ("0000:7f:00.0", ":"),
                 "force": (b"",), "exclusive": (b"",), "steered": (b"",)}
        if name in known:
            return pick(known[name])
        return pick((1, 1, self.number(64 if name in kernel.WIDE else 32)))

    def fields(self, *names):
        more = self.dice.sample(sorted(kernel.ATTRS),
                                self.dice.choice((0, 0, 1, 3)))
        return {name: self.value(name) for name in (*names, *more)
                if self.dice.random() > 0.02}

    def test_netlink(self):
        def send():
            command, *names = self.dice.choice((
                ("DEVICE_ADD", "device", "device_uuid", "memory_bytes",
                 "facts", "profile"),
                ("CREATE", "device", "profile_name", "uuid", "name"),
                ("SET", "uuid", "weight"), ("SET", "uuid", "name"),
                ("GET", "uuid"), ("DESTROY", "uuid"), ("DEVICE_GET",),
                ("CHANNEL_GET",), ("CHANNEL_ABORT", "channel")))
            fields = self.fields(*names)
            # A real device, and its channels, are not ours to harm.
            if command == "DEVICE_ADD":
                fields.update(device="test1")
            if "channel" in fields:
                fields.update(channel=1 << 62)
            body = kernel.encode(fields)
            if self.dice.random() < 0.05:
                body = body[:self.dice.randrange(len(body) + 1)]
            self.link.exchange(
                self.link.id, UAPI[f"CMD_{command}"],
                kernel.DUMP if command.endswith("_GET") else kernel.ACK,
                body + bytes(-len(body) % 4))

        self.a.connect()
        self.repeat(send)
        for vgpu in self.link.call("GET", kernel.DUMP):
            if vgpu["device"] == "test1":
                self.link.call("DESTROY", uuid=vgpu["uuid"], force=b"")
        with refusal:
            self.link.call("DEVICE_DEL", device="test1")
        self.assertNotIn("test1", os.listdir("/sys/class/mdev_bus"))

    def test_sysfs(self):
        def write():
            name = self.dice.choice(("name", "memory", "memory_bytes",
                                     "weight", "cap", "priority", "bandwidth"))
            text = self.dice.choice((str(self.number()), "high", "none", "a/b",
                                     str(uuid.UUID(int=1)), "9" * 70, "-1"))
            (self.a.mdev / name).write_text(
                text + self.dice.choice(("", "", "\n", "G", "%", ".5M", "\0")))

        self.a.add_mdev()
        self.repeat(write)


if __name__ == "__main__":
    ktap.main()
