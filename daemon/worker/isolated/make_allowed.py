#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Turns allowed.txt into the table of allowed.h."""

import re
import sys
from pathlib import Path

LINE = re.compile(r"(?:(\d+)-(\d+) )?(escape|control|class|uvm) (0x\w+) (\S+) "
                  r"\S+ (\d+|any)((?: \S+)*)")
RULE = re.compile(r"(\w+)=[\w.]+@(\d+)(?:\*\w+@(\d+))?(?:\*(\w+))?")
FLAGS = "ignored", "refused", "cards"
WIDTHS = {"client": 4, "card": 16, "file": 4, "long_file": 8, "null": 8,
          "export": 4, "list": 8, "status": 4, "with": 4, "without": 4}


def rule(text: str, size: int) -> str:
    match = RULE.fullmatch(text)
    if (not match or match[1] not in WIDTHS or
            int(match[2]) + WIDTHS[match[1]] > size or
            int(match[3] or 0) + 4 > size):
        sys.exit(f"allowed.txt: {text} is no rule for {size} bytes")
    return (f"{{ RULE_{match[1].upper()}, {match[2]}, {match[3] or 0}, "
            f"{match[4] or 0} }}")


def entry(line: str) -> str:
    match = LINE.fullmatch(line)
    if not match:
        sys.exit(f"allowed.txt: this is no call: {line}")
    first, last, kind, number, name, size, rest = match.groups()
    flags = [word for word in rest.split() if word in FLAGS]
    rules = [rule(word, 0 if size == "any" else int(size))
             for word in rest.split() if word not in flags]
    return (f'\t{{ ALLOWED_{kind.upper()}, {number}, "{name}", {first or 0}, '
            f"{last or 999}, {size.replace('any', 'ALLOWED_ANY_SIZE')}, "
            f"{', '.join(str(int(flag in flags)) for flag in FLAGS)}, "
            f"{{ {', '.join(rules) or '{ 0 }'} }} }},")


def main() -> None:
    text = re.sub(r"#.*", "", Path(sys.argv[1]).read_text())
    lines = re.sub(r"\n +", " ", text).splitlines()
    Path(sys.argv[2]).write_text("\n".join([
        "/* Generated from allowed.txt. Do not edit. */",
        '#include "daemon/worker/isolated/allowed.h"',
        "const struct allowed allowed_calls[] = {",
        *(entry(line) for line in lines
          if line and not line.startswith("include")),
        "};", "const size_t allowed_count = ARRAY_SIZE(allowed_calls);", ""]))


if __name__ == "__main__":
    main()
