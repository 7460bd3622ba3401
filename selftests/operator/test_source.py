# SPDX-License-Identifier: MIT
"""'make install' from the last commit gives a host all that it needs."""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

import ktap
import main_job
from domain import pack_guest
from suite import KERNELS, TOP
from system import IMAGE, System


def call(*argv):
    env = {name: value for name, value in os.environ.items()
           if name not in ("MAKEFLAGS", "MAKELEVEL", "BUILD")}
    result = subprocess.run(argv, env=env, text=True, stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT)
    assert not result.returncode, f"{argv}:\n{result.stdout}"


class Source(unittest.TestCase):
    def setUp(self):
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def build_modules(self, prefix):
        """From the installed trees, with the command that DKMS would give."""
        work = self.home / "modules"
        shutil.copytree(prefix / "src", work)
        for tree in list(work.iterdir()):
            call("make", f"-j{os.cpu_count()}", f"M={tree}", "-C",
                 IMAGE.parent / "kernels" / KERNELS[0] / "build",
                 "CONFIG_DEBUG_INFO_BTF_MODULES=", "modules")
            module, = tree.rglob("*.ko")
            shutil.copy(module, work)
        return work

    def check(self, source):
        call("make", "-C", source, "install", f"DESTDIR={self.home}/root")
        shutil.rmtree(source)
        prefix = self.home / "root/usr/local"
        modules = self.build_modules(prefix)
        with System(cpus=3) as vm:
            vm.install_build(tree=prefix, modules=modules)
            vm.run("getent group vgpu; dkms add /usr/local/src/vgpu-[0-9]*; "
                   "dkms add /usr/local/src/vgpu-guest-*")
            pack_guest(vm, "clblast_test_xscal")
            guests = main_job.start_guests(vm)
            main_job.run(vm, guests)
            for guest in guests:
                guest.stop()

    def test_a_clone(self):
        call("git", "clone", TOP, self.home / "a clone")
        self.check(self.home / "a clone")

    def test_the_tarball(self):
        call("make", "-C", TOP, "dist", f"BUILD={self.home}")
        tarball, = self.home.glob("vgpu-*.tar.gz")
        call("tar", "-xf", tarball, "-C", self.home)
        self.check(self.home / tarball.name.removesuffix(".tar.gz"))


if __name__ == "__main__":
    ktap.main()
