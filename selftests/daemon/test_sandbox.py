# SPDX-License-Identifier: MIT
"""The sandbox, wherever the worker's libraries were found."""

import glob
import json
import os
import subprocess
import unittest

import ktap


class Sandbox(unittest.TestCase):
    def probe(self, **env):
        device = json.loads(subprocess.check_output(
            ["vgpu-worker", "--probe"], env=dict(
                os.environ, VGPU_DRIVER="libpocl.so.2", **env)))["devices"][0]
        return device["sandboxed"], device["sandbox_error"]

    def test_a_worker_in_usr_bin_gets_it_like_any_other(self):
        library, = glob.glob("/usr/bin/../lib/*-gnu/libjson-c.so.5")
        self.assertEqual(self.probe(LD_PRELOAD=library), self.probe())


if __name__ == "__main__":
    ktap.main()
