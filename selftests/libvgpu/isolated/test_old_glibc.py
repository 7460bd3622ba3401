# SPDX-License-Identifier: MIT
"""The library on the oldest glibc that a container may have."""

import subprocess
import unittest

import ktap
from daemon import stage
from inside import SANITIZER
from suite import BUILD, CACHE

GLIBC = CACHE / "glibc/x86_64-conda-linux-gnu/sysroot/lib64"


@unittest.skipUnless(GLIBC.exists(), "glibc 2.34 needs micromamba")
@unittest.skipIf(SANITIZER, "a sanitizer needs this machine's glibc")
class OldGlibc(unittest.TestCase):
    def test_timers_work_as_without_us(self):
        for preload in "", stage() / "lib/vgpu/isolated/libvgpu-preload.so":
            done = subprocess.run(
                [GLIBC / "ld-linux-x86-64.so.2", "--library-path", GLIBC,
                 "--preload", preload,
                 BUILD / "user/selftests/libvgpu/isolated/timers"],
                capture_output=True, text=True, timeout=60)
            self.assertEqual((done.returncode, done.stderr), (0, ""), preload)


if __name__ == "__main__":
    ktap.main()
