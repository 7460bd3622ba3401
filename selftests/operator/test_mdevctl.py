# SPDX-License-Identifier: MIT
"""Debian's mdevctl, and libvirt's node devices, which are built on it."""
import re
from xml.etree import ElementTree

import ktap
from domain import Domain
from hypervisor import CARD, CARD_FOLDER, DRIVER, MDEVS, ON_CARD, Hypervisor

A, B, C = (f"4b20d080-1b54-4048-85b3-a6a62d165c0{n}" for n in (1, 2, 3))
NODE = "pci_" + re.sub(r"\W", "_", CARD)
ATTRIBUTES = {"name": "web", "memory": "200M", "weight": "7", "cap": "30%",
              "priority": "high", "bandwidth": "1536M"}
FIELDS = {"name": "web", "memory_limit_bytes": 200 << 20, "weight": 7,
          "cap_percent": 30, "priority": "high",
          "bandwidth_bytes_per_second": 3 << 29}
NODE_XML = f"""
<device>
  <parent>{NODE}</parent>
  <capability type='mdev'>
    <type id='{DRIVER}-time-1of4'/>
    <uuid>{C}</uuid>
    <attr name='name' value='node'/>
    <attr name='memory' value='100M'/>
  </capability>
</device>
"""


class Mdevctl(Hypervisor):
    def define(self, uuid, parent, prefix, attributes):
        self.vm.run(f"mdevctl define -u {uuid} -p {parent} "
                    f"-t {prefix}-time-1of4; " + "".join(
                        f"mdevctl modify -u {uuid} --addattr {name} "
                        f"--value {value}; "
                        for name, value in attributes.items()))

    def available(self):
        return {profile["mdev_type"]: profile["available"]
                for profile in self.query("profiles")}

    def test_1_define_start_and_stop_with_limits(self):
        self.define(A, "gpu0", "vgpu", ATTRIBUTES)
        self.assertEqual(self.query("list"), [])
        self.vm.run(f"mdevctl start -u {A}")
        self.assert_has(A, profile="time-1of4", **FIELDS)
        self.assertIn("Device #0", self.vm.run("vgpuctl run web -- clinfo -l"))
        listed = re.findall(r"(\S+)\n +Available instances: (\d+)",
                            self.vm.run("mdevctl types"))
        self.assertEqual({name: int(count) for name, count in listed},
                         self.available())
        self.vm.run(f"mdevctl stop -u {A}")
        self.assertEqual(self.query("list"), [])

    def test_2_a_bad_attribute_fails_the_start_and_leaves_nothing(self):
        self.define(B, "gpu0", "vgpu", {"memory": "1P"})
        self.addCleanup(self.vm.run, f"mdevctl undefine -u {B}")
        result = self.vm.attempt(f"mdevctl start -u {B}")
        self.assertNotEqual(result.returncode, 0)
        self.assertIn("memory", result.stderr)
        self.assertEqual(self.query("list"), [])

    def test_3_autostart_fires_as_the_parent_registers(self):
        self.vm.run(f"mdevctl modify -u {A} --auto; systemctl stop vgpud; "
                    "rmmod vgpu; systemctl start vgpud")
        self.assert_has(A, **FIELDS)
        self.vm.run(f"mdevctl stop -u {A}; mdevctl undefine -u {A}")

    def test_4_a_card_that_cannot_be_the_parent_is_reported(self):
        self.reload("[device]\npci_parent = 0000:0f:00.0\n")
        self.until("journalctl -u vgpud | grep '0f:00.0.*no such PCI'")
        self.vm.run("vgpuctl create time-1of4 --name a; vgpuctl destroy a")

    def test_5_libvirt_lists_and_creates_under_the_pci_parent(self):
        self.vm.run("virsh nodedev-list")
        self.reload(ON_CARD)
        self.until(f"virsh nodedev-list --cap mdev_types | grep {NODE}")
        card = ElementTree.fromstring(
            self.vm.run(f"virsh nodedev-dumpxml {NODE}"))
        self.assertEqual(card.findtext("driver/name"), DRIVER)
        self.assertEqual({kind.get("id"): int(kind.findtext(
            "availableInstances")) for kind in card.iter("type")},
            self.available())

        self.vm.run("virsh nodedev-create /dev/stdin", NODE_XML)
        self.assert_has(C, name="node", memory_limit_bytes=100 << 20)
        node = self.vm.run("virsh nodedev-list --cap mdev")
        self.assertIn(C.replace("-", "_"), node)
        self.vm.run(f"virsh nodedev-destroy {node}")
        self.assertEqual(self.query("list"), [])

    def test_6_mdevctls_vgpu_and_its_domain_come_back_after_a_reboot(self):
        self.define(A, CARD, DRIVER, ATTRIBUTES)
        self.vm.run(f"mdevctl modify -u {A} --auto; mdevctl start -u {A}; "
                    "vgpuctl create time-1of8 --name kept --persistent")
        guest = Domain(self.vm, "guest", self.vm.run("vgpuctl xml web"))
        self.vm.run("virsh autostart guest")
        self.vm.reboot()
        self.addCleanup(guest.stop)
        self.assert_has(A, **FIELDS)
        guest.wait()
        self.assert_computes(guest, "web")

        # The card's driver leaves under the running guest, and comes back.
        self.vm.run(f"echo {CARD} >{CARD_FOLDER}/driver/unbind")
        guest.run("test ! -e /dev/vgpu/web")
        self.assertEqual(self.vm.run(f"ls {MDEVS}"), "")
        self.assertEqual(self.available(), {})
        self.until(f"journalctl -u vgpud | grep 'driver has left {CARD}'")
        self.vm.run(f"echo {CARD} >/sys/bus/pci/drivers/{DRIVER}/bind; "
                    "systemctl reload vgpud")
        self.until("test -e /dev/vgpu/kept; udevadm settle")
        self.assert_has(A, **FIELDS)


if __name__ == "__main__":
    ktap.main()
