# SPDX-License-Identifier: MIT
"""A CUDA program's long waits, and its standard streams."""

import signal

import fake_cuda
import ktap
import manners


class Direct(manners.Cases):
    api = "Cuda"
    create_options = ("--device", "gpu0")
    daemon = staticmethod(fake_cuda.forwarding)

    @classmethod
    def setUpClass(cls):
        cls.host = cls.enterClassContext(cls.daemon())


class Steered(Direct):
    daemon = staticmethod(fake_cuda.steered)


class Forwarded(Direct):
    run_options = ("--forward-cuda",)

    def test_a_daemon_that_does_not_answer_is_named(self):
        process = self.start()
        self.expect(process, "copied")
        self.host.process.send_signal(signal.SIGSTOP)
        self.addCleanup(self.host.process.send_signal, signal.SIGCONT)
        process.stdin.write(b"anew\n")
        self.expect(process, "waiting for vgpud")
        self.host.process.send_signal(signal.SIGCONT)
        self.expect(process, "copied")


if __name__ == "__main__":
    ktap.main()
