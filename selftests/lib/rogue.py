# SPDX-License-Identifier: MIT
"""Drives vgpu-rogue, whose kernels make system calls inside its worker."""

import errno
import subprocess
from typing import Any, Union

from tenant import Tenant

# x86-64's numbers
CALLS = dict(read=0, write=1, open=2, close=3, mmap=9, rt_sigaction=13,
             ioctl=16, pwrite64=18, shmget=29, getpid=39, socket=41,
             socketpair=53, kill=62, ftruncate=77, mkdir=83, unlink=87,
             ptrace=101, setuid=105, setpriority=141, mount=165, unshare=272,
             fallocate=285, prlimit64=302, process_vm_readv=310,
             memfd_create=319, io_uring_setup=425)
BUFFER = "@"
PRIVATE, SHARED, ANONYMOUS, POPULATE = 2, 1, 0x20, 0x8000


class Ended(Exception):
    """The program has; this holds what it said."""


class Rogue:
    def __init__(self, tenant: Tenant) -> None:
        self.process = subprocess.Popen(
            [*tenant.prefix, "vgpu-rogue"], text=True, errors="replace",
            stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            stderr=subprocess.PIPE)

    def __enter__(self) -> "Rogue":
        return self

    def __exit__(self, *_: Any) -> None:
        self.close()

    def close(self) -> str:
        """Returns what it has printed as errors."""
        if self.process.returncode is not None:
            return ""
        self.process.kill()
        return self.process.communicate()[1]

    def ask(self, line: str) -> str:
        assert self.process.stdout
        print(line, file=self.process.stdin, flush=True)
        answer: str = self.process.stdout.readline()
        if not answer:
            raise Ended(self.close())
        return answer.rstrip("\n")

    def call(self, name: str, *args: Union[int, str]) -> Any:
        """The result, or the name of the error."""
        words = [f"={arg}" if isinstance(arg, str) and arg != BUFFER
                 else str(arg) for arg in args]
        result = int(self.ask(" ".join(["call", str(CALLS[name]), *words])))
        return errno.errorcode[-result] if -4096 < result < 0 else result

    def read(self, path: str) -> str:
        fd, text = self.call("open", path, 0), ""
        assert isinstance(fd, int), f"cannot open {path}: {fd}"
        while self.call("read", fd, BUFFER, 60000):
            text += self.ask("text").replace("~", "\n")
        self.call("close", fd)
        return text

    def take_memory(self, size: int) -> Any:
        return self.call("mmap", 0, size, 3, PRIVATE | ANONYMOUS | POPULATE,
                         -1, 0)
