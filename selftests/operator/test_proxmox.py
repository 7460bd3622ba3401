# SPDX-License-Identifier: MIT
"""A replay of Proxmox VE's steps for 'hostpci0: CARD,mdev=TYPE' in VM 101.

It finds types under the PCI function, makes the mdev at each start of the VM,
runs QEMU itself, and removes the mdev when the VM has stopped.
"""
import ktap
from domain import IMAGES, Domain
from hypervisor import CARD_FOLDER, DRIVER, ON_CARD, Hypervisor
from system import KERNEL_OPTIONS, judge_kernel

UUID = "00000000-0000-0000-0000-000000000101"
OTHER = "00000001-0000-0000-0000-000000000101"
TYPES = f"{CARD_FOLDER}/mdev_supported_types"
TYPE = f"{DRIVER}-time-1of4"
SECTION = f"""
[vgpu {UUID}]
name = vm101
owner = nobody:nogroup
memory = 150M
weight = 77
"""
FIELDS = {"name": "vm101", "owner_uid": 65534, "owner_gid": 65534,
          "memory_limit_bytes": 150 << 20, "weight": 77}


def create(uuid):
    return (f"test $(cat {TYPES}/{TYPE}/available_instances) -ge 1; "
            f"printf {uuid} >{TYPES}/{TYPE}/create; ")


class Proxmox(Hypervisor):
    config = ON_CARD + SECTION

    def remove(self, uuid):
        self.vm.run(f"printf 1 >{CARD_FOLDER}/{uuid}/remove")

    def test_1_its_menu_shows_each_profile(self):
        profiles = self.query("profiles")
        self.assertCountEqual(self.vm.run(f"ls {TYPES}").split(),
                              [profile["mdev_type"] for profile in profiles])
        for profile in profiles:
            name, available, description = self.vm.run(
                f"cd {TYPES}/{profile['mdev_type']}; "
                "cat name available_instances description").splitlines()
            self.assertEqual((name, int(available)),
                             (profile["name"], profile["available"]))
            self.assertIn(f"={profile['memory_bytes'] >> 20}MiB", description)

    def test_2_each_start_gets_the_configured_name_and_limits(self):
        guest = Domain(self.vm, "vm101")  # only for its files and its agent
        qemu = (
            f"taskset -c {self.vm.guest_cpus} "
            "qemu-system-x86_64 -daemonize -pidfile /run/101.pid -nodefaults "
            "-display none -no-reboot -M q35 -accel kvm -cpu host,-xsave "
            f"-m 384 -kernel {IMAGES}/vmlinux -append '{KERNEL_OPTIONS}' "
            f"-initrd {IMAGES}/guest-initramfs -serial file:{guest.console} "
            f"-chardev socket,id=qga,path={guest.socket},server=on,wait=off "
            "-device virtio-serial "
            "-device virtserialport,chardev=qga,name=test.agent "
            "-device pcie-root-port,id=root1,chassis=1 "
            f"-device vfio-pci,sysfsdev={CARD_FOLDER}/{UUID},bus=root1 "
            ">/run/101.log 2>&1 || { cat /run/101.log; false; }")
        for _ in range(2):
            self.vm.run(create(UUID) + qemu)
            guest.wait()
            self.assertEqual(self.vm.run(
                f"basename $(readlink {CARD_FOLDER}/{UUID}/mdev_type)"), TYPE)
            self.assert_has(UUID, vm_open=True, **FIELDS)
            self.assert_computes(guest, "vm101")
            self.assertEqual(guest.run("ls /dev/vgpu"), "vm101")
            guest.disconnect()
            self.vm.run("kill $(cat /run/101.pid)")
            self.remove(UUID)
            judge_kernel(guest.log(), "the guest's")
            self.assertEqual(self.query("list"), [])

    def test_3_an_mdev_made_while_vgpud_is_down_gets_them_too(self):
        self.vm.run("systemctl stop vgpud; " + create(UUID) + create(OTHER) +
                    "systemctl start vgpud")
        self.assert_has(UUID, **FIELDS)
        self.assert_has(OTHER, name=OTHER, owner_uid=0, weight=400)
        self.assertEqual(self.vm.run("stat -c '%U %G %a' /dev/vgpu/vm101"),
                         "nobody nogroup 660")
        for uuid in UUID, OTHER:
            self.remove(uuid)


if __name__ == "__main__":
    ktap.main()
