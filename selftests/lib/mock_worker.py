# SPDX-License-Identifier: MIT
"""Stands in for vgpu-worker, and hands its channel to the test to play it."""

import os
import socket
import sys

home = os.path.dirname(os.path.dirname(sys.argv[0]))
if "--probe" in sys.argv:
    with open(f"{home}/probe") as probe:
        print(probe.read())
    sys.exit()

if real := os.environ.get("VGPU_TEST_REAL_WORKER"):
    os.execv(real, [real, *sys.argv[1:]])

channel = int(sys.argv[sys.argv.index("--channel") + 1])
inherited = ",".join(sorted(os.listdir("/proc/self/fd")))
with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as test:
    test.connect(f"{home}/workers")
    words = [str(os.getpid()), inherited, *sys.argv[1:]]
    socket.send_fds(test, ["\0".join(words).encode()], [channel])
    os.close(channel)
    test.recv(1)
