# SPDX-License-Identifier: MIT
"""A remote program gets the same device, quota and ends as a local one."""

import subprocess
import sys
import unittest

import daemon
import inside
import ktap
import tenant
import waits
from exported import LISTEN, Exported
from load import Load

MIB = 1 << 20
REFUSED, LOST = "-4", "-5"  # of an allocation; CL_OUT_OF_RESOURCES


def setUpModule():
    section = "[daemon]\n" if daemon.MEDIATOR == "kernel" else ""
    unittest.enterModuleContext(tenant.serve(section + LISTEN))


class Use(unittest.TestCase):
    def setUp(self):
        self.vgpu = self.enterContext(Exported("time-1of4", "--memory", "64M"))

    def wait_for_its_memory(self):
        ktap.wait_for(lambda: not self.vgpu["memory_used_bytes"] and
                      not self.vgpu["channels"], "its memory to come back")

    def test_it_needs_no_standard_streams(self):
        closing = "0<&- 1>&- 2>&-"
        subprocess.run(["sh", "-c", f'exec "$@" {closing}', "sh",
                        *inside.SANITIZE, *self.vgpu.prefix, sys.executable,
                        waits.__file__, "OpenCL", closing],
                       check=True, timeout=120)

    def test_its_work_is_right_and_is_charged(self):
        with Load(self.vgpu.prefix) as load:
            load.go()
            load.finish()
        self.assertGreater(self.vgpu["busy_ns"], 0)
        self.wait_for_its_memory()

    def test_the_quota_holds_and_a_revocation_ends_it(self):
        with self.vgpu.holder() as ask:
            self.assertEqual(int(ask("sizes").split()[0]), 64 * MIB)
            self.assertEqual([ask("alloc 40"), ask("alloc 40"), ask("check")],
                             ["0", REFUSED, "0"])
            self.vgpu.host.ok("revoke", self.vgpu.credential["id"])
            self.wait_for_its_memory()
            self.assertEqual(ask("check"), LOST)
        result = subprocess.run([*self.vgpu.prefix, "true"], text=True,
                                capture_output=True)
        self.assertEqual(result.returncode, 1)
        self.assertIn("has been revoked", result.stderr)


if __name__ == "__main__":
    ktap.main()
