# SPDX-License-Identifier: MIT
"""Stands in for nvidia-cuda-mps-control. A client is an idle connection."""

import os
import select
import socket
import sys

pipes = os.environ["CUDA_MPS_PIPE_DIRECTORY"]
logs = os.environ["CUDA_MPS_LOG_DIRECTORY"]
control = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
os.chdir(pipes)


def note(text: str) -> None:
    with open(f"{logs}/control.log", "a") as log:
        print(text, file=log)


if sys.argv[1:] != ["-f"]:
    if control.connect_ex("control"):
        sys.exit("Cannot find MPS control daemon process")
    control.send(sys.stdin.buffer.readline().strip())
    sys.exit(control.recv(2) != b"ok")

if os.path.exists(f"{logs}/refuse") or not control.connect_ex("control"):
    sys.exit("An instance of this daemon is already running")
if os.path.exists("control"):
    os.unlink("control")
note(f"start {os.getpid()} {os.environ['CUDA_VISIBLE_DEVICES']}")
control.bind("control")
control.listen()
links = [control]
quitting = False
while len(links) > 1 or not quitting:
    ready = select.select(links, [], [], 100)[0]
    if not ready:
        sys.exit("the test has forgotten us")
    if ready[0] is control:
        links.append(control.accept()[0])
    elif command := ready[0].recv(64).decode():
        note(command)
        quitting |= command == "quit"
        ready[0].send(b"ok")
    else:
        links.remove(ready[0])
os.unlink("control")
note("exit")
