# SPDX-License-Identifier: MIT
"""What a container gets on a card that isolates, and who may change that."""

import json
import os
import subprocess
import sys
import unittest

import fake_cuda
import inside
import ktap
import users
from daemon import NO_RESERVE, Daemon

CONFIG = NO_RESERVE + """[device gpu1]
isolated = yes
[device gpu2]
overcommit = 200%
[device gpu3]
isolated = no
[device gpu5]
idle_timeout = 1h
[profile inner]
memory = 1G
trusted = yes
[allow anything]
user = 61001
[allow by-name]
user = 61002
profiles = inner
"""
LIBCUDA = "/usr/lib64/libcuda.so.1"
PROGRAM = """
import ctypes, sys
print(ctypes.CDLL("libcuda.so.1").cuInit(0), flush=True)
sys.stdin.read()
"""


def setUpModule():
    global host
    host = Daemon([], CONFIG)
    nodes = [f"{host.home}/nvidiactl", f"{host.home}/renderD128"]
    for node in nodes:
        os.symlink("/dev/null", node)
    files = dict(nodes=nodes, smi="/bin/true",
                 mps_control=fake_cuda.install_mps(host.home))
    # That driver has checkpoints, which are on by default.
    host.set_devices([dict(fake_cuda.card(index, **files), driver="580.178.04",
                           **{"not_steerable": "no trace"} if index in (1, 4)
                           else {"steerable": True})
                      for index in range(6)])
    unittest.enterModuleContext(host)


class Trust(unittest.TestCase):
    def tearDown(self):
        for name in host.names():
            host.ok("destroy", "--force", name)

    def create(self, *options, profile="time-1of16", device="gpu0"):
        host.ok("create", profile, "--name", "a", "--device", device, *options)

    def state(self):
        vgpu = host.query("show", "a")
        return vgpu["trusted"], vgpu["container"]

    def edits(self):
        """The mounts by their place, and the nodes."""
        spec = json.loads((host.home / "run/cdi/vgpu.io-gpu.json").read_text())
        own, = (device["containerEdits"] for device in spec["devices"]
                if device["name"] == "a")
        mounts = spec["containerEdits"]["mounts"] + own["mounts"]
        places = {item["containerPath"]: item["hostPath"] for item in mounts}
        self.assertEqual(len(places), len(mounts))
        return places, own.get("deviceNodes", [])

    def refused(self, says, *args, user=None):
        result = (user or host).vgpuctl(*args)
        self.assertEqual((result.returncode, result.stdout), (1, ""))
        self.assertRegex(result.stderr, says)

    def test_an_isolated_container_has_nvidias_libcuda_and_no_node(self):
        self.create()
        self.assertEqual(self.state(), (False, "isolated"))
        mounts, nodes = self.edits()
        self.assertEqual(nodes, [])
        self.assertEqual(mounts[LIBCUDA], f"{fake_cuda.FAKES}/libcuda.so.1")
        self.assertIn("/usr/bin/nvidia-smi", mounts)
        self.assertIn("/vgpu/cuda/", mounts["/usr/lib64/libnvidia-ml.so.1"])
        with open(mounts["/etc/ld.so.preload"]) as listed:
            self.assertEqual([mounts[line.strip()].split("/")[-2:]
                              for line in listed],
                             [["isolated", "libvgpu-preload.so"],
                              ["isolated", "libvgpu-nodes.so"]])
        self.assertEqual([place for place in mounts
                          if place.startswith("/dev")], ["/dev/nvidiactl"])
        self.assertEqual(os.lstat(mounts["/dev/nvidiactl"]).st_size,
                         os.stat("/dev/null").st_rdev)
        for engine in "docker", "lxc":
            lines = host.ok("container", engine, "a")
            self.assertIn("isolated/libvgpu-preload.so", lines)
            self.assertNotIn(f"{host.home}/nvidiactl", lines)
        self.refused("host's /dev.*trusted", "container", "apptainer", "a")

    def test_trust_gives_what_a_card_that_does_not_isolate_gives(self):
        def all_but_its_own():
            mounts, nodes = self.edits()
            return nodes, {place: source for place, source in mounts.items()
                           if "brands" not in place}

        self.create(device="gpu3")
        self.assertEqual(self.state(), (False, "direct"))
        usual = all_but_its_own()
        self.assertEqual(len(usual[0]), 2)
        for options, profile in (["--trusted"], "time-1of16"), ([], "inner"):
            self.tearDown()
            self.create(*options, profile=profile)
            self.assertEqual(self.state(), (True, "direct"))
            self.assertEqual(all_but_its_own(), usual)
            host.ok("container", "apptainer", "a")
        self.refused("profile inner is trusted", "set", "a", "--no-trusted")

    def test_what_cannot_be_isolated_is_refused_until_it_is_trusted(self):
        for why, profile, device, options in (
                ("space profile", "space-1of4", "gpu0", []),
                ("not steered", "time-1of16", "gpu1", []),
                ("pages memory", "time-1of16", "gpu2", []),
                ("pages memory", "time-1of16", "gpu5", []),
                ("rewrites", "time-1of16", "gpu0", ["--rewrite", "fma32"]),
                ("bandwidth", "time-1of16", "gpu0", ["--bandwidth", "1G"])):
            says = f"{why}.*trusted"
            self.create(*options, profile=profile, device=device)
            self.assertRegex(host.ok("show", "a"), says)
            self.refused(says, "container", "docker", "a")
            mounts, nodes = self.edits()
            self.assertRegex(mounts["/usr/lib/vgpu/refused"], says)
            self.assertEqual((nodes, mounts.get(LIBCUDA)), ([], None))
            host.ok("set", "a", "--trusted")
            self.assertTrue(self.edits()[1])
            self.tearDown()
        reply = host.request("create", profile="space-1of4",
                             identity={"pod": "lab/a", "device": "gpu0"})
        self.assertRegex(str(reply), "space profile.*trusted")
        self.assertEqual(host.names(), [])

    def test_a_reload_changes_what_the_next_container_gets(self):
        self.create()
        for config, nodes in (NO_RESERVE + "isolated = no\n", 2), (CONFIG, 0):
            host.configure(config)
            host.ok("reload")
            self.assertEqual(len(self.edits()[1]), nodes)

    def test_by_default_only_a_steered_card_isolates(self):
        self.create(device="gpu4")
        self.assertEqual(self.state(), (False, "direct"))
        self.assertRegex(host.vgpuctl("doctor").stdout,
                         "containers on gpu4 get the card's nodes")

    def test_the_default_follows_the_scheduler_that_runs(self):
        def reload(config):
            host.configure(config)
            host.ok("reload")

        self.addCleanup(reload, CONFIG)
        self.create()
        for config, before, after in (
                (NO_RESERVE + "scheduler = gate\n", "isolated", "direct"),
                (CONFIG, "direct", "isolated")):
            reload(config)
            self.assertEqual(self.state()[1], before)
            self.tearDown()
            self.create()
            self.assertEqual(self.state()[1], after)

    def test_the_mark_is_stored_and_no_heir_gets_it(self):
        self.create("--persistent")
        uuid = host.query("show", "a")["uuid"]
        for option, trusted in ("--no-trusted", False), ("--trusted", True):
            host.ok("set", "a", "--no-trusted" if trusted else "--trusted")
            host.ok("set", "a", option)
            self.refused("cannot give", "set", "a", "--memory", "1T",
                         "--no-trusted" if trusted else "--trusted")
            self.assertEqual(self.state()[0], trusted)
            host.reboot()
            self.assertEqual(self.state()[0], trusted)
        self.tearDown()
        self.create("--uuid", uuid)
        self.assertEqual(self.state(), (False, "isolated"))

    @users.needs_root
    def test_a_user_needs_a_rule_that_names_the_profile(self):
        anything, by_name = users.User(host, 61001), users.User(host, 61002)
        self.refused("no trusted profile", "create", "inner", user=anything)
        self.refused("is trusted", "create", "time-1of16", "--trusted",
                     user=anything)
        anything.ok("create", "time-1of16", "--name", "own")
        self.refused("is trusted", "set", "own", "--trusted", user=anything)
        by_name.ok("create", "inner", "--name", "named")
        self.assertTrue(host.query("show", "named")["trusted"])

    def test_a_program_is_told_why_it_has_no_direct_channel(self):
        def start():
            program = self.enterContext(subprocess.Popen(
                [host.bin / "vgpuctl", "run", "a", "--", "unshare", "-rpf",
                 *inside.SANITIZE, sys.executable, "-c", PROGRAM],
                env=host.env, text=True, stdin=subprocess.PIPE,
                stdout=subprocess.PIPE, stderr=subprocess.STDOUT))
            return program.stdout

        self.create(device="gpu1")
        self.assertRegex(start().readline(),
                         "PID namespace.*vgpuctl set a --trusted")
        host.ok("set", "a", "--trusted")
        output = start()
        self.assertEqual(output.readline(), "0\n")
        host.ok("set", "a", "--no-trusted")
        self.assertRegex(output.readline(), "device is lost.*not trusted")
        self.assertIn("not trusted", host.ok("events", "a", "--since", "10min",
                                             "--duration", "1ms"))


if __name__ == "__main__":
    ktap.main()
