# SPDX-License-Identifier: MIT
"""How a tenant waits and what it leaves to its program, whatever its API."""

import os
import select
import subprocess
import sys
import unittest

import compute
import inside
import ktap
from daemon import Host

COPY_BYTES = 4 << 20
PATIENCE_SECONDS = 120


class Cases(unittest.TestCase):
    """Each has a new vGPU, and a program that copies to it when told."""

    host: Host
    api = "OpenCL"
    run_options: tuple[str, ...] = ()
    create_options: tuple[str, ...] = ()

    def setUp(self) -> None:
        self.uuid = self.host.ok("create", "time-1of4", *self.create_options)
        self.addCleanup(self.host.vgpuctl, "destroy", self.uuid, "--force")

    def start(self, closing: str = "") -> "subprocess.Popen[bytes]":
        process = self.enterContext(subprocess.Popen(
            ["sh", "-c", f'exec "$@" {closing}', "sh", *inside.SANITIZE,
             f"{self.host.bin}/vgpuctl", "run", self.uuid, *self.run_options,
             "--", sys.executable, __file__, self.api, closing],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT, bufsize=0, env=self.host.env))
        self.addCleanup(process.kill)
        return process

    def expect(self, process: "subprocess.Popen[bytes]", text: str) -> None:
        assert process.stdout
        self.assertTrue(
            select.select([process.stdout], [], [], PATIENCE_SECONDS)[0],
            f"it did not say '{text}'")
        line = process.stdout.readline().decode()
        # An emulator is slow enough for this at any start.
        if text not in line and "waiting for a worker" in line:
            self.expect(process, text)
        else:
            self.assertIn(text, line)

    def copy(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin
        process.stdin.write(b"\n")

    def delayed(self) -> "subprocess.Popen[bytes]":
        """Its copy would take an hour."""
        process = self.start()
        self.expect(process, "copied")
        self.host.ok("set", self.uuid, "--bandwidth", "1K")
        before = self.copied()
        self.copy(process)
        ktap.wait_for(lambda: self.copied() > before, "the copy to be counted")
        self.expect(process, "bandwidth limit")
        return process

    def copied(self) -> int:
        return int(self.host.query("show", self.uuid)["copied_bytes"])

    def test_a_copy_goes_on_when_its_limit_is_lifted_or_raised(self) -> None:
        for limit in "none", "1G":
            process = self.delayed()
            self.host.ok("set", self.uuid, "--bandwidth", limit)
            self.expect(process, "copied")

    def test_a_delayed_copy_ends_with_its_vgpu(self) -> None:
        process = self.delayed()
        self.host.ok("destroy", self.uuid, "--force")
        self.assertNotEqual(process.wait(PATIENCE_SECONDS), 0)

    def test_a_suspension_is_named_once(self) -> None:
        running = self.start()
        self.expect(running, "copied")
        self.host.ok("suspend", self.uuid)
        self.copy(running)
        processes = running, self.start()
        for process in processes:
            self.expect(process, "suspended")
        self.host.ok("resume", self.uuid)
        for process in processes:
            self.expect(process, "copied")

    def test_closed_standard_streams_stay_closed(self) -> None:
        for closing in "0<&-", "1>&-", "2>&-", "0<&- 1>&- 2>&-":
            process = self.start(closing)
            output, _ = process.communicate(timeout=PATIENCE_SECONDS)
            self.assertEqual(process.returncode, 0, (closing, output))


def main(api: str, closing: str) -> None:
    device = getattr(compute, api)()
    queue, memory = device.queue(), device.memory(COPY_BYTES)
    while True:
        device.write(queue, memory, bytes(COPY_BYTES))
        for word in closing.split():
            assert not os.path.lexists(f"/proc/self/fd/{word[0]}"), word
        print("copied", flush=True)
        if closing or not (order := sys.stdin.readline()):
            return
        if order == "anew\n":
            os.execv(sys.executable, [sys.executable, *sys.argv])


if __name__ == "__main__":
    main(*sys.argv[1:])
