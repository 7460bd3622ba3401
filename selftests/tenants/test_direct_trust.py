# SPDX-License-Identifier: MIT
"""Who gets a direct channel on a card that isolates, on both mediators."""

import contextlib
import ctypes
import os
import signal
import stat
import tempfile
import unittest
import uuid
from pathlib import Path

import direct
import fake_cuda
import kernel
import ktap
from chardev import UAPI, refused
from daemon import MEDIATOR, NO_RESERVE, Daemon

CONFIG = NO_RESERVE + """isolated = {isolated}
[device gpu1]
isolated = no
[profile inner]
memory = 1G
trusted = {trusted}
"""
LIVE, EXPELLED = UAPI["CHANNEL_LIVE"], UAPI["CHANNEL_EXPELLED"]

MS_BIND, MS_REC, MS_PRIVATE = 0x1000, 0x4000, 0x40000


def mount(source, target, flags, kind=None, options=None):
    assert not ctypes.CDLL(None).mount(
        os.fsencode(source), os.fsencode(target), kind, flags, options)


class InAPod(Daemon):
    def command(self, *args):
        return ["unshare", "-pf", "--kill-child", "--mount-proc",
                *super().command(*args)]

    def pid(self):
        outer = self.process.pid
        return int(Path(f"/proc/{outer}/task/{outer}/children").read_text())

    def stop(self):
        """unshare passes no signal on."""
        os.kill(self.pid(), signal.SIGTERM)
        return super().stop(0)


def setUpModule():
    if MEDIATOR == "kernel":
        unittest.enterModuleContext(kernel.without_the_vms_daemon())


class Cards(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.host = cls.daemon([dict(fake_cuda.card(index), name="Twin")
                               for index in range(2)])
        cls.configure()
        cls.enterClassContext(cls.host)

    @classmethod
    def configure(cls, isolated="yes", trusted="yes"):
        cls.host.configure(CONFIG.format(isolated=isolated, trusted=trusted),
                           MEDIATOR)

    def ask(self, command, **fields):
        """Under emulation, vgpuctl would take most of the time."""
        reply = self.host.request(command, **fields)
        self.assertNotIn("error", reply)
        return reply.get("result")

    def create(self, profile="time-1of16", device="gpu0", **identity):
        vgpu = self.ask("create", profile=profile,
                        identity=dict(identity, device=device))
        self.addCleanup(self.ask, "destroy", vgpu=vgpu["uuid"], force=True)
        return vgpu

    def open(self, vgpu, client=direct.Contained):
        return self.enterContext(client(vgpu["path"])).open()

    def check_refused(self, vgpu):
        with refused("EACCES"):
            self.open(vgpu)


class OnTheHost(Cards):
    daemon = Daemon

    @contextlib.contextmanager
    def stopped(self):
        self.host.process.send_signal(signal.SIGSTOP)
        try:
            os.waitpid(self.host.process.pid, os.WUNTRACED)
            yield
        finally:
            self.host.process.send_signal(signal.SIGCONT)

    def reload(self, **settings):
        self.configure(**settings)
        self.ask("reload")

    def test_the_mediator_decides_without_vgpud(self):
        plain = self.create()
        allowed = (self.create(trusted=True), self.create(profile="inner"),
                   self.create(device="gpu1"))
        with self.stopped():
            self.check_refused(plain)
            self.assertEqual(self.open(plain, direct.Client).status()[0], LIVE)
            for vgpu in allowed:
                self.assertEqual(self.open(vgpu).status()[0], LIVE)

    def open_as_given(self, vgpu, way, is_left_alone=False):
        """As root in a container that has the host's PID namespace."""
        def inside():
            path, host = Path(vgpu["path"]), f"/proc/{os.getppid()}/root"
            assert not ctypes.CDLL(None).unshare(direct.CLONE_NEWNS)
            mount("none", "/", MS_REC | MS_PRIVATE)
            mount("none", root, 0, b"tmpfs")
            own = root / "given"
            if way == "copy":
                os.mknod(own, stat.S_IFCHR | 0o600, path.stat().st_rdev)
            else:
                own.touch()
                mount(path, own, MS_BIND)
            (root / "proc").mkdir()
            mount("/proc", root / "proc", MS_BIND | MS_REC)
            os.chroot(root)
            path.parent.parent.mkdir(parents=True)
            path.parent.symlink_to(path.parent if way == "link" else
                                   f"{host}{path.parent}")
            os.utime(path.parent, (0, 0), follow_symlinks=False)
            direct.Client(f"{host}{path}" if way == "proc" else
                          "/given").open()
            if is_left_alone:
                self.assertEqual(path.parent.lstat().st_atime, 0)

        root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        direct.in_a_child(inside)

    @unittest.skipIf(os.geteuid(), "it needs root")
    def test_the_hosts_pid_namespace_is_not_enough(self):
        plain, trusted = self.create(), self.create(trusted=True)
        for way in "mount", "link", "proc", *["copy"] * (MEDIATOR == "kernel"):
            with self.subTest(way):
                self.open_as_given(trusted, way)
                with refused("EACCES"):
                    self.open_as_given(plain, way)

    @unittest.skipIf(os.geteuid(), "it needs root")
    def test_only_a_card_that_isolates_looks_into_a_tenants_root(self):
        self.open_as_given(self.create(device="gpu1"), "link", True)

    if MEDIATOR != "kernel":  # vgpu.ko walks no path
        def open_in_a_user_namespace(self, vgpu, hung=None):
            def inside():
                given = os.open(vgpu["path"], os.O_PATH)
                assert not ctypes.CDLL(None).unshare(direct.CLONE_NEWNS)
                mount("none", "/", MS_REC | MS_PRIVATE)
                if hung:
                    unread = os.open("/dev/fuse", os.O_RDWR)
                    mount("none", hung, 0, b"fuse", b"fd=%d,rootmode=40000,"
                          b"user_id=0,group_id=0,allow_other" % unread)
                assert not ctypes.CDLL(None).unshare(direct.CLONE_NEWUSER)
                signal.alarm(60)
                direct.Client(f"/proc/self/fd/{given}").open()

            direct.in_a_child(inside)

        @unittest.skipIf(os.geteuid(), "it needs root")
        def test_a_tenants_hung_file_system_holds_nobody_up(self):
            vgpu = self.create()
            self.open_in_a_user_namespace(vgpu)
            for hung in Path(vgpu["path"]).parents[:2]:
                with self.subTest(hung), refused("EACCES"):
                    self.open_in_a_user_namespace(vgpu, hung)

    def test_a_program_of_the_host_stays_when_its_card_is_isolated(self):
        self.addCleanup(self.reload)
        self.reload(isolated="no")
        client = self.open(self.create(), direct.Client)
        self.reload()
        self.assertEqual(client.status()[0], LIVE)

    def test_trust_that_is_taken_away_ends_only_what_it_forbids(self):
        vgpu, other = self.create(), self.create(device="gpu1", trusted=True)
        self.ask("set", vgpu=vgpu["uuid"], identity={"trusted": True})
        clients = (self.open(vgpu), self.open(vgpu, direct.Client),
                   self.open(other))
        failed = self.host.vgpuctl("set", vgpu["uuid"], "--no-trusted",
                                   "--memory", "1T")
        self.assertIn("cannot give", failed.stderr)
        self.assertEqual(clients[0].status()[0], LIVE)
        for each in vgpu, other:
            self.ask("set", vgpu=each["uuid"], identity={"trusted": False})
        self.assertEqual([client.status()[0] for client in clients],
                         [EXPELLED, LIVE, LIVE])
        self.check_refused(vgpu)

    def test_a_reload_applies_to_the_vgpus_that_exist(self):
        self.addCleanup(self.reload)
        plain, inner = self.create(), self.create(profile="inner")
        self.reload(isolated="no", trusted="no")
        clients = self.open(plain), self.open(inner)
        self.reload()
        self.assertEqual([client.status()[0] for client in clients],
                         [EXPELLED, LIVE])
        self.check_refused(plain)
        self.reload(trusted="no")
        self.assertEqual(clients[1].status()[0], EXPELLED)
        self.check_refused(inner)

    def test_so_does_a_start_and_a_restored_vgpu_is_as_it_was(self):
        self.addCleanup(self.reload)
        self.reload(isolated="no")
        plain = self.create(persistent=True)
        marked = self.create(persistent=True, trusted=True)
        client = self.open(plain)
        self.host.stop(signal.SIGKILL)
        self.configure()
        if MEDIATOR == "kernel":
            Path(marked["mdev_path"], "remove").write_text("1")
        self.host.start()
        self.assertEqual(client.status()[0], EXPELLED)
        if MEDIATOR != "kernel":
            self.host.reboot()
        self.check_refused(plain)
        self.assertEqual(self.open(marked).status()[0], LIVE)

    def test_a_move_brings_the_rule_of_the_new_card(self):
        vgpu = self.create(device="gpu1")
        with self.open(vgpu) as client:
            failed = self.host.vgpuctl("move", vgpu["uuid"], "--device=gpu0")
            self.assertRegex(failed.stderr, "isolates.*--trusted")
            self.assertEqual(client.status()[0], LIVE)
        ktap.wait_for(
            lambda: not self.ask("show", vgpu=vgpu["uuid"])["channels"],
            "the channel's end")
        self.ask("move", vgpu=vgpu["uuid"], device="gpu0")
        self.check_refused(vgpu)
        self.ask("move", vgpu=vgpu["uuid"], device="gpu1")
        self.assertEqual(self.open(vgpu).status()[0], LIVE)

    if MEDIATOR == "kernel":  # only vgpu.ko has mdevs
        def test_a_new_mdev_is_not_trusted_until_vgpud_says_so(self):
            def make(profile, name):
                Path("/sys/class/mdev_bus/gpu0/mdev_supported_types",
                     f"vgpu-{profile}/create").write_text(name)
                return {"path": f"/dev/vgpu/{name}"}

            old, name = self.create(trusted=True), str(uuid.uuid4())
            with self.stopped():
                Path(old["mdev_path"], "remove").write_text("1")
                heir = make("time-1of16", old["uuid"])
                inner = make("inner", name)
                self.addCleanup(self.ask, "destroy", vgpu=name, force=True)
                self.check_refused(heir)
                self.check_refused(inner)
            with kernel.Netlink() as link:
                ktap.wait_for(lambda: link.call(
                    "GET", uuid=uuid.UUID(name).bytes)[0]["trusted"],
                    "its trust")
            self.assertEqual(self.open(inner).status()[0], LIVE)
            self.check_refused(heir)


@unittest.skipIf(os.geteuid(), "it needs root")
class WithVgpudInAPod(Cards):
    daemon = InAPod

    def test_the_host_is_the_namespace_that_the_mediator_is_in(self):
        def outside():
            direct.Client(vgpu["path"]).open()

        def in_the_pod():
            space = os.open(f"/proc/{self.host.pid()}/ns/pid", os.O_RDONLY)
            assert not ctypes.CDLL(None).setns(space, direct.CLONE_NEWPID)
            direct.in_a_child(outside)

        vgpu = self.create()
        served, foreign = ((outside, in_the_pod) if MEDIATOR == "kernel" else
                           (in_the_pod, outside))
        direct.in_a_child(served)
        with refused("EACCES"):
            direct.in_a_child(foreign)
        self.check_refused(vgpu)


if __name__ == "__main__":
    ktap.main()
