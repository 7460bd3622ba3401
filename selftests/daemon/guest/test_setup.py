# SPDX-License-Identifier: MIT
"""vgpu-guest-setup on a folder in place of a guest, and its worker."""

import errno
import json
import mmap
import os
import resource
import shutil
import signal
import struct
import subprocess
import unittest

import fake_driver
import ktap
import socket_abi
from daemon import NO_RESERVE, stage

OLD, NEW = "580.1.2", "590.3"
STORE = "var/lib/vgpu-guest"
CURRENT = f"{STORE}/nvidia"
FRONT = f"{STORE}/front"
BEHIND = "libvgpu-vendor-nvml.so.1"
FORWARD = "usr/lib/x86_64-linux-gnu/libcuda.so.1"
EGL = "usr/share/glvnd/egl_vendor.d/10_nvidia.json"
VULKAN = "etc/vulkan/icd.d/nvidia_icd.json"
SPEC = "run/cdi/vgpu.io-guest.json"

HELLO, DESCRIBE, LIST, READ = range(7, 11)
FILE = struct.Struct("128s512sQQI4x")
CARD = struct.Struct("II32s16s48s64s")
NO_TARGET = 2**32 - 1


class Rings:
    """One side of a channel, for less than fills a ring."""
    STARTS = 4096, 4096 + (256 << 10)

    def __init__(self, end, side):
        self.end, self.side, self.taken = end, side, 0
        self.memory = mmap.mmap(
            end.window(socket_abi.WINDOW_QUERY, id=1).fds[0], 512 << 10)

    def written(self, side):
        return struct.unpack_from("I", self.memory, 512 * side)[0]

    def send(self, opcode, body):
        body += bytes(-len(body) % 8)
        data = struct.pack("II", 8 + len(body), opcode) + body
        at = self.written(self.side)
        self.memory.seek(self.STARTS[self.side] + at)
        self.memory.write(data)
        memoryview(self.memory).cast("I")[128 * self.side] = at + len(data)
        os.eventfd_write(self.end.peer, 1)

    def receive(self):
        other = 1 - self.side
        ktap.wait_for(lambda: self.written(other) > self.taken, "a message")
        at = self.STARTS[other] + self.taken
        size, = struct.unpack_from("I", self.memory, at)
        self.taken += size
        return self.memory[at + 8:at + size]

    def ask(self, opcode, fields=b""):
        self.send(opcode, struct.pack("I", 1) + fields)
        reply = self.receive()
        status, count = struct.unpack_from("4xi16xQ", reply)
        return status, reply[32:32 + count]

    def answer(self, data):
        self.send(1, self.receive()[:4] + struct.pack("=20xQ", len(data)) +
                  data)


class Case(unittest.TestCase):
    def setUp(self):
        self.host = fake_driver.host(OLD)
        self.prepare()
        self.enterContext(self.host)
        self.host.ok("create", "time-1of4", "--name", "a")
        self.root = self.host.home / "guest"
        for name in FORWARD, "etc/ld.so.conf":
            (self.root / name).parent.mkdir(parents=True)
        shutil.copy(stage() / "lib/vgpu/forward/libcuda.so.1",
                    self.root / FORWARD)
        (self.root / "etc/ld.so.conf").write_text(
            "include /etc/ld.so.conf.d/*.conf\n")

    def prepare(self):
        pass

    def restart(self):
        self.host.ok("destroy", "a", "--force")
        self.host.stop()
        self.host.start()
        self.host.ok("create", "time-1of4", "--name", "a")

    def start(self, *args, vgpus="a", **options):
        return subprocess.Popen(
            ["vgpu-guest-setup", "--root", self.root, *args], text=True,
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            env=dict(self.host.env, VGPU_DEVICES=":".join(
                f"{self.host.home}/run/vgpus/{name}" for name in vgpus)),
            **options)

    def finish(self, process, status=0):
        said = process.communicate()[0]
        self.assertEqual(process.returncode, status, said)
        return said

    def setup(self, *args, status=0, **options):
        return self.finish(self.start(*args, **options), status)

    def check(self):
        return json.loads(self.setup("--check"))

    def files(self):
        return {str(path.relative_to(self.root)): path.lstat().st_ino
                for top in ("etc", "usr", "var/lib", "run/cdi")
                for path in (self.root / top).rglob("*")
                if (path.is_symlink() or path.is_file()) and
                path.name != "ld.so.cache"}

    def follow(self, name):
        return self.root / os.readlink(self.root / name).lstrip("/")

    def loaded(self):
        """The libcuda that the guest's loader takes."""
        cache = subprocess.check_output(
            ["/sbin/ldconfig", "-p", "-C", self.root / "etc/ld.so.cache"],
            text=True)
        return next(line.split()[-1] for line in cache.splitlines()
                    if "libcuda.so.1 " in line)


class Copying(Case):
    def test_the_guest_gets_the_drivers_files(self):
        self.assertIn(OLD, self.setup(umask=0o77))
        for path in (self.host.home / "driver/lib").iterdir():
            copy = self.root / CURRENT / "lib" / path.name
            self.assertEqual((copy.is_symlink(), copy.read_bytes()),
                             (path.is_symlink(), path.read_bytes()))
        self.assertEqual(os.readlink(self.root / CURRENT / "lib/libcuda.so"),
                         f"libcuda.so.{OLD}")
        self.assertEqual(self.loaded(), f"/{CURRENT}/lib/libcuda.so.1")
        self.assertEqual(subprocess.check_output(
            [self.root / CURRENT / "bin/nvidia-smi"], text=True),
            f"smi {OLD}\n")
        self.assertEqual(json.loads(self.follow(VULKAN).read_text()),
                         {"ICD": {"library_path": "libEGL_nvidia.so.0"}})
        self.assertEqual(json.loads(self.follow(EGL).read_text()), {})
        for path in (self.root / STORE).rglob("*"):
            self.assertEqual(path.stat().st_mode & 0o6, 0o4, path)

    def test_our_nvml_and_nvidia_smi_stand_in_front_of_the_copys(self):
        self.setup()
        ours = (stage() / "lib/vgpu/cuda").resolve()
        smi = "usr/local/bin/nvidia-smi"
        self.assertEqual(self.follow(smi).resolve(), ours / "nvidia-smi")
        self.assertEqual(
            (self.root / "etc/ld.so.conf.d/00-vgpu-guest.conf").read_text(),
            f"/{FRONT}/lib\n/{CURRENT}/lib\n")
        for name in "libnvidia-ml.so", "libnvidia-ml.so.1":
            needs = subprocess.check_output(
                ["ldd", self.root / FRONT / "lib" / name], text=True)
            behind = needs.split(f"{BEHIND} => ")[1].split()[0]
            self.assertTrue(os.path.samefile(
                behind, self.root / CURRENT / "lib/libnvidia-ml.so.1"))

        (self.host.home / "driver/bin/nvidia-smi").unlink()
        self.restart()
        self.setup()
        self.assertNotIn("nvidia-smi", " ".join(self.files()))

    def test_it_copies_again_only_if_a_file_is_damaged(self):
        self.setup()
        first = os.readlink(self.root / CURRENT)
        self.setup()
        self.assertEqual(os.readlink(self.root / CURRENT), first)
        library = self.root / CURRENT / f"lib/libnvidia-glcore.so.{OLD}"
        os.truncate(library, 1)
        self.assertFalse(self.check()["matches"])
        self.setup()
        self.assertEqual(library.read_bytes(), fake_driver.LARGE)

    def test_an_upgrade_happens_whole_or_not_at_all(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (2 << 20, 2 << 20))
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

        self.setup()
        before = self.files()
        fake_driver.install(self.host, NEW)
        (self.host.home / EGL.replace("usr", "driver")).unlink()
        self.restart()
        self.assertRegex(
            self.setup(status=1, preexec_fn=limit, restore_signals=False),
            rf"cannot copy NVIDIA's driver {NEW} \(\d+ MiB\).*unchanged")
        self.assertEqual(self.files(), before)
        self.setup(status=-signal.SIGXFSZ, preexec_fn=limit)
        self.assertLess(before.items(), self.files().items())
        self.assertEqual(self.check(), {"version": OLD, "host_version": NEW,
                                        "matches": False})
        self.setup()
        self.assertEqual(self.check(), {"version": NEW, "host_version": NEW,
                                        "matches": True})
        self.assertEqual(len(list((self.root / STORE).iterdir())), 3)
        self.assertNotIn(OLD, " ".join(self.files()))
        self.assertNotIn(EGL, self.files())

    def test_removal_leaves_what_was_there_before(self):
        for name in EGL, VULKAN.replace("etc", "usr/share"):
            (self.root / name).parent.mkdir(parents=True)
            (self.root / name).write_text("another package's")
        before = self.files()
        self.setup()
        self.assertLess(before.items(), self.files().items())
        self.assertNotIn(VULKAN, self.files())
        self.setup("--remove")
        self.assertEqual(self.files(), before)
        self.assertNotIn(STORE, self.loaded())

    def test_a_host_that_stops_offering_leaves_forwarded_cuda(self):
        before = self.files()
        for says, config, changes in (
                ("'isolated = no'", "isolated = no\n", {}),
                ("page_cuda", "page_cuda = yes\n", {}),
                ("not steered", "", {"steerable": False}),
                ("too old", "", {"capability": ""})):
            self.setup()
            self.assertNotEqual(self.files(), before)
            self.host.configure(NO_RESERVE + config)
            fake_driver.install(self.host, OLD, **changes)
            self.restart()
            self.assertIn(says, self.check()["refusal"])
            self.assertIn(says, self.setup())
            self.assertEqual(self.files(), before)
            self.assertNotIn(STORE, self.loaded())
            self.host.configure(NO_RESERVE)
            fake_driver.install(self.host, OLD)
            self.restart()

    def test_a_vgpu_that_is_away_takes_nothing_with_it(self):
        self.setup()
        before = self.files()
        self.setup(vgpus="")
        self.assertIn("cannot ask the host", self.setup(vgpus="x", status=1))
        self.assertIn(OLD, self.setup(vgpus="xa"))
        self.assertEqual(self.files(), before)

    def test_a_card_of_the_guests_own_keeps_its_libraries(self):
        card = self.root / "sys/bus/pci/devices/0000:01:00.0"
        card.mkdir(parents=True)
        (card / "vendor").write_text("0x10de\n")
        before = self.files()
        self.assertIn("card of its own", self.setup())
        self.assertEqual(self.files(), before)


class Containers(Case):
    def devices(self):
        spec = json.loads((self.root / SPEC).read_text())
        self.assertEqual(spec["kind"], "vgpu.io/gpu")
        return [(device["name"], device["containerEdits"])
                for device in spec["devices"]]

    def test_the_spec_has_the_nodes_and_the_present_files(self):
        self.setup()
        fake_driver.install(self.host, NEW)
        self.restart()
        self.setup(umask=0o77)
        self.assertEqual((self.root / SPEC).stat().st_mode & 0o777, 0o644)
        edits = dict(self.devices())["a"]
        self.assertEqual(self.devices(), [("all", edits), ("a", edits)])
        self.assertEqual([node["path"] for node in edits["deviceNodes"]],
                         ["/dev/nvidiactl", "/dev/nvidia1", "/dev/nvidia-uvm",
                          "/dev/vgpu-monitor"])
        mounts = {mount["containerPath"]: mount["hostPath"]
                  for mount in edits["mounts"]}
        for inside, name in {"/usr/lib64/libcuda.so.1": "lib/libcuda.so.1",
                             f"/{FORWARD}": "lib/libcuda.so.1",
                             "/usr/lib/vgpu/vendor/nvidia-smi":
                             "bin/nvidia-smi",
                             f"/{VULKAN}": VULKAN, f"/{EGL}": EGL}.items():
            self.assertEqual(mounts[inside], f"/{CURRENT}/{name}")
        for inside, name in {
                "/usr/bin/nvidia-smi": "bin/nvidia-smi",
                "/usr/lib64/libnvidia-ml.so.1": "lib/libnvidia-ml.so.1",
                f"/usr/lib64/{BEHIND}": f"lib/vendor/{BEHIND}"}.items():
            self.assertEqual(mounts[inside], f"/{FRONT}/{name}")
        for path in mounts.values():
            self.assertTrue((self.root / path[1:]).is_file(), path)

    def test_no_name_voids_the_spec(self):
        for name in "all", "b_":
            self.host.ok("create", "time-1of4", "--name", name)
            self.setup(vgpus=[name])
            self.assertEqual([device[0] for device in self.devices()], ["all"])

    def test_a_spec_that_cannot_be_written_takes_nothing_else_away(self):
        (self.root / "run").mkdir()
        (self.root / "run/cdi").touch()
        self.assertIn("containers will not find", self.setup(status=1))
        self.assertIn(STORE, self.loaded())


class BadClient(Case):
    def connect(self):
        end = self.enterContext(socket_abi.connect(self.host, "a"))
        end.call(socket_abi.OPEN_CHANNEL)
        end.start()
        rings = Rings(end, 0)
        self.assertEqual(rings.ask(HELLO, struct.pack("=I16x", 1))[0], 0)
        return lambda opcode, index=0, offset=0: rings.ask(
            opcode, struct.pack("=IQ", index, offset) * (opcode == READ))

    def test_it_reads_only_what_is_listed(self):
        ask = self.connect()
        self.assertEqual(
            [field.rstrip(b"\0").decode() if isinstance(field, bytes) else
             field for field in CARD.unpack(ask(DESCRIBE)[1])],
            [1, 0, OLD, "0033:22:23.0",
             "GPU-00000000-0000-0000-0000-000000000001", "Fake card"])
        files = list(FILE.iter_unpack(ask(LIST)[1]))
        size = files[0][2]
        link = next(index for index, file in enumerate(files)
                    if file[4] != NO_TARGET)
        self.assertEqual(len(ask(READ, 0, size - 5)[1]), 5)
        for numbers in ((len(files), 0), (2**32 - 1, 0), (link, 0),
                        (0, size + 1), (0, 2**63), (0, 2**64 - 1)):
            self.assertEqual(ask(READ, *numbers), (-errno.EINVAL, b""))

    def test_it_gets_nothing_if_the_operator_forbids_it(self):
        self.host.configure(NO_RESERVE + "isolated = no\n")
        self.restart()
        ask = self.connect()
        for opcode in DESCRIBE, LIST, READ:
            status, text = ask(opcode)
            self.assertEqual(status, 1)
            self.assertTrue(text.endswith(b"'isolated = no' in vgpu.conf"),
                            text)


class BadHost(Case):
    def prepare(self):
        del self.host.env["VGPU_TEST_REAL_WORKER"]

    def serve(self, *answers, version=OLD, status=1):
        process = self.start()
        with socket_abi.Worker(self.host) as worker:
            worker.start()
            rings = Rings(worker, 1)
            card = CARD.pack(0, 0, version.encode(), b"", b"", b"")
            for data in b"", card, *answers:
                rings.answer(data)
            return self.finish(process, status)

    @staticmethod
    def file(name, size=0, target=NO_TARGET):
        return FILE.pack(name.encode(), b"", size, 0, target)

    def test_only_nvidias_names_are_taken(self):
        bad = ["../../../../etc/passwd", "/etc/passwd", "lib/libc.so.6",
               "lib/libcuda.so/../../x", "lib/libcuda.so\n", "bin/sh", "",
               "etc/ld.so.preload", "lib/libnvme.so.1", "manifest"]
        before = self.files().keys()
        said = self.serve(b"".join([
            *map(self.file, bad), self.file("lib/libcuda.so", target=0),
            self.file("lib/libcuda.so.1", target=len(bad)),
            self.file("lib/libnvidia-a.so")]), status=0)
        self.assertEqual(said.count("passing over"), len(bad) + 2)
        self.assertCountEqual(
            map(os.path.basename, self.files().keys() - before),
            ["00-vgpu-guest.conf", "nvidia", "manifest", "libnvidia-a.so",
             os.path.basename(SPEC)])

    def test_a_wrong_answer_changes_nothing(self):
        name = "lib/libcuda.so.1"
        before = self.files()
        self.assertIn("Protocol error", self.serve(version="1/../../x"))
        for says, *answers in (
                ("Protocol error", self.file(name, target=0)),
                ("Protocol error", self.file(name.ljust(128, "1"))),
                ("too large", self.file(name, 2**64 - 1)),
                ("Protocol error", self.file(name, 4), b"12345"),
                ("Protocol error", self.file(name, 4), b"12", b""),
                ("File exists", self.file(name) * 2)):
            self.assertIn(says, self.serve(*answers))
        self.assertEqual(self.files(), before)


if __name__ == "__main__":
    ktap.main()
