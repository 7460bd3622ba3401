# SPDX-License-Identifier: MIT
"""
The guide 'Setting up a guest', in a Debian with systemd and a cloud kernel.
Its host is this machine, with the fake driver. The cases are one guest's life,
and run in the order of their numbers.
"""

import re
import subprocess
import unittest

import fake_driver
import ktap
import socket_abi
from cloud import CloudGuest, as_user
from daemon import NO_RESERVE, away
from suite import BUILD, SELFTESTS, TOP

FIRST, SECOND, THIRD = "580.1", "580.2.3", "580.4"
GUIDE = (TOP / "Documentation/guides/guest-setup.md").read_text()
DKMS_SECONDS = 3000
STORE = "/var/lib/vgpu-guest"
# It passes over the test's own files, the logs and Debian's kernel.
FIND = ("find / /dev /run /sys/module -xdev -regextype egrep -regex "
        "'/(home|opt|root|var/log|var/lib/containers|usr/src/linux.*|"
        "usr/lib/modules/.*/kernel)' -prune -o")
LOADED = "LD_PRELOAD=libcuda.so.1 /bin/grep -m1 libcuda /proc/self/maps"
PODMAN = "podman run --network none"
# It has a libcuda of its own, as CUDA's images do.
IMAGE = """
mkdir -p image/bin image/usr/local/cuda/compat
cp /bin/busybox /usr/local/bin/card /bin/grep image/bin
ln -s busybox image/bin/sh
cp -L --parents $(ldd /bin/grep | grep -o '/[^ ]*') image
cp -L /usr/lib/*/vgpu/forward/libcuda.so.1 image/usr/local/cuda/compat
tar -c -C image . | podman import -q - image \
    -c ENV=PATH=/bin:/usr/bin -c ENV=LD_LIBRARY_PATH=/usr/local/cuda/compat
"""
SERVICE = f"""
[Unit]
Wants=vgpu-guest.service
After=vgpu-guest.service

[Service]
Type=oneshot
RemainAfterExit=yes
User=nobody
ExecStart=card {THIRD}
"""


def setUpModule():
    made = subprocess.run(["make", "-C", TOP, "deb", f"BUILD={BUILD}"],
                          text=True, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT)
    assert not made.returncode, made.stdout


def guide_commands(word):
    """Those of the guide's first block that has the word."""
    block = next(text for text in re.findall(r"```sh\n(.*?)```", GUIDE, re.S)
                 if word in text)
    return block.replace("\\\n", "").splitlines()


class Guest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        host = fake_driver.host(FIRST)
        host.configure(NO_RESERVE + fake_driver.ISOLATED, "userspace")
        cls.host = cls.enterClassContext(host)
        host.ok("create", "time-1of16", "--name", "a", "--persistent")
        cls.vm = vm = cls.enterClassContext(
            CloudGuest(host.query("show", "a")["vfio_user_path"]))
        subprocess.run(["cc", "-static", "-o", host.home / "card",
                        SELFTESTS / "operator/card.c"], check=True)
        vm.copy_all({
            "/home/debian/deb": BUILD / "deb",
            "/usr/local/bin/card": host.home / "card",
            **{f"/opt/{name}": TOP / name
               for name in ("kmod/uapi", "selftests/lib", "selftests/vms",
                            "selftests/libvgpu/nvidia")}})
        vm.write("/etc/apt/apt.conf.d/yes", 'APT::Get::Assume-Yes "true";\n')

    def settle(self):
        ktap.wait_for(lambda: self.vm.run(
            "udevadm settle; systemctl show -P ActiveState vgpu-guest") ==
            "inactive", "vgpu-guest.service", 300)

    def await_nodes(self):
        ktap.wait_for(lambda: not self.vm.attempt(
            "test -e /dev/nvidiactl").returncode, "the nodes", 300)
        self.settle()

    def check_driver(self, version):
        user = self.vm.user
        self.assertEqual(user("stat -c '%n %a' /dev/nvidia*").split("\n"), [
            f"/dev/nvidia{node} 666" for node in ("-uvm", "1", "ctl")])
        self.assertEqual(user("nvidia-smi"), f"smi {version}")
        self.assertRegex(user(LOADED), f"{STORE}/.*/libcuda.so.{version}$")
        self.assertEqual(user(f"card {version}"), "has the card")
        self.assertRegex(user("vgpuctl doctor"), f"ok +nvidia .*{version}")
        self.assertEqual(user(f"ls {STORE} | wc -l"), "3")

    def check_container(self, run, version, device="all"):
        said = run(f"{PODMAN} --rm --device vgpu.io/gpu={device} image sh -ec "
                   f"'card {version}; nvidia-smi; {LOADED}; "
                   "busybox cat /etc/vulkan/icd.d/*'")
        self.assertRegex(said, f"^has the card\nsmi {version}\n"
                         ".* /usr/lib/[^/]*/libcuda.so.1\n[^/]*libEGL_nvidia")

    def upgrade_host(self, version):
        with away(self.host):
            fake_driver.install(self.host, version)

    def test_1_the_guides_commands_install_it(self):
        for command in guide_commands("vgpu-guest"):
            said = self.vm.user(command, DKMS_SECONDS)
        self.assertIn("Platform #0: vgpu", said)
        self.assertRegex(self.vm.run("dkms status"),
                         r"^vgpu-guest/.*-cloud-amd64, \w+: installed$")
        self.check_driver(FIRST)

    def test_1_the_next_kernel_will_come_with_its_headers(self):
        self.assertEqual(self.vm.run(
            "dpkg-query -W -f '${db:Status-Status}' "
            "linux-headers-cloud-amd64"), "installed")

    def test_2_a_user_runs_work_and_pins_memory(self):
        cases = ("runs_work", "hears_events", "uses_uvm", "pins_again",
                 "pins_what_another_thread_writes")
        self.assertEqual(self.vm.user(
            f"cd /opt/selftests; printf '%s\\n' {' '.join(cases)} | "
            "PYTHONPATH=lib:libvgpu/nvidia python3 vms/cases_nvidia.py 2>&1"),
            "\n".join(["= 0"] * len(cases)))

    def test_2_our_nvml_stays_in_front_after_ldconfig(self):
        self.vm.run("ldconfig")
        self.assertRegex(
            self.vm.user("LD_PRELOAD=libnvidia-ml.so.1 cat /proc/self/maps"),
            f"(?s)^(?=.*/vgpu/cuda/libnvidia-ml)(?=.*{STORE}/.*ml.so.{FIRST})")

    def test_3_containers_get_it_with_one_option(self):
        for run, device in (self.vm.run, "a"), (self.vm.user, "all"):
            run(f"cd; {IMAGE}")
            self.check_container(run, FIRST, device)
        without = self.vm.attempt(f"{PODMAN} --rm image card {FIRST}")
        self.assertIn("/dev/nvidiactl: No such file", without.stderr)

    def test_4_it_is_there_after_a_reboot_and_before_containers(self):
        self.vm.run(
            "systemctl enable podman-restart; "
            "podman create --network none --name kept --restart always "
            "--stop-timeout 0 --device vgpu.io/gpu=all image busybox sleep 1h")
        self.vm.reboot()
        self.assertEqual(self.vm.run("systemctl --failed --no-legend"), "")
        self.check_driver(FIRST)
        self.assertEqual(self.vm.run(f"podman exec kept card {FIRST}"),
                         "has the card")
        self.vm.run("podman rm -f kept; systemctl disable podman-restart")

    def test_5_a_running_guest_follows_the_hosts_upgrade(self):
        self.upgrade_host(SECOND)
        self.assertRegex(self.vm.attempt(as_user("vgpuctl doctor")).stdout,
                         f"fault +nvidia .*{FIRST}.*{SECOND}")
        self.assertEqual(self.vm.attempt(as_user(f"card {FIRST}")).returncode,
                         1)
        self.assertRegex(self.vm.run("dmesg"), f"{FIRST}, .*{SECOND}")
        self.settle()
        self.check_driver(SECOND)
        self.check_container(self.vm.user, SECOND)

    def test_6_a_guest_that_was_off_follows_it_at_boot(self):
        self.vm.write("/etc/systemd/system/trainer.service", SERVICE)
        self.vm.run("systemctl add-wants multi-user.target trainer")
        self.vm.shut_down()
        self.upgrade_host(THIRD)
        self.vm.boot()
        self.assertEqual(self.vm.run("systemctl show -P ActiveState trainer"),
                         "active")
        self.check_driver(THIRD)

    def test_7_a_vgpu_that_comes_later_is_set_up(self):
        self.vm.run("echo 1 >/sys/class/vgpu_guest/vgpu!a/device/remove; "
                    "test ! -e /dev/nvidiactl; udevadm settle; "
                    "echo 1 >/sys/bus/pci/rescan")
        self.await_nodes()
        self.check_driver(THIRD)

    def test_7_it_boots_while_vgpud_is_away_and_catches_up(self):
        self.vm.run("rm /etc/systemd/system/*.wants/trainer.service")
        self.vm.shut_down()
        # Without vgpud, the mediator stays only while it has a tenant.
        self.host.ok("create", "time-1of16", "--name", "b")
        with socket_abi.connect(self.host, "b"), away(self.host):
            self.vm.boot()
            self.vm.run("systemctl is-active multi-user.target; "
                        "test ! -e /dev/nvidiactl")
        self.await_nodes()
        self.check_driver(THIRD)

    def test_8_removing_it_takes_the_libraries_and_nodes_away(self):
        self.vm.run("apt-get remove vgpu-guest", timeout=DKMS_SECONDS)
        self.assertEqual(self.vm.run(
            "ldconfig -p | sed -n '/libcuda/p; /libnvidia/p'"), "")
        self.assertEqual(self.vm.run(
            f"{FIND} -path '/usr/lib/*/vgpu' -prune -o -print | "
            "grep -E 'nvidia|libcuda|vgpu_guest|vgpu[.]io' || true"), "")

    def test_9_a_purge_leaves_nothing(self):
        self.vm.run("apt-get purge 'vgpu-*' 'libvgpu*'")
        self.assertEqual(self.vm.run(f"{FIND} -name '*vgpu*' -print"), "")
        self.assertEqual(self.vm.run("dkms status"), "")


if __name__ == "__main__":
    ktap.main()
