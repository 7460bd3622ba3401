# SPDX-License-Identifier: MIT
"""The system VM: Debian 12 with systemd and libvirt, on a disk of its own.

'scripts/setup operator' makes the disk. Each System writes to a copy-on-write
layer over it, which outlasts a reboot. It has no network, and sees none of
this machine's files but those that are copied in.
"""

import contextlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Optional, Sequence

from agent import SECONDS, Agent
from ktap import wait_for
from suite import BUILD, CACHE, KERNEL_WARNING, KERNELS, SELFTESTS, TOP

IMAGE = CACHE / "system"
CURRENT_QEMU = str(TOP / "qemu-configs/lib/qemu")
SHARE = "/mnt/share"
RELAYS = 6  # so many guests can be reached

# A warning panics, and a panic ends QEMU. Each blind scan of all 256 PCI buses
# takes a nested guest seconds.
KERNEL_OPTIONS = ("console=ttyS0 quiet mitigations=off no_timer_check "
                  "panic_on_warn=1 oops=panic panic=-1 cryptomgr.notests "
                  "pci=noearly,lastbus=0")


def emulator(with_kvm: str) -> list[str]:
    """QEMU 7.2's emulated CPUs miss changes to code, so Linux locks up."""
    if os.access("/dev/kvm", os.R_OK | os.W_OK) and re.search(
            r"\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text()):
        return [with_kvm, "-accel", "kvm", "-cpu", "host"]
    return [CURRENT_QEMU, "-accel", "tcg,thread=multi", "-cpu",
            "max,-erms,-fsrm"]


def make_layer(layer: Path, base: Path) -> None:
    kind = "qcow2" if base.suffix == ".qcow2" else "raw"
    subprocess.run(["qemu-img", "create", "-q", "-f", "qcow2", "-F", kind,
                    "-b", base, layer], check=True)


def judge_kernel(log: str, whose: str) -> None:
    assert not KERNEL_WARNING.search(log), \
        f"{whose} kernel warned:\n{log[-12000:]}"


class System(Agent):
    """Runs inside `with`. Each of `disks` appears in it, from /dev/vdb on."""

    qemu_with_kvm = "qemu-system-x86_64"

    def __init__(self, qemu_args: Sequence[str] = (), append: str = "",
                 disks: Sequence[Path] = (), image: Path = IMAGE,
                 cpus: int = 2) -> None:
        super().__init__()
        self.cpus = cpus
        # See boot_leave_first_cpu in qemu-configs/lib/boot.sh.
        self.guest_cpus = f"1-{cpus - 1}"
        assert (image / "disk").exists(), \
            f"there is no disk in {image}: run 'scripts/setup operator'"
        self.qemu_args, self.append = qemu_args, append
        self.image, self.disks = image, [image / "disk", *disks]
        self.qemu: Optional[subprocess.Popen[bytes]] = None
        self.relays = list(range(RELAYS))
        self.has_guest_initramfs = False

    def __enter__(self) -> "System":
        # A socket's path must be short.
        self.home = Path(tempfile.mkdtemp(prefix="vgpu-system-", dir="/tmp"))
        with contextlib.ExitStack() as undo:
            undo.callback(self.discard)
            (self.home / "share").mkdir()
            for number, disk in enumerate(self.disks):
                make_layer(self.layer(number), disk)
            self.boot()
            undo.pop_all()
        return self

    def __exit__(self, *_: Any) -> None:
        try:
            if self.qemu and self.qemu.poll() is None:
                judge_kernel(self.run("dmesg", timeout=60), "the system VM's")
            judge_kernel(self.console(), "the system VM's")
        finally:
            self.discard()

    def layer(self, number: int = 0) -> Path:
        return self.home / f"disk{number}.qcow2"

    def console(self) -> str:
        return (self.home / "console").read_text(errors="replace")

    def command_line(self) -> list[str]:
        home = self.home
        argv = [
            *emulator(self.qemu_with_kvm), "-nodefaults", "-no-user-config",
            "-display", "none", "-no-reboot", "-M", "q35,sata=off,smbus=off",
            "-smp", str(self.cpus), "-m", "4G",
            "-kernel", f"{self.image}/vmlinux",
            "-initrd", f"{self.image}/system-initramfs",
            "-append", f"{KERNEL_OPTIONS} {self.append}",
            "-chardev", f"file,id=console,path={home}/console,append=on",
            "-serial", "chardev:console",
            "-virtfs", f"local,path={home}/share,mount_tag=share,"
                       "security_model=none,readonly=on",
            "-device", "virtio-serial-pci,max_ports=8"]
        for port in "agent", *(f"relay{n}" for n in range(RELAYS)):
            argv += ["-chardev",
                     f"socket,id={port},path={home}/{port},server=on,wait=off",
                     "-device",
                     f"virtserialport,chardev={port},name=test.{port}"]
        for number in range(len(self.disks)):
            argv += ["-drive", f"file={self.layer(number)},format=qcow2,"
                               f"if=none,id=disk{number}",
                     "-device", f"virtio-blk-pci,drive=disk{number}"]
        return [*argv, *self.qemu_args]

    def check_alive(self) -> None:
        assert self.qemu and self.qemu.poll() is None, \
            f"the system VM has stopped:\n{self.console()[-12000:]}"

    def boot(self) -> None:
        def connected() -> bool:
            self.check_alive()
            with contextlib.suppress(FileNotFoundError, ConnectionError):
                self.connect(self.home / "agent")
                return True
            return False

        (self.home / "console").touch()
        self.qemu = subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", *self.command_line()],
            stdin=subprocess.DEVNULL)
        wait_for(connected, "QEMU to start")
        self.await_agent()
        self.run("systemctl is-system-running --wait || true")

    def shut_down(self, hard: bool = False, verb: str = "poweroff") -> None:
        assert self.qemu
        judge_kernel(self.run("dmesg"), "the system VM's")
        if hard:
            self.qemu.kill()
        else:
            self.spawn(f"systemctl {verb}")
        self.qemu.wait(SECONDS)
        judge_kernel(self.console(), "the system VM's")

    def reboot(self, hard: bool = False) -> None:
        """Returns when the boot is complete. A hard one cuts the power."""
        self.shut_down(hard, "reboot")
        self.boot()

    def discard(self) -> None:
        self.disconnect()
        if self.qemu:
            self.qemu.kill()
            self.qemu.wait()
        shutil.rmtree(self.home)

    def write(self, path: str, text: str) -> None:
        self.run(f"mkdir -p {shlex.quote(os.path.dirname(path))}; "
                 f"cat >{shlex.quote(path)} {'' if text else '</dev/null'}",
                 text)

    def copy_in(self, source: Path, path: str) -> None:
        """Copies a file to the path, or a folder's contents into it."""
        self.copy_all({path: source})

    def copy_all(self, sources: dict[str, Path]) -> None:
        with tempfile.TemporaryDirectory(dir=self.home / "share") as folder:
            tree = Path(folder, "tree")
            for path, source in sources.items():
                target = tree / path.lstrip("/")
                target.parent.mkdir(parents=True, exist_ok=True)
                if os.path.isdir(source):
                    shutil.copytree(source, target, symlinks=True,
                                    dirs_exist_ok=True)
                else:
                    shutil.copy(source, target)
            # One archive crosses 9p far sooner than its files would.
            subprocess.run(["tar", "-cf", f"{folder}/tar", "--owner=0",
                            "--group=0", "-C", tree, *os.listdir(tree)],
                           check=True)
            self.run("tar -x --no-overwrite-dir --keep-directory-symlink -C / "
                     f"-f {self.hand_over(Path(folder, 'tar'))}")

    def hand_over(self, file: Path) -> str:
        """Returns the VM's path for a file in the shared folder."""
        self.run(f"mkdir -p {SHARE}; mountpoint -q {SHARE} || "
                 f"mount -t 9p share {SHARE} "
                 "-o ro,trans=virtio,version=9p2000.L,msize=512000")
        return f"{SHARE}/{file.relative_to(self.home / 'share')}"

    def install_build(self, config: str = "", tree: Path = BUILD / "stage",
                      modules: Path = BUILD / "kmod" / KERNELS[0]) -> None:
        """As 'make install' does, but with modules that were built here."""
        extra = f"/usr/lib/modules/{self.run('uname -r')}/updates"
        self.copy_all({"/usr/local": tree, **{
            f"{extra}/{name}": modules / name
            for name in ("vgpu.ko", "vgpu_guest.ko")}})
        if config:
            self.write("/etc/vgpu/vgpu.conf", config)
        self.has_guest_initramfs = False
        self.copy_tools()
        self.run("ldconfig & depmod; wait; systemd-sysusers; "
                 "udevadm control --reload; systemctl enable --now vgpud || "
                 "{ journalctl -u vgpud; exit 1; }")

    def copy_tools(self) -> None:
        self.copy_all({
            "/usr/local/bin/vgpu-load":
                BUILD / "user/selftests/bench/vgpu-load",
            "/opt/image": SELFTESTS / "operator/image"})


def warm_up(image: Path) -> None:
    """Boots a new disk once, to fill the caches of AppArmor and libvirt."""
    with System(image=image) as vm:
        vm.run("virsh capabilities; virsh domcapabilities --machine q35; "
               "systemctl is-system-running || { systemctl --failed; false; }")
        vm.shut_down()
        subprocess.run(["qemu-img", "commit", "-q", vm.layer()], check=True)


if __name__ == "__main__":
    warm_up(Path(sys.argv[1]))
