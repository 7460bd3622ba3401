# SPDX-License-Identifier: MIT
"""A container for runc, with the edits that a CDI spec asks of an engine.

Like vLLM's image, make_root()'s has its own libcuda in the loader's cache.
"""

import importlib
import json
import os
import re
import shutil
import stat
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any, Iterable, Sequence

import ktap
from daemon import Host
from suite import SELFTESTS

COMPAT = Path("/usr/local/cuda/compat")
# Our hook hides that folder, and not this copy.
OWN_COPY = "/opt/libcuda.so.1"
# NVIDIA's libraries count on an image for these.
BASE = ("libdl.so.2", "libpthread.so.0", "librt.so.1", "libm.so.6",
        "libutil.so.1", "libgcc_s.so.1", "libstdc++.so.6", "libX11.so.6",
        "libXext.so.6", "libEGL.so.1")
PYTHON = os.path.realpath(sys.executable)
MODULES = ("_ctypes", "_struct", "math", "select", "_posixsubprocess", "fcntl")
LDCONFIG = "/sbin/ldconfig"


def cached(root: Path = Path("/")) -> list[tuple[str, str]]:
    """The names and paths in a loader's cache, in the order of search."""
    return re.findall(r"\t(\S+) \(.*64.*\) => (\S+)", subprocess.check_output(
        [LDCONFIG, "-p", "-C", root / "etc/ld.so.cache"], text=True))


def find(names: Sequence[str]) -> list[str]:
    folders = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    carried = [(name, f"{folder}/{name}") for name in names
               for folder in folders if Path(folder or "/", name).exists()]
    paths = dict(reversed(carried + cached()))
    return [paths[name] for name in names if name in paths]


def with_libraries(files: Iterable[str]) -> set[str]:
    found = set(files)
    listing = subprocess.run(["ldd", *found], text=True, capture_output=True)
    return found | set(re.findall(r"(/\S+) \(0x", listing.stdout))


def make_root(root: Path, programs: Sequence[str], libcuda: str) -> None:
    """Where this machine has no compat libraries, `libcuda` stands in."""
    modules = [getattr(importlib.import_module(name), "__file__", PYTHON)
               for name in MODULES]
    files = with_libraries([PYTHON, *modules, *programs, "/usr/bin/env",
                            *find(BASE)])
    for file in files:
        target = root / file.lstrip("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, target)
    compat = root / COMPAT.relative_to("/")
    if (COMPAT / "libcuda.so.1").exists():
        shutil.copytree(COMPAT, compat, symlinks=True)
    else:
        compat.mkdir(parents=True)
        shutil.copy(libcuda, compat / "libcuda.so.1.0")
    (root / "etc/ld.so.conf.d").mkdir(parents=True)
    (root / "etc/ld.so.conf").write_text("include /etc/ld.so.conf.d/*.conf\n")
    (root / "etc/ld.so.conf.d/00-compat.conf").write_text(f"{COMPAT}\n")
    (root / "etc/ld.so.conf.d/image.conf").write_text("".join(
        f"{folder}\n" for folder in {Path(file).parent for file in files}))
    subprocess.run([LDCONFIG, "-r", root], check=True)
    assert ("libcuda.so.1", f"{COMPAT}/libcuda.so.1") in cached(root)
    (root / "opt").mkdir(exist_ok=True)
    shutil.copy(libcuda, root / OWN_COPY.lstrip("/"))


def mount(kind: str, source: str, target: str,
          *options: str) -> dict[str, Any]:
    return {"type": kind, "source": source, "destination": target,
            "options": options}


def node(wanted: dict[str, Any]) -> dict[str, Any]:
    found = os.stat(wanted.get("hostPath", wanted["path"]))
    return {"path": wanted["path"], "type": "c",
            "major": os.major(found.st_rdev), "minor": os.minor(found.st_rdev),
            "fileMode": stat.S_IMODE(found.st_mode)}


def edit(config: dict[str, Any], edits: dict[str, Any]) -> None:
    assert edits.keys() <= {"env", "mounts", "deviceNodes", "hooks"}, edits
    config["process"]["env"] += edits.get("env", [])
    config["linux"]["devices"] += map(node, edits.get("deviceNodes", []))
    config["mounts"] += (
        mount(wanted.get("type", "bind"), wanted["hostPath"],
              wanted["containerPath"], *wanted["options"])
        for wanted in edits.get("mounts", []))
    for hook in edits.get("hooks", []):
        # A packed tree carries the libraries that its hook needs.
        hook.setdefault("env", []).append(
            f"LD_LIBRARY_PATH={os.environ.get('LD_LIBRARY_PATH', '')}")
        config["hooks"].setdefault(hook.pop("hookName"), []).append(hook)


def configure(host: Host, vgpu: str, args: Sequence[str]) -> dict[str, Any]:
    spec_file = Path(host.env["VGPU_RUNTIME_DIR"], "cdi/vgpu.io-gpu.json")
    ktap.wait_for(lambda: spec_file.exists() and vgpu in spec_file.read_text(),
                  "the CDI spec")
    spec = json.loads(spec_file.read_text())
    config: dict[str, Any] = {
        "ociVersion": "1.0.2", "root": {"path": "root"}, "hooks": {},
        "process": {"args": args, "cwd": "/", "env": [],
                    "user": {"uid": 0, "gid": 0}, "noNewPrivileges": True},
        "mounts": [mount("proc", "proc", "/proc"),
                   mount("tmpfs", "tmpfs", "/dev", "mode=755"),
                   mount("tmpfs", "shm", "/dev/shm"),
                   mount("sysfs", "sysfs", "/sys", "ro")],
        "linux": {"devices": [], "namespaces": [
            {"type": kind}
            for kind in ("pid", "mount", "ipc", "uts", "network")]}}
    edit(config, spec["containerEdits"])
    edit(config, next(device["containerEdits"] for device in spec["devices"]
                      if device["name"] == vgpu))
    config["linux"]["resources"] = {"devices": [
        {"allow": True, "access": "rw", "type": "c", "major": own["major"],
         "minor": own["minor"]} for own in config["linux"]["devices"]]}
    return config


def runc(home: Path) -> list[str]:
    return ["runc", "--root", f"{home}/state"]


def write(home: Path, name: str, config: dict[str, Any]) -> list[str]:
    """What starts it, on the root that is at home/root."""
    config["mounts"].sort(key=lambda own: own["destination"].count("/"))
    (home / "config.json").write_text(json.dumps(config))
    return [*runc(home), "run", "--no-new-keyring", "--bundle", str(home),
            name]


def command(home: Path, host: Host, vgpu: str,
            args: Sequence[str]) -> list[str]:
    """What runs `args` on a root from make_root()."""
    config = configure(host, vgpu, args)
    config["process"]["env"].append("PATH=/usr/bin")
    config["mounts"] += (mount("bind", folder, folder, "bind", "ro") for folder
                         in (str(SELFTESTS), sysconfig.get_path("stdlib")))
    return write(home, vgpu, config)
