# SPDX-License-Identifier: MIT
"""The Debian packages, from 'make deb' to their purge, with the real DKMS."""

import json
import re
import subprocess
import unittest
from pathlib import Path

import ktap
import main_job
from suite import BUILD, TOP
from system import System

DEBS = BUILD / "deb"
DKMS_SECONDS = 3000
INSTALL = "cd /srv/debs; apt-get install -y --with-source ./Packages"
PURGE = "apt-get purge -y 'vgpu-*' 'libvgpu*'"
# libvirt leaves its own profile of each domain behind.
FILES = "find /etc /usr /var/lib/dkms -xdev ! -name 'libvirt-*-*-*' | sort"

PROGRAM = r"""
#include <stdio.h>
#include <vgpu.h>

int main(void)
{
    struct vgpu_manager *manager = vgpu_manager_new();
    struct vgpu_record *list;

    if (vgpu_manager_connect(manager, NULL) ||
        vgpu_manager_devices(manager, &list))
        return 1;
    puts(vgpu_record_string(vgpu_record_at(list, 0), "name"));
}
"""


def setUpModule():
    made = subprocess.run(["make", "-C", TOP, "deb", f"BUILD={BUILD}"],
                          text=True, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT)
    assert not made.returncode, made.stdout


def install(vm, packages):
    """Returns the files that were there before."""
    vm.copy_tools()
    vm.copy_in(DEBS, "/srv/debs")
    before = vm.run(FILES)
    vm.run(f"{INSTALL} {packages}", timeout=DKMS_SECONDS)
    return before


class Built(unittest.TestCase):
    def test_lintian_finds_no_error(self):
        result = subprocess.run(
            ["lintian", "--allow-root", "--fail-on", "error",
             *DEBS.glob("*.changes")], text=True, capture_output=True)
        ktap.note(result.stdout)
        self.assertEqual(result.returncode, 0, result.stderr)

    def test_nvidias_names_stay_off_the_library_path(self):
        names = []
        for deb in DEBS.glob("*.deb"):
            names += re.findall(
                r" \./(\S*(?:libcuda|nvidia-ml|nvidia-smi)\S*)",
                subprocess.check_output(["dpkg-deb", "-c", deb], text=True))
            shlibs = subprocess.run(["dpkg-deb", "-I", deb, "shlibs"],
                                    text=True, capture_output=True).stdout
            self.assertNotRegex(shlibs, "cuda|nvidia")
        self.assertIn("libcuda.so.1", [Path(name).name for name in names])
        for name in names:
            self.assertRegex(name,
                             r"^usr/lib/[^/]+/vgpu/(cuda|forward)/[^/]+$")


class Installed(unittest.TestCase):
    """One host's life, in order. Its guests have vgpu-guest and no more."""

    @classmethod
    def setUpClass(cls):
        maker = cls.enterClassContext(System())
        # What a guest's own image would not have.
        maker.run("rm /etc/OpenCL/vendors/pocl.icd; "
                  "systemctl mask libvirtd libvirt-guests apparmor")
        cls.guest_files = install(maker, "vgpu-guest")
        maker.shut_down()
        cls.vm = cls.enterClassContext(
            System(disks=[maker.layer()] * 2, cpus=3))
        cls.host_files = install(cls.vm, "vgpu-host libvgpu-dev")
        cls.guests = []

    def check_running(self):
        self.vm.run("systemctl is-active vgpud; test -d /sys/module/vgpu")
        self.assertIn("with the kernel mediator",
                      self.vm.run("journalctl -b -u vgpud"))
        self.assertRegex(self.vm.run("vgpuctl doctor"), "ok +sandbox")

    def test_1_runs_once_installed(self):
        self.check_running()
        self.assertRegex(self.vm.run("dkms status"), "^vgpu/.*: installed$")
        self.vm.run("systemd-analyze verify --man=no vgpud.service; "
                    "grep vgpu-worker /sys/kernel/security/apparmor/profiles")
        self.assertNotRegex(self.vm.run("ldconfig -p"), "libcuda|libnvidia")

    def test_2_runs_after_a_reboot_and_before_libvirt(self):
        self.vm.reboot()
        self.check_running()
        ready, libvirt = (
            int(self.vm.run(f"systemctl show -P {moment}Monotonic {unit}"))
            for moment, unit in (("ActiveEnterTimestamp", "vgpud"),
                                 ("ExecMainStartTimestamp", "libvirtd")))
        self.assertLess(ready, libvirt)

    def test_3_a_program_builds_against_libvgpu(self):
        self.vm.write("/tmp/user.c", PROGRAM)
        self.assertEqual(self.vm.run(
            "cd /tmp; cc user.c $(pkg-config --cflags --libs vgpu); ./a.out"),
            json.loads(self.vm.run("vgpuctl devices --json"))[0]["name"])

    def test_3_the_group_manages_and_others_do_not(self):
        user = "setpriv --reuid nobody --regid nogroup"
        create = "vgpuctl create time-1of4 --name mine"
        refused = self.vm.attempt(f"{user} --clear-groups {create}")
        self.assertEqual(refused.returncode, 1, refused)
        user += " --groups vgpu"
        self.vm.run(f"{user} {create}")
        try:
            self.assertIn("Device #0", self.vm.run(
                f"{user} vgpuctl run mine -- clinfo -l"))
            spec = json.loads(self.vm.run("cat /run/cdi/vgpu*.json"))
            for mount in spec["containerEdits"]["mounts"]:
                self.vm.run(f"test -e {mount['hostPath']}")
        finally:
            self.vm.run(f"{user} vgpuctl destroy mine --force")

    def test_3_the_examples_in_the_configuration_are_valid(self):
        self.vm.run(r"sed 's/^#\([[a-z]\)/\1/' /etc/vgpu/vgpu.conf >/tmp/conf;"
                    "grep ^mediator /tmp/conf; "
                    "vgpud --check --config /tmp/conf")

    def test_4_two_guests_share_the_device(self):
        self.guests += main_job.start_guests(self.vm, ["/dev/vdb", "/dev/vdc"])
        self.assertEqual(self.guests[0].run("stat -c '%G %a' /dev/vgpu/*"),
                         "render 660")
        self.assertEqual(self.guests[0].run(
            "python3 -c \"import ctypes as c; "
            "print(c.CDLL('libcuda.so.1').cuInit(0))\" 2>/dev/null"), "100")
        main_job.run(self.vm, self.guests)

    def test_5_tenants_outlast_a_reload_and_a_restart(self):
        self.assertTrue(self.guests)
        main_job.start_loads(self.vm, self.guests)
        for verb in "reload", "restart":
            self.vm.run(f"systemctl {verb} vgpud")
            main_job.await_work(self.vm)
        main_job.finish_loads(self.guests)

    def check_purge(self, machine, before):
        machine.run(PURGE, timeout=DKMS_SECONDS)
        left = set(machine.run(FILES).split("\n")) - set(before.split("\n"))
        self.assertEqual(left, set())
        self.assertEqual(machine.run(
            "find / /dev /run /sys/fs/cgroup /sys/module -xdev -name '*vgpu*' "
            "! -path '/srv/*' ! -path '/var/log/*' ! -name vgpu-load; "
            "pgrep -l vgpu || true; dkms status"), "")

    def test_6_a_purge_leaves_nothing_in_a_guest(self):
        self.assertTrue(self.guests)
        self.guests.pop().stop()
        self.check_purge(self.guests[0], self.guest_files)

    def test_7_a_purge_leaves_nothing_on_the_host(self):
        for guest in self.guests:
            guest.stop()
        self.vm.run("for name in $(virsh list --all --name); do "
                    "virsh undefine $name; done")
        self.check_purge(self.vm, self.host_files)


if __name__ == "__main__":
    ktap.main()
