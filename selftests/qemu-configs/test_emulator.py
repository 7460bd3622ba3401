# SPDX-License-Identifier: MIT
"""Linux patches its own code whenever a VM or a container starts."""
import os
import subprocess
import unittest
from pathlib import Path

import ktap

# The scheduler tests this switch by a jump that is patched in and out.
SWITCH = Path("/proc/sys/kernel/sched_schedstats")
BUSYBOX = "/run/busybox"


class Emulator(unittest.TestCase):
    def keep_scheduling(self, cpu):
        pin = ["taskset", "-c", str(cpu), BUSYBOX]
        writer = self.enterContext(
            subprocess.Popen([*pin, "yes"], stdout=subprocess.PIPE))
        self.enterContext(subprocess.Popen([*pin, "cat"], stdin=writer.stdout,
                                           stdout=subprocess.DEVNULL))
        self.addCleanup(writer.kill)

    def test_a_processor_survives_patches_to_the_code_that_it_runs(self):
        for cpu in os.sched_getaffinity(0):
            self.keep_scheduling(cpu)
        for value in "10" * 100:
            SWITCH.write_text(value)
            self.assertEqual(SWITCH.read_text().strip(), value)


if __name__ == "__main__":
    ktap.main()
