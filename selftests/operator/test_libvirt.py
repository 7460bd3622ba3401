# SPDX-License-Identifier: MIT
"""Debian's libvirt, as it ships, with what 'vgpuctl xml' prints."""
import os

import ktap
from domain import Domain
from hypervisor import Hypervisor
from suite import TOP

RESTARTS = int(os.environ.get("VGPU_TEST_RESTARTS", "20"))
HOLD = ("rm -f /tmp/load; vgpu-load --quiet --steps 100 --seconds 3000 "
        "--period-us 200000 --hold-mib 16 >/tmp/load 2>&1 &")

# What the host holds on behalf of VMs. Each must come back to where it began.
HOLDINGS = """
daemon=$(systemctl show -P MainPID vgpud)
echo daemon $daemon
echo descriptors $(ls /proc/$daemon/fd | wc -l)
echo mappings $(wc -l </proc/$daemon/maps)
echo children $(cat /proc/$daemon/task/*/children | wc -w)
echo workers $(grep -lx vgpu-worker /proc/[0-9]*/comm 2>/dev/null | wc -l)
echo cgroups $(find /sys/fs/cgroup -type d -path '*vgpu*' | wc -l)
echo module_users $(cat /sys/module/vgpu/refcnt)
echo module_areas $(grep -c '\\[vgpu\\]' /proc/vmallocinfo)
echo vfio_nodes $(ls /dev/vfio | wc -l)
echo runtime_files $(find /run/vgpu | wc -l)
"""


class Libvirt(Hypervisor):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.uuid = cls.vm.run("vgpuctl create time-1of4 --name a --persistent")
        cls.guest = Domain(cls.vm, "guest", cls.vm.run("vgpuctl xml a"))

    def start(self, guest):
        self.addCleanup(guest.stop)
        guest.start()

    def hold(self, guest):
        """Leaves a program running on the guest's vGPU."""
        guest.run(HOLD)
        self.until("grep ready /tmp/load", guest)

    def await_idle(self, name):
        ktap.wait_for(lambda: (vgpu := self.find(name))["state"] == "idle" and
                      not vgpu["memory_used_bytes"], f"{name} to be idle", 120)

    def holdings(self):
        return dict(map(str.split, self.vm.run(HOLDINGS).splitlines()))

    def test_1_a_confined_qemu_runs_opencl(self):
        self.start(self.guest)
        qemu = "/proc/$(cat /run/libvirt/qemu/guest.pid)"
        self.assertEqual(self.vm.run(f"stat -c %U {qemu}/task"),
                         "libvirt-qemu")
        self.assertRegex(self.vm.run(f"cat {qemu}/attr/current"),
                         r"^libvirt-\S+ \(enforce\)")
        self.assertIn("/machine.slice/", self.vm.run(f"cat {qemu}/cgroup"))
        self.assertRegex(self.vm.run(f"cat {qemu}/status"),
                         r"(?s)CapEff:\s0{16}.*Seccomp:\s2")
        self.assert_computes(self.guest, "a")
        self.assertEqual(self.guest.run("ls /dev/vgpu"), "a")
        self.assertIn("in use", self.vm.attempt("vgpuctl destroy a").stderr)

    def test_2_the_example_domain_is_valid(self):
        self.vm.run("virsh define --validate /dev/stdin; "
                    "virsh undefine vgpu-guest",
                    (TOP / "qemu-configs/guest.xml").read_text())

    def test_3_hot_plug_and_unplug(self):
        def plug():
            self.vm.run("vgpuctl xml b | virsh attach-device bare /dev/stdin")
            self.until("test -e /dev/vgpu/b", guest)

        def await_unplugged():
            self.until("! virsh dumpxml bare | grep hostdev")
            guest.run("test ! -e /dev/vgpu/b")

        self.vm.run("vgpuctl create time-1of8 --name b")
        self.start(guest := Domain(self.vm, "bare"))
        plug()
        self.assert_computes(guest, "b")
        self.assertNotIn("uncached", guest.run("dmesg"))
        self.hold(guest)
        self.vm.run("vgpuctl xml b | virsh detach-device bare /dev/stdin")
        await_unplugged()
        self.await_idle("b")

        plug()
        self.assert_computes(guest, "b")
        self.vm.run("vgpuctl destroy b --force")
        await_unplugged()
        ktap.wait_for(lambda: not self.find("b"), "b to go")

    def test_4_restarts_leak_nothing(self):
        """Each ends under a running program, from inside or by a power cut."""
        def restart(number):
            try:
                self.guest.start()
                self.hold(self.guest)
                self.assertGreater(self.find("a")["memory_used_bytes"],
                                   16 << 20)
                if number % 2:
                    self.guest.spawn("sleep 1; poweroff -f")
                    self.until("virsh domstate guest | grep 'shut off'")
            finally:
                self.guest.stop()
            self.await_idle("a")

        self.await_idle("a")
        ktap.wait_for(lambda: self.holdings()["workers"] == "0", "the workers")
        self.until("! ls -d /sys/fs/cgroup/vgpu-workers/*/")
        self.vm.run("vgpuctl list")
        before, device = self.holdings(), self.query("devices")[0]
        for number in range(RESTARTS):
            restart(number)
        ktap.note(f"before {RESTARTS} restarts: {before}")
        try:
            ktap.wait_for(lambda: self.holdings() == before, "what it held")
        finally:
            ktap.note(f"after them: {self.holdings()}")
        self.assertEqual(self.query("devices")[0]["memory_free_bytes"],
                         device["memory_free_bytes"])
        # The module counts its objects, and warns if one outlives it.
        self.vm.run("systemctl stop vgpud; rmmod vgpu; systemctl start vgpud")
        self.assert_has("a", uuid=self.uuid, state="idle")

    def test_5_an_autostarted_domain_comes_back_after_a_reboot(self):
        self.vm.run("vgpuctl set a --memory 200M; virsh autostart guest")
        self.vm.reboot()
        self.addCleanup(self.guest.stop)
        self.guest.wait()
        self.assert_has("a", uuid=self.uuid, memory_limit_bytes=200 << 20)
        self.assert_computes(self.guest, "a")


if __name__ == "__main__":
    ktap.main()
