# SPDX-License-Identifier: MIT
"""A changed configuration, under the userspace mediator."""

import os
import signal
import socket
import subprocess
import unittest

import ktap
import socket_abi as abi
from daemon import GIB, NO_RESERVE, Daemon, mock_device

UUID = "00000000-0000-0000-0000-000000000101"
SECTION = f"[vgpu {UUID}]\nname = vm101\nmemory = 12.5%\nweight = 77\n"


class Case(unittest.TestCase):
    def setUp(self):
        self.host = self.enterContext(Daemon([mock_device()], NO_RESERVE))

    def reload(self, config):
        self.host.configure(NO_RESERVE + config)
        return self.host.vgpuctl("reload")

    def profiles(self):
        return {p["name"] for p in self.host.query("profiles")}

    def scrape(self):
        with self.host.fetch() as reply:
            return reply.read().decode()


class Reload(Case):
    def test_sighup_adds_a_profile_beside_a_running_tenant(self):
        self.host.ok("create", "time-1of4", "--name", "a")
        client, worker = abi.open_channel(self.host, "a")
        with client, worker:
            self.host.configure(NO_RESERVE + "[Profile Own]\r\nMemory = 1Gi")
            self.host.process.send_signal(signal.SIGHUP)
            ktap.wait_for(lambda: "own" in self.profiles(), "the profile")
            self.assertEqual(self.host.query("create", "OWN")["profile"],
                             "own")
            self.assertEqual(self.host.query("show", "a")["state"], "in-use")

    def test_a_refused_file_changes_nothing_and_is_reported(self):
        own = "[profile own]\nmemory = 1G\n"
        taken = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        for config, says in [
                ("weight = 0", "vgpu.conf:8: invalid weight '0'"),
                ("[device gpu0]\nreserve = 1T", "leaves nothing"),
                ("[daemon]\nmetrics = %s:%d" % taken.getsockname(),
                 "cannot serve metrics")]:
            result = self.reload(own + config)
            self.assertEqual(result.returncode, 1)
            for text in result.stderr, self.host.problems(), self.host.log():
                self.assertRegex(text, f"{says}.*The old configuration stays")
            self.assertNotIn("own", self.profiles())
            self.assertIn("\nvgpu_daemon_reload_success 0\n", self.scrape())
            self.assertIn("\nvgpu_daemon_problems 1\n", self.scrape())
        self.assertEqual(self.reload(own).stderr, "")
        self.assertIn("\nvgpu_daemon_reload_success 1\n", self.scrape())

    def test_the_schedulers_settings_wait_until_the_device_is_empty(self):
        self.host.ok("create", "time-1of4", "--name", "a")
        self.assertIn("wait until it is empty",
                      self.reload("policy = equal\n").stderr)
        self.assertEqual(self.host.query("devices")[0]["policy"], "weighted")
        self.host.ok("destroy", "a")
        self.assertEqual(self.host.query("devices")[0]["policy"], "equal")
        self.assertEqual(self.host.problems(), "")
        self.host.ok("create", "time-1of1")

    def test_the_daemons_own_settings(self):
        self.host.ok("create", "time-1of4", "--name", "a")
        old, new = self.host.home / "run/cdi", self.host.home / "elsewhere"
        result = self.reload(f"[daemon]\ncdi = {new}\nmetrics = off\n"
                             "sandbox = off\nmediator = kernel\n")
        self.assertIn("restart vgpud", result.stderr)
        self.assertIsNone(self.host.request("hello")["result"]["metrics"])
        self.assertFalse(self.host.query("show", "a")["sandboxed"])
        ktap.wait_for(lambda: new.exists() and os.listdir(new), "the spec")
        self.assertEqual(os.listdir(old), [])

    def test_a_relative_path_is_found_again(self):
        self.host.stop()
        self.host.start("--config", "vgpu.conf", cwd=self.host.home)
        self.assertEqual(self.reload("").returncode, 0)

    def test_check_reads_the_file_and_starts_nothing(self):
        def check():
            return subprocess.run(self.host.command("--check"), text=True,
                                  capture_output=True, timeout=60)

        self.assertEqual(check().returncode, 0)
        self.host.configure("colour = red")
        self.assertEqual(check().returncode, 1)
        self.assertIn("vgpu.conf:4: unknown key", check().stderr)

    def test_systemd_hears_when_it_is_ready(self):
        manager = self.enterContext(
            socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        manager.bind(path := f"{self.host.home}/notify")
        manager.settimeout(60)
        self.host.stop()
        self.host.env["NOTIFY_SOCKET"] = path
        self.host.start()
        self.assertEqual(manager.recv(99), b"READY=1")


class Sections(Case):
    def shown(self):
        vgpu = self.host.query("show", UUID)
        return vgpu["name"], vgpu["memory_limit_bytes"], vgpu["weight"]

    def test_one_gives_the_defaults_of_a_request(self):
        self.reload(SECTION)
        self.host.ok("create", "time-1of4", "--uuid", UUID, "--weight", "5")
        self.assertEqual(self.shown(), ("vm101", 2 * GIB, 5))

    def test_one_is_applied_when_it_changes_and_only_then(self):
        self.host.ok("create", "time-1of4", "--uuid", UUID)
        self.reload(SECTION)
        self.assertEqual(self.shown(), ("vm101", 2 * GIB, 77))
        self.assertEqual(os.listdir(self.host.home / "run/vgpus"), ["vm101"])
        with abi.connect(self.host, "vm101") as client:
            self.assertEqual(client.call(abi.GET_INFO).result, 0)
        self.host.ok("set", "vm101", "--weight", "5")
        self.reload("# a comment\n" + SECTION)
        self.host.stop()
        self.host.start()
        self.assertEqual(self.shown(), ("vm101", 2 * GIB, 5))
        self.reload(SECTION.replace("12.5%", "25%"))
        self.assertEqual(self.shown(), ("vm101", 4 * GIB, 77))

    def test_one_that_cannot_be_had_is_reported(self):
        self.host.ok("create", "time-1of4", "--uuid", UUID)
        self.host.ok("create", "time-1of4", "--name", "vm101")
        self.assertIn("another vGPU is named", self.reload(SECTION).stderr)
        self.host.ok("destroy", "vm101")
        self.assertIn("do not fit",
                      self.reload(SECTION.replace("12.5%", "1T")).stderr)
        self.assertEqual(self.reload(SECTION).stderr, "")

    def test_a_set_back_to_the_profile_outlasts_a_reload(self):
        section = f"[vgpu {UUID}]\nweight = 77\n"
        self.reload(section)
        self.host.ok("create", "time-1of4", "--uuid", UUID, "--name", UUID)
        self.host.ok("set", UUID, "--weight", "400")
        self.reload(section)
        self.assertEqual(self.host.query("show", UUID)["weight"], 400)


if __name__ == "__main__":
    ktap.main()
