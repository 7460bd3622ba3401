# SPDX-License-Identifier: MIT
"""Starts a program as Docker would by default, but with runc alone."""

import contextlib
import errno
import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Iterator, Sequence

import bundle
from daemon import Host
from image import Image

# By their numbers
CAPABILITIES = {
    0: "CHOWN", 1: "DAC_OVERRIDE", 3: "FOWNER", 4: "FSETID", 5: "KILL",
    6: "SETGID", 7: "SETUID", 8: "SETPCAP", 10: "NET_BIND_SERVICE",
    13: "NET_RAW", 18: "SYS_CHROOT", 27: "MKNOD", 29: "AUDIT_WRITE",
    31: "SETFCAP"}
# Of the calls that Docker's filter forbids, those that a GPU's program or our
# libraries might try.
FORBIDDEN = """userfaultfd io_uring_setup io_uring_enter io_uring_register bpf
    perf_event_open kcmp pidfd_getfd process_madvise get_mempolicy
    set_mempolicy set_mempolicy_home_node mbind migrate_pages move_pages
    add_key keyctl request_key unshare setns mount umount2 pivot_root fsopen
    fsmount open_tree move_mount mount_setattr open_by_handle_at fanotify_init
    init_module finit_module delete_module iopl ioperm syslog""".split()
# The flags by which clone() makes a namespace
NAMESPACES = (1 << 17, *(1 << bit for bit in range(25, 31)))
# Other variables tell of the host's vgpud, or of where its driver lies.
KEPT = re.compile(r"PATH|LANG|CC|CXX|CPATH|LIBRARY_PATH|"
                  r"(LD_|PYTHON|CUDA_|LSAN_).*")


def capabilities() -> dict[str, list[str]]:
    status = Path("/proc/self/status").read_text()
    ours = int(re.findall(r"CapEff:\s+(\w+)", status)[0], 16)
    names = [f"CAP_{name}" for bit, name in CAPABILITIES.items()
             if ours >> bit & 1]
    return dict.fromkeys(("bounding", "effective", "permitted"), names)


def seccomp() -> dict[str, Any]:
    def refuse(names: list[str], why: int, *args: Any) -> dict[str, Any]:
        return {"names": names, "action": "SCMP_ACT_ERRNO", "errnoRet": why,
                "args": args}

    return {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [
        refuse(FORBIDDEN, errno.EPERM), refuse(["clone3"], errno.ENOSYS),
        *(refuse(["clone"], errno.EPERM, {
            "index": 0, "op": "SCMP_CMP_MASKED_EQ", "value": flag,
            "valueTwo": flag}) for flag in NAMESPACES)]}


@contextlib.contextmanager
def around(host: Host, vgpu: str, args: Sequence[str]) -> Iterator[list[str]]:
    """Yields the command. The container goes at the end, even if it hangs."""
    # As process 1, the program would not hear the signal that aborts it.
    config = bundle.configure(host, vgpu,
                              ["sh", "-c", '"$@"; exit $?', "sh", *args])
    process, linux = config["process"], config["linux"]
    process["env"] = [
        *(f"{name}={value}" for name, value in os.environ.items()
          if KEPT.fullmatch(name)),
        "HOME=/tmp", "PYTHONFAULTHANDLER=1", "container=runc", *process["env"]]
    process.update(cwd="/tmp", capabilities=capabilities())
    linux["seccomp"] = seccomp()
    linux["resources"]["devices"].insert(0, {"allow": False, "access": "rwm"})
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        (home / "root").mkdir()
        config["mounts"] += Image(home / "root", [
            own for own in config["mounts"] if own["type"] == "bind"]).mounts
        try:
            yield bundle.write(home, vgpu, config)
        finally:
            subprocess.run([*bundle.runc(home), "delete", "--force", vgpu],
                           capture_output=True)
