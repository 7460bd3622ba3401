#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Generate the C side of a wire protocol from its spec file."""

import argparse
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

TYPES = {
    "char": ("char", 1),
    "u8": ("uint8_t", 1),
    "u32": ("uint32_t", 4),
    "s32": ("int32_t", 4),
    "u64": ("uint64_t", 8),
}
HEAD = re.compile(r"(notice|request|enqueue|reply) (\w+) (\d+)")
FIELD = re.compile(rf"\t({'|'.join(TYPES)}) (\w+)(\[(\d*)\])?")
COMMON = "vgpu_wire"
BANNER = "/* Generated from the spec file. Do not edit. */"


@dataclass
class Field:
    type: str
    name: str
    length: int | None  # None for a counted array, 0 for a scalar


@dataclass
class Message:
    prefix: str
    kind: str
    name: str
    opcode: int
    fields: list[Field] = field(default_factory=list)

    @property
    def is_reply(self) -> bool:
        return self.kind == "reply"

    @property
    def symbol(self) -> str:
        return f"{self.prefix}_{self.name}"

    def arrays(self) -> list[Field]:
        own = [f for f in self.fields if f.length is None]
        if self.kind == "enqueue":
            return [Field("u32", "order.waits", None), *own]
        return own


def parse(path: Path, prefix: str, taken: list[Message]) -> list[Message]:
    messages: list[Message] = []
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if not line or line.startswith("#"):
            continue
        if head := HEAD.fullmatch(line):
            new = Message(prefix, head[1], head[2], int(head[3]))
            if any((m.is_reply, m.opcode) == (new.is_reply, new.opcode)
                   for m in taken + messages):
                sys.exit(f"{path}:{number}: opcode {new.opcode} is taken")
            messages.append(new)
        elif messages and (match := FIELD.fullmatch(line)):
            length = None if match[3] == "[]" else int(match[4] or 0)
            messages[-1].fields.append(Field(match[1], match[2], length))
        else:
            sys.exit(f"{path}:{number}: neither a message nor a field")
    return messages


def members(message: Message) -> list[str]:
    """Padding is spelled out, so that initialisers zero all that is sent."""
    lines = ["struct vgpu_header header;"]
    offset = 0
    if message.kind == "request":
        lines.append("uint32_t ticket;")
        offset = 4
    elif message.kind == "enqueue":
        lines.append(f"struct {message.prefix}_order order;")

    def align(to: int) -> None:
        nonlocal offset
        if gap := -offset % to:
            lines.append(f"uint8_t reserved{offset}[{gap}];")
            offset += gap

    for item in message.fields:
        c_type, size = TYPES[item.type]
        if item.length is None:
            align(8)
            lines.append(f"VGPU_ARRAY({c_type}, {item.name});")
            offset += 16
        else:
            align(size)
            suffix = f"[{item.length}]" if item.length else ""
            lines.append(f"{c_type} {item.name}{suffix};")
            offset += size * max(item.length, 1)
    align(8)
    return lines


def header(messages: list[Message], prefix: str) -> list[str]:
    out = []
    for message in messages:
        out += [f"#define {message.symbol.upper()} {message.opcode}",
                f"struct {message.symbol} {{",
                *(f"\t{line}" for line in members(message)), "};"]
    for side in ("commands", "replies"):
        out.append(f"extern const struct vgpu_layouts {prefix}_{side};")
    for kind in ("notice", "request", "enqueue"):
        out += [f"#define {prefix.upper()}_FOR_EACH_{kind.upper()}(X) \\",
                *(f"\tX({m.name}, {m.symbol.upper()}) \\"
                  for m in messages if m.kind == kind), ""]
    return out


def layout(message: Message) -> list[str]:
    struct = f"struct {message.symbol}"
    arrays = ", ".join(
        f"{{ offsetof({struct}, {a.name}), {TYPES[a.type][1]} }}"
        for a in message.arrays())
    return [f"\t[{message.opcode}] = {{ sizeof({struct}),",
            f"\t\t{len(message.arrays())}, {{ {arrays or '{ 0 }'} }} }},"]


def source(messages: list[Message], prefix: str, include: str) -> list[str]:
    out = [f'#include "{include}"']
    for message in messages:
        out.append(f"_Static_assert(sizeof(struct {message.symbol}) <= "
                   f"VGPU_MESSAGE_FIXED_MAX && {len(message.arrays())} <= "
                   'VGPU_MESSAGE_ARRAYS_MAX, "the message is too large");')
    for side, is_reply in (("commands", False), ("replies", True)):
        out += [f"static const struct vgpu_layout {side}[] = {{",
                "\t[0] = { sizeof(struct vgpu_push) },"]
        for message in messages:
            if message.is_reply == is_reply:
                out += layout(message)
        out += ["};", f"const struct vgpu_layouts {prefix}_{side} = "
                f"{{ {side}, ARRAY_SIZE({side}) }};"]
    return out


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefix", required=True)
    parser.add_argument("--include", required=True,
                        help="the header that includes the generated one")
    parser.add_argument("--common", type=Path,
                        help="a spec whose messages the layouts have too")
    for name in ("spec", "header", "source"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()
    common = parse(args.common, COMMON, []) if args.common else []
    messages = parse(args.spec, args.prefix, common)
    args.header.write_text(
        "\n".join([BANNER, *header(messages, args.prefix), ""]))
    args.source.write_text("\n".join(
        [BANNER, *source(common + messages, args.prefix, args.include), ""]))


if __name__ == "__main__":
    main()
