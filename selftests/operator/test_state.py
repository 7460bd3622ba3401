# SPDX-License-Identifier: MIT
"""Kills, reloads and a power cut, with vgpu.ko and systemd."""
import json

import ktap
from hypervisor import MDEVS, Hypervisor

KILL = "systemctl kill --kill-whom=main -s KILL vgpud; "
ANSWERS = "until vgpuctl list >/dev/null 2>&1; do sleep 1; done; "
# Each name is written down after vgpuctl has said that the vGPU exists.
CHURN = """
for n in $(seq 25); do
    vgpuctl create time-1of16 --name {0}$n --memory 8M --persistent &&
        echo {0}$n >>/root/made || break
done >/dev/null 2>&1 &
until grep -qsx {0}{1} /root/made; do sleep 0.01; done
"""


class State(Hypervisor):
    def test_1_a_tenant_does_not_notice_a_kill(self):
        self.vm.run("vgpuctl create time-1of4 --name a; "
                    "systemd-run --unit load --remain-after-exit vgpuctl run "
                    "a -- vgpu-load --quiet --steps 100 --seconds 3000 "
                    "--period-us 100000")
        self.until("journalctl -u load | grep ready")
        self.vm.run(KILL + "sleep 1; " + ANSWERS)
        before = self.find("a")["busy_ns"]
        ktap.wait_for(lambda: self.find("a")["busy_ns"] > before, "more work")
        self.vm.run("systemctl kill load")
        self.until("journalctl -u load | grep verified")
        self.assert_has("a", faults=0)

    def test_2_events_and_the_store_follow_sysfs(self):
        uuid = self.vm.run("vgpuctl create time-1of4 --name b --persistent")
        self.vm.run(f"echo 9 >{MDEVS}/{uuid}/weight; "
                    f"echo kept >{MDEVS}/{uuid}/name")
        self.until(f"grep '\"kept\"' /var/lib/vgpu/vgpus/{uuid}.json")
        self.vm.run(f"echo 1 >{MDEVS}/{uuid}/remove")
        self.assert_has("kept", state="missing")
        self.assertRegex(self.vm.attempt("vgpuctl doctor").stdout,
                         "fault +vgpu +kept is missing")
        self.vm.run("systemctl reload vgpud")
        self.assert_has("kept", state="idle", weight=9)
        events = map(json.loads, self.vm.run(
            f"vgpuctl events {uuid} --json --since 60min --duration 1ms"
        ).splitlines())
        self.assertEqual([(event["event"], event["detail"]) for event in events
                          if event["uuid"]][:4],
                         [("created", "time-1of4"), ("changed", "weight 9"),
                          ("changed", "was named b"), ("destroyed", None)])
        self.assertRegex(self.vm.run("vgpuctl doctor"), "ok +module")

    def test_3_a_bad_file_fails_the_reload_and_names_its_line(self):
        self.vm.write("/etc/vgpu/vgpu.conf", "[device]\nslice = soon\n")
        self.assertTrue(self.vm.attempt("systemctl reload vgpud").returncode)
        self.until("journalctl -u vgpud | grep 'vgpu.conf:2: invalid slice'")
        self.vm.run("rm /etc/vgpu/vgpu.conf; systemctl reload vgpud")

    def test_4_kills_and_a_power_cut_lose_no_vgpu(self):
        # The installation is not what is under test.
        self.vm.run("sync")
        for prefix, count in ("x", 2), ("y", 3), ("z", 5):
            self.vm.run(f"{CHURN.format(prefix, count)}{KILL}wait; {ANSWERS}")
        made = set(self.vm.run("cat /root/made").split())
        before = {vgpu["name"]: vgpu["uuid"] for vgpu in self.query("list")
                  if vgpu["persistent"]}
        self.assertLessEqual(made, set(before))
        self.vm.reboot(hard=True)
        self.assertEqual({vgpu["name"]: vgpu["uuid"]
                          for vgpu in self.query("list")}, before)
        self.assertCountEqual(self.vm.run(f"ls {MDEVS}").split(),
                              before.values())
        self.assert_has("kept", weight=9)
        self.vm.run("vgpuctl doctor")


if __name__ == "__main__":
    ktap.main()
