# SPDX-License-Identifier: MIT
"""The programs that a tenant starts stay on its vGPU, and still work."""

import os
import re
import shutil
import subprocess
import sys
import unittest
from pathlib import Path

import fake_cuda
import ktap
import suite
import users
from daemon import Daemon, stage
from inside import SANITIZER

LAUNCH = str(suite.BUILD / "user/selftests/libvgpu/preload/launch")
PEEK = str(suite.BUILD / "user/selftests/containers/peek")
SOURCE = Path(__file__).with_name("launch.c")
PRELOAD = "libvgpu-preload.so"
SEARCHING = "execvp", "execvpe", "execlp", "posix_spawnp"
CALLS = ("execve", "execv", "execl", "execle", "fexecve", "execveat", "vfork",
         "posix_spawn", *SEARCHING)
QUOTA_MIB = (fake_cuda.CONTEXT_BYTES >> 20) + 32
BARE = "import subprocess, sys; subprocess.run(sys.argv[1:], env={})"
EXIT_32 = 'void _start(void) { __asm__("int $0x80" : : "a"(1), "b"(0)); }'


class Case(unittest.TestCase):
    def quietly(self, *command, on="a", **env):
        result = self.host.vgpuctl("run", on, "--", *map(str, command),
                                   env=dict(self.host.env, **env))
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return result.stdout

    def variables(self, *command, **env):
        return dict(line.partition("=")[::2]
                    for line in self.quietly(*command, **env).splitlines())


class OnFakeCards(Case):
    @classmethod
    def setUpClass(cls):
        cls.host = cls.enterClassContext(fake_cuda.daemon())
        cls.folder = cls.host.home / "run/cuda"
        for name, mib in ("a", QUOTA_MIB), ("b", 512):
            cls.host.ok("create", "time-1of16", "--name", name, "--memory",
                        f"{mib}M")

    def build(self, name, source, *options, compiler="gcc"):
        program = self.host.home / name
        subprocess.run([compiler, "-D_GNU_SOURCE", "-o", program, *options,
                        "-xc", "-"], input=source, text=True, check=True)
        return program

    def assert_kept(self, seen, vgpu="a"):
        self.assertEqual(
            (seen["LD_PRELOAD"], seen["LD_LIBRARY_PATH"],
             seen["VGPU_DEVICES"]),
            (f"{self.folder}/{PRELOAD}", str(self.folder),
             self.host.query("show", vgpu)["path"]))


class Staying(OnFakeCards):
    def test_through_each_call_that_starts_a_program(self):
        for call in *CALLS, "system", "popen":
            with self.subTest(call=call):
                seen = self.variables(
                    LAUNCH, call,
                    "env" if call in SEARCHING else "/usr/bin/env")
                self.assert_kept(seen)
                self.assertEqual(seen["KEPT"], "yes")

    def test_cuda_keeps_its_quota(self):
        vendor = f"LD_LIBRARY_PATH={fake_cuda.FAKES}"
        for launcher in (["env", "-i"], ["env", "-i", vendor],
                         ["env", "-i", "env", "-i", "LD_PRELOAD=libm.so.6"],
                         ["env", "VGPU_RUN=", vendor],
                         ["sh", "-c", f'export {vendor}; "$0" "$1"'],
                         [sys.executable, "-c", BARE]):
            with self.subTest(launcher=launcher):
                ktap.wait_for(lambda: not self.host.query("show", "a")[
                    "memory_used_bytes"], "the last program's memory")
                self.assertEqual(self.quietly(*launcher, PEEK, "cuda"),
                                 f"{QUOTA_MIB} 4\n")

    def test_after_vgpuctl_env(self):
        self.assert_kept(dict(
            line.partition("=")[::2] for line in subprocess.check_output(
                ["sh", "-c", 'eval "$("$0" env a)"; env -i env',
                 self.host.bin / "vgpuctl"], env=self.host.env,
                text=True).splitlines()))

    def test_a_nested_run_has_its_own_vgpu(self):
        self.assert_kept(self.variables(
            self.host.bin / "vgpuctl", "run", "b", "--", "env", "-i", "env"),
            "b")

    def test_the_users_own_entries_stay(self):
        # A vgpuctl that was built with a sanitizer needs that first.
        first = SANITIZER.get("LD_PRELOAD", "libm.so.6")
        self.assertEqual(
            self.quietly("printenv", "LD_PRELOAD", "ASAN_OPTIONS",
                         LD_PRELOAD=f"{first} librt.so.1",
                         ASAN_OPTIONS="detect_leaks=0").split(),
            [f"{first}:librt.so.1:{self.folder}/{PRELOAD}",
             "verify_asan_link_order=0:detect_leaks=0"])

    def test_a_value_stays_text_in_the_shell_of_system(self):
        value = "/it's $(here) `or` \\there"
        self.assertEqual(self.quietly(
            sys.executable, "-c", "import os, sys;"
            "os.environ['LD_LIBRARY_PATH'] = sys.argv[1];"
            "os.system('printenv LD_LIBRARY_PATH')", value),
            f"{self.folder}:{value}\n")

    def test_a_large_environment(self):
        names = [f"N{number}=x" for number in range(9000)]
        seen = self.variables("env", "-i", *names, "env")
        self.assert_kept(seen)
        self.assertEqual(sum(name[0] == "N" for name in seen), len(names))

    def test_off_leaves_the_environment_alone(self):
        self.assertEqual(self.quietly("env", "-i", "VGPU_RUN=off", "env"),
                         "VGPU_RUN=off\n")


class Unharmed(OnFakeCards):
    def test_a_failure_keeps_its_cause(self):
        for call in "execve", "execvp", "execl":
            self.assertIn("No such file", self.host.vgpuctl(
                "run", "a", "--", LAUNCH, call, "/missing").stderr)

    def test_a_launcher_that_starts_again_until_its_folder_is_first(self):
        script = ('case $LD_LIBRARY_PATH in /app:*) exec printenv '
                  'LD_LIBRARY_PATH;; esac; [ $1 -lt 9 ] && '
                  'LD_LIBRARY_PATH=/app:$LD_LIBRARY_PATH '
                  'exec sh -c "$0" "$0" $(($1 + 1))')
        self.assertEqual(self.quietly("sh", "-c", script, script, 0),
                         f"/app:{self.folder}\n")

    def test_a_program_with_address_sanitizer(self):
        main = "int main(void) { return 0; }"
        own = 'char *__asan_default_options(void) { return "verbosity=0"; }'
        plain = self.build("plain", main, "-fsanitize=address")
        self.quietly(plain, ASAN_OPTIONS="detect_leaks=0")
        self.quietly(self.build("own", own + main, "-fsanitize=address"),
                     ASAN_OPTIONS="detect_leaks=0")
        # As in a container, where no variable of ours is set
        subprocess.run([plain], check=True,
                       env={"LD_PRELOAD": f"{self.folder}/{PRELOAD}",
                            "ASAN_OPTIONS": "detect_leaks=0"})

    def test_a_32_bit_program(self):
        program = self.build("narrow", EXIT_32, "-m32", "-nostdlib", "-pie")
        self.quietly(program)
        self.quietly("narrow", PATH=f"/missing::{self.host.home}")
        for call in CALLS:
            with self.subTest(call=call):
                self.quietly(LAUNCH, call, program)

    def test_a_program_of_musl_hands_the_vgpu_on(self):
        program = self.build("musl", SOURCE.read_text(), compiler="musl-gcc")
        for call in "execvp", "posix_spawn", "system":
            self.assert_kept(self.variables(program, call, "/usr/bin/env"))

    def test_a_static_program_hands_on_what_it_got(self):
        self.assert_kept(self.variables(
            "busybox", "env", "/usr/bin/env", "-i", "/usr/bin/env"))

    @users.needs_root
    def test_a_setuid_program(self):
        program = shutil.copy("/usr/bin/env", self.host.home / "setuid")
        os.chown(program, 65534, 65534)
        os.chmod(program, 0o4755)
        self.assertNotIn("LD_PRELOAD", self.variables(program))

    def test_under_another_root_nothing_is_put_back(self):
        self.assertEqual(self.quietly(
            "bwrap", "--dev-bind", "/", "/", "--tmpfs", self.host.home,
            "--chdir", "/", "--clearenv", "/usr/bin/env"), "PWD=/\n")

    def test_the_installed_library_serves_when_the_folder_has_gone(self):
        aside = self.folder.with_name("aside")
        self.addCleanup(aside.rename, self.folder)
        self.assertEqual(
            self.quietly("sh", "-c", 'mv "$0" "$1"; printenv LD_PRELOAD',
                         self.folder, aside),
            f"{self.host.home}/lib/vgpu/cuda/{PRELOAD}\n")

    def test_only_a_preloaded_process_heeds_the_variable(self):
        """As a setuid program's child, where /etc/ld.so.preload names ours."""
        tenancy = self.quietly("printenv", "VGPU_RUN").strip()
        loader, = re.findall(r"(?m)^\t(/\S+) \(", subprocess.check_output(
            ["ldd", LAUNCH], text=True))
        self.assertEqual(subprocess.check_output(
            [loader, "--preload", self.folder / PRELOAD, LAUNCH, "execve",
             "/usr/bin/env"], env={"VGPU_RUN": tenancy}), b"KEPT=yes\n")

    def test_it_needs_no_more_than_an_old_libc(self):
        needs = subprocess.check_output(
            ["objdump", "-p", stage() / "lib/vgpu/cuda" / PRELOAD], text=True)
        self.assertCountEqual(
            re.findall(r"(NEEDED|AUXILIARY) +(\S+)", needs),
            [("NEEDED", "libc.so.6"), ("AUXILIARY", "libdl.so.2")])
        self.assertLessEqual(
            max(map(int, re.findall(r"GLIBC_2\.(\d+)", needs))), 17)


class OnPocl(Case):
    @classmethod
    def setUpClass(cls):
        cls.host = Daemon()
        cls.host.env["VGPU_DRIVER"] = "libpocl.so.2"
        cls.enterClassContext(cls.host)
        cls.host.ok("create", "time-1of16", "--name", "a", "--memory", "32M")

    def test_opencl_keeps_its_quota(self):
        for launcher in (["env", "-i"], [sys.executable, "-c", BARE],
                         ["env", "OCL_ICD_VENDORS=/etc/OpenCL/vendors",
                          "OCL_ICD_FILENAMES=libpocl.so.2"]):
            with self.subTest(launcher=launcher):
                ktap.wait_for(lambda: not self.host.query("show", "a")[
                    "memory_used_bytes"], "the last program's memory")
                self.assertEqual(self.quietly(*launcher, PEEK, "opencl"),
                                 "32 4\n")

    def test_a_vgpud_beneath_a_tenant_has_the_hosts_driver(self):
        inner = Daemon()
        command = inner.command()
        inner.command = lambda: [
            "env", f"VGPU_RUNTIME_DIR={self.host.home}/run", "vgpuctl", "run",
            "a", "--", shutil.which("env"), "-i", f"PATH={os.defpath}",
            f"VGPU_RUNTIME_DIR={inner.home}/run", "VGPU_DRIVER=libpocl.so.2",
            *command]
        with inner:
            self.assertEqual(inner.ok(
                "run", "--profile", "time-1of16", "--memory", "48M", "--",
                PEEK, "opencl"), "48 6")
            self.assertNotIn(
                f"LD_PRELOAD={stage()}".encode(),
                Path(f"/proc/{inner.mediator()}/environ").read_bytes())


if __name__ == "__main__":
    ktap.main()
