# SPDX-License-Identifier: MIT
"""Each allocation and each user copy of an operation fails in turn.

The operation may fail or not. Either way nothing may be left behind, which the
device's own counts, the module's count of objects and kmemleak all check.
"""
import contextlib
import itertools
import os
import subprocess
import uuid
from pathlib import Path

import chardev
import direct
import kernel
import ktap
import vfio
from chardev import PAGE, End
from stress import touch
from suite import BUILD, TOP

DEBUGFS = Path("/sys/kernel/debug")


def setUpModule():
    for name in "failslab", "fail_page_alloc":
        (DEBUGFS / name / "ignore-gfp-wait").write_text("N")
        (DEBUGFS / name / "verbose").write_text("0")
    (DEBUGFS / "fail_usercopy/verbose").write_text("0")
    (DEBUGFS / "fail_page_alloc/ignore-gfp-highmem").write_text("N")
    (DEBUGFS / "fail_page_alloc/min-order").write_text("0")


class Failures(kernel.DeviceTest):
    def each(self, operation, undo=lambda: None):
        """Repeats `operation` until it is done before its failure is due."""
        knob = os.open("/proc/thread-self/fail-nth", os.O_RDWR)
        self.addCleanup(os.close, knob)
        failed = 0
        for nth in itertools.count(1):
            os.pwrite(knob, b"%d" % nth, 0)
            try:
                operation()
            except OSError:
                failed += 1
            # Reading or writing the knob may itself be what fails.
            left = 0
            with contextlib.suppress(OSError):
                left = int(os.pread(knob, 32, 0))
            with contextlib.suppress(OSError):
                os.pwrite(knob, b"0", 0)
            self.drain()
            undo()
            if left:
                break
        ktap.note(f"{nth - 1} places; the operation failed at {failed}")
        self.assertGreater(failed, 0)

    def drain(self):
        """A reply may have been lost, or not taken."""
        self.link.settimeout(0)
        for _ in range(8):
            with contextlib.suppress(OSError):
                self.link.recv(1 << 16)
        self.link.settimeout(60)

    def destroy_all(self):
        for vgpu in self.link.dump("GET"):
            self.link.call("DESTROY", uuid=vgpu["uuid"], force=b"")
            mdev = kernel.MDEVS / str(uuid.UUID(bytes=vgpu["uuid"]))
            if mdev.exists():
                (mdev / "remove").write_text("1")

    def test_adding_a_device(self):
        def undo():
            with contextlib.suppress(FileNotFoundError):
                self.link.call("DEVICE_DEL", device="test1")

        device = kernel.device(device="test1", device_uuid=b"u" * 16)
        self.each(lambda: self.link.call("DEVICE_ADD", **device), undo)

    def test_creating(self):
        listener = self.enterContext(kernel.Netlink())
        listener.subscribe()
        self.each(self.vgpu, self.destroy_all)

    def test_creating_an_mdev(self):
        # For INJECTED in lib/suite.py. Any other warning fails the test.
        panic = Path("/proc/sys/kernel/panic_on_warn")
        self.addCleanup(panic.write_text, panic.read_text())
        panic.write_text("0")
        create = kernel.TYPES / "vgpu-time-1of4/create"
        self.each(lambda: create.write_text(str(uuid.uuid4())),
                  self.destroy_all)

    def test_renaming_and_queries(self):
        def change():
            vgpu.call("SET", name=f"n{next(names)}", owner_uid=next(names))
            vgpu.call("GET")
            for command in "GET", "DEVICE_GET", "CHANNEL_GET":
                self.link.dump(command)

        vgpu, names = self.vgpu(), itertools.count()
        vgpu.connect()
        self.each(change)
        vgpu.call("SET", name="last")
        End("/dev/vgpu/last").open_channel()

    def test_a_channel(self):
        def use():
            client, worker = vgpu.connect()
            window = client.alloc(2 * PAGE)
            touch(worker.map(window))
            worker.report("WANT")
            # Python would not notice that munmap() failed, so undo does it.
            worker.map(0)
            client.call(chardev.GET_INFO)
            client.call(direct.GET_ACTIVITY)
            client.free(window)
            client.share(PAGE, 1)
            client.free(client.share(PAGE, 1)[0])
            End(vgpu.node).call(direct.OPEN_DIRECT)

        vgpu = self.vgpu()
        self.each(use, End.close_all)
        self.assertEqual(vgpu["channels"], 0)

    def test_a_vm(self):
        def use():
            pci = functions.enter_context(vfio.Function(vgpu.mdev))
            pci.listen(vfio.MSIX)
            channel = pci.run("OPEN_CHANNEL", expect=None)[0]
            pci.run("WINDOW_ALLOC", channel, size=2 * PAGE, expect=None)
            pci.share(channel, PAGE, 1, expect=None)
            pci.read(vfio.APERTURE, 0)
            pci.write(vfio.CONFIG, 4, 2, 2)

        vgpu, functions = self.vgpu(), contextlib.ExitStack()
        vgpu.add_mdev()
        self.each(use, functions.close)
        self.assertEqual((vgpu["channels"], vgpu["vm_open"]), (0, None))

    def test_z_the_module_has_no_object_left(self):
        self.doCleanups()
        daemon = TOP / "qemu-configs/lib/daemon"
        for command in ([daemon, "stop"], ["rmmod", "vgpu"],
                        ["insmod", BUILD / "kmod/debug/vgpu.ko"],
                        [daemon, "start"]):
            subprocess.run(command, check=True)


if __name__ == "__main__":
    ktap.main()
