# SPDX-License-Identifier: MIT
"""A container's root that has this machine's programs, but not its driver.

PyTorch and the compilers are too large to copy. So a folder is mounted whole,
unless CDI adds to it or the driver has files there. Such a folder is made
anew, with links to the files that stay.
"""

import os
import shutil
import sys
from pathlib import Path
from typing import Any, Sequence

import bundle
from suite import BUILD, TOP

SYSTEM = "/bin /etc /lib /lib64 /opt /sbin /usr".split()
ORIGINALS = Path("/host")


def folders() -> list[Path]:
    """All that the programs need, and none within another."""
    others = [str(TOP), str(BUILD), sys.prefix, sys.base_prefix, *sys.path,
              *os.environ.get("LD_LIBRARY_PATH", "").split(":")]
    wanted = {*map(Path, SYSTEM), *(Path(other).resolve() for other in others
                                    if os.path.isabs(other))}
    return sorted(folder for folder in wanted
                  if folder.is_dir() and wanted.isdisjoint(folder.parents))


def placed(path: str) -> Path:
    return Path(path).parent.resolve() / Path(path).name


class Image:
    def __init__(self, root: Path, given: Sequence[dict[str, Any]]) -> None:
        """`given` are the mounts that CDI adds."""
        self.root = root
        self.mounts: list[dict[str, Any]] = []
        targets = {placed(own["destination"]) for own in given}
        names = {target.name for target in targets}
        sources = {Path(own["source"]).resolve() for own in given}
        self.driver = {source for source in sources
                       if not source.is_relative_to(BUILD.resolve() / "stage")}
        self.hidden = targets | self.driver | {
            placed(path) for name, path in bundle.cached() if name in names}
        self.anew = {folder for path in self.hidden for folder in path.parents}
        for folder in folders():
            self.add(folder)
            if folder in self.anew:
                self.lend(folder, ORIGINALS / folder.relative_to("/"))
        (root / "tmp").mkdir(exist_ok=True)

    def lend(self, folder: Path, target: Path) -> None:
        self.mounts.append(bundle.mount("bind", str(folder), str(target),
                                        "rbind", "ro"))

    def add(self, path: Path) -> None:
        own = self.root / path.relative_to("/")
        if path in self.hidden:
            return
        if path.is_symlink():
            if Path(os.path.realpath(path)) not in self.driver:
                own.symlink_to(path.readlink())
        elif path in self.anew:
            own.mkdir(parents=True)
            for entry in path.iterdir():
                self.add(entry)
        elif path.is_dir():
            self.lend(path, path)
        elif str(path) == bundle.PYTHON:  # it looks for its modules nearby
            shutil.copy(path, own)
        else:
            own.symlink_to(ORIGINALS / path.relative_to("/"))
