# SPDX-License-Identifier: MIT
"""`vgpuctl run --profile` from an installed prefix, with no root or daemon."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

import ktap
import processes
from suite import BUILD

NOBODY = 65534
RUN = ["vgpuctl", "run", "--profile", "time-1of4"]
MANAGER = r"""
#include <stdio.h>
#include <vgpu.h>

int main(void)
{
        struct vgpu_manager *manager = vgpu_manager_new();
        struct vgpu_record *list;

        if (vgpu_manager_connect(manager, NULL) ||
            vgpu_manager_list(manager, &list))
                return 1;
        puts(vgpu_record_string(vgpu_record_at(list, 0), "profile"));
        return 0;
}
"""


def setUpModule():
    global top
    top = Path(unittest.enterModuleContext(tempfile.TemporaryDirectory(
        prefix="vgpu-test-", dir="/tmp", ignore_cleanup_errors=True)))
    top.chmod(0o755)
    subprocess.run(["meson", "install", "-C", BUILD / "user", "--no-rebuild",
                    "--quiet", "--destdir", top / "first"], check=True)
    (top / "first").rename(top / "my prefix")
    shutil.copy(shutil.which("vgpu-hold"), top / "my prefix/bin")
    make_own(top / "home")


def make_own(folder):
    folder.mkdir(0o700)
    if not os.geteuid():
        os.chown(folder, NOBODY, NOBODY)


class Private(unittest.TestCase):
    def setUp(self):
        base = top / self._testMethodName
        make_own(base)
        self.runtime = base / "vgpu"
        # Naming the folder keeps us from a vgpud that serves this machine.
        self.options = {"text": True, "cwd": "/", "env": {
            "PATH": f"{top}/my prefix/bin:/usr/bin:/bin",
            "HOME": f"{top}/home",
            "VGPU_RUNTIME_DIR": str(self.runtime),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", ""),
            "XDG_RUNTIME_DIR": str(base)}}
        if not os.geteuid():
            self.options.update(user=NOBODY, group=NOBODY, extra_groups=[])
        self.addCleanup(self.stop_daemon)

    def call(self, *argv, **options):
        return subprocess.run(argv, capture_output=True, timeout=120,
                              **self.options, **options)

    def ok(self, *argv, **options):
        result = self.call(*argv, **options)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result

    def daemons(self):
        def is_ours(pid):
            with contextlib.suppress(OSError):
                return (f"={self.runtime}\0".encode()
                        in Path(f"/proc/{pid}/environ").read_bytes())

        return [pid for pid in processes.everyone()
                if processes.command_line(pid) ==
                [f"{top}/my prefix/bin/vgpud", "--private"] and is_ours(pid)]

    def stop_daemon(self, number=signal.SIGTERM):
        for pid in self.daemons():
            os.kill(pid, number)
            ktap.wait_for(lambda: not processes.running(pid), "vgpud to stop")

    def test_shells_share_one_daemon_which_then_leaves(self):
        shells = [self.enterContext(subprocess.Popen(
            [*RUN, "--", "vgpu-hold"], stdin=subprocess.PIPE,
            stdout=subprocess.PIPE, **self.options)) for _ in range(3)]
        for shell in shells:
            print("alloc 16", file=shell.stdin, flush=True)
            self.assertEqual(shell.stdout.readline(), "0\n")
        self.assertEqual(len(self.daemons()), 1)
        vgpus = json.loads(self.ok("vgpuctl", "list", "--json").stdout)
        self.assertEqual([vgpu["memory_used_bytes"] >= 16 << 20
                          for vgpu in vgpus], [True] * 3)
        for shell in shells:
            shell.stdin.close()
            self.assertEqual(shell.stdout.read(), "")
        ktap.wait_for(lambda: not self.daemons(), "vgpud to leave")

    def test_a_killed_daemon_is_replaced(self):
        self.ok(*RUN, "--", "true")
        self.stop_daemon(signal.SIGKILL)
        self.assertEqual(
            self.ok(*RUN, "--", "vgpu-hold", input="alloc 1\n").stdout, "0\n")

    def test_a_daemon_that_cannot_start_says_why(self):
        self.options["env"]["VGPU_DRIVER"] = "libnonexistent.so"
        result = self.call(*RUN, "--", "true")
        self.assertEqual(result.returncode, 1)
        self.assertIn("found no device", result.stderr)

    def test_without_user_namespaces_it_warns_and_works(self):
        # The limit belongs to the new namespace alone.
        deny = ("echo 0 >/proc/sys/user/max_user_namespaces && "
                'exec setpriv --inh-caps=-all --ambient-caps=-all "$@"')
        argv = ["unshare", "--user", "--map-current-user", "--keep-caps",
                "sh", "-c", deny, "-"]
        if self.call(*argv, "true").returncode:
            self.skipTest("cannot make a user namespace to deny them in")
        result = self.ok(*argv, *RUN, "--", "vgpu-hold", input="alloc 1\n")
        self.assertEqual(result.stdout, "0\n")
        self.assertRegex(result.stderr, "worker is not sandboxed.*sysctl")

    def test_a_program_builds_against_the_installed_library(self):
        (top / "prefix").symlink_to("my prefix")
        flags = subprocess.check_output(
            ["pkg-config", "--cflags", "--libs", "vgpu"], text=True,
            env=dict(os.environ,
                     PKG_CONFIG_PATH=f"{top}/prefix/lib/pkgconfig"))
        subprocess.run(["cc", "-Wall", "-Werror", "-o", top / "manager", "-xc",
                        "-", *flags.split(), f"-Wl,-rpath,{top}/prefix/lib"],
                       input=MANAGER, text=True, check=True)
        (top / "manager").chmod(0o755)
        self.assertEqual(self.ok(*RUN, "--", top / "manager").stdout,
                         "time-1of4\n")


if __name__ == "__main__":
    ktap.main()
