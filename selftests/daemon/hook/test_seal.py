# SPDX-License-Identifier: MIT
"""The hook that keeps a container from starting half isolated."""

import json
import subprocess
import tempfile
import unittest
from pathlib import Path

import ktap
from daemon import stage

HOOK = stage() / "lib/vgpu/vgpu-container-hook"


def mount(source, destination):
    return {"source": source, "destination": destination}


class Seal(unittest.TestCase):
    def setUp(self):
        self.bundle = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.bundle / "rootfs/proc").mkdir(parents=True)

    def refusal(self, *mounts, devices=(), namespaces=("mount", "pid")):
        (self.bundle / "config.json").write_text(json.dumps({
            "root": {"path": "rootfs"},
            "linux": {"devices": [{"path": path} for path in devices],
                      "namespaces": [{"type": kind} for kind in namespaces]},
            "mounts": [mount("/run/list", "/usr/lib/vgpu/brands/1"),
                       mount("/run/stand-ins/nvidia0", "/dev/nvidia0"),
                       mount("/dev/shm", "/dev/shm"), *mounts]}))
        result = subprocess.run(
            [HOOK, "--isolated"], capture_output=True, text=True,
            input=json.dumps({"bundle": str(self.bundle)}))
        self.assertEqual(result.returncode, bool(result.stderr))
        return result.stderr

    def test_one_vgpu_and_other_devices_pass(self):
        self.assertEqual(self.refusal(devices=["/dev/vgpu/a", "/dev/fuse"]),
                         "")

    def test_a_second_vgpu_is_refused(self):
        self.assertRegex(
            self.refusal(mount("/run/list", "/usr/lib/vgpu/brands/2")),
            "only one vGPU.*trusted")

    def test_a_cards_node_is_refused_however_it_comes(self):
        for path in "/dev/nvidiactl", "/dev/dri/renderD128":
            self.assertRegex(self.refusal(devices=[path]), "nodes.*trusted")
        for path in "/dev", "/dev/dri", "/dev/nvidia0":
            self.assertRegex(self.refusal(mount(path, "/elsewhere")),
                             "nodes.*trusted")

    def test_the_hosts_processes_are_refused(self):
        self.assertRegex(self.refusal(namespaces=["mount"]),
                         "--pid=host.*trusted")

    def test_bad_input_stops_the_container(self):
        result = subprocess.run([HOOK, "--isolated"], input="[]", text=True,
                                capture_output=True)
        self.assertEqual(result.returncode, 1)


if __name__ == "__main__":
    ktap.main()
