# SPDX-License-Identifier: MIT
"""As accuracy.py, for each mma that the rewrite `tensor` knows."""

import json
from typing import Any, NamedTuple

import accuracy
import compute
from accuracy import DICE, np

WARPS = 64
TEXT = """extern "C" __global__ void k(const int *in, int *out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    const int *w = in + i * %d;
    int *d = out + i * %d;
    asm volatile("%s %s;" : %s : %s);
}"""
PER_WORD = {"f16": 2, "bf16": 2, "tf32": 1, "s8": 4, "u8": 4, "f32": 1,
            "s32": 1}
# Of the sum of the terms' magnitudes
BOUNDS = {"f16": 2.0 ** -8, "f32": 2.0 ** -19}


class Shape(NamedTuple):
    m: int
    k: int
    d: str
    a: str
    b: str

    def opcode(self) -> str:
        return (f"mma.sync.aligned.m{self.m}n8k{self.k}.row.col."
                f"{self.d}.{self.a}.{self.b}.{self.d}")

    def words(self) -> list[int]:
        """A thread's, of D, A, B and C."""
        depth = self.k // 4 // PER_WORD[self.a]
        sums = self.m // 4 // PER_WORD[self.d]
        return [sums, self.m // 8 * depth, depth, sums]

    def source(self) -> str:
        counts = self.words()
        places = iter(range(sum(counts)))
        groups = ", ".join("{%s}" % ", ".join(
            f"%{next(places)}" for _ in range(count)) for count in counts)
        return TEXT % (
            sum(counts[1:]), counts[0], self.opcode(), groups,
            ", ".join(f'"=r"(d[{i}])' for i in range(counts[0])),
            ", ".join(f'"r"(w[{i}])' for i in range(sum(counts[1:]))))


SHAPES = [*(Shape(16, k, d, a, a) for k in (8, 16) for d, a in (
    ("f16", "f16"), ("f32", "f16"), ("f32", "bf16"))),
    *(Shape(16, k, "f32", "tf32", "tf32") for k in (4, 8)),
    Shape(8, 16, "s32", "s8", "s8"), Shape(16, 16, "s32", "u8", "s8"),
    Shape(16, 32, "s32", "s8", "u8"), Shape(16, 32, "s32", "u8", "u8")]


def random_words(name: str, count: int) -> Any:
    size = WARPS * 32, count * PER_WORD[name]
    if name[0] in "su":
        return DICE.integers(-1 << 30, 1 << 30, (WARPS * 32, count), "i4")
    values = DICE.uniform(-4, 4, size).astype("f2" if name == "f16" else "f4")
    if name == "bf16":
        values = (values.view("u4") >> 16).astype("u2")
    return values.view("i4")


def decode(words: Any, name: str) -> Any:
    """By warp, a thread's quad, its place in that, and its elements."""
    words = np.ascontiguousarray(words)
    if name == "bf16":
        words = words.view("u2").astype("u4") << 16
    if name == "tf32":
        words = words & -8192
    dtype = {"f16": "f2", "s8": "i1", "u8": "u1", "s32": "i4"}.get(name, "f4")
    return words.view(dtype).astype(float).reshape(WARPS, 8, 4, -1)


def worst(device: compute.Device, shape: Shape) -> float:
    counts, halves = shape.words(), shape.m // 8
    words = [random_words(name, count) for name, count in
             zip((shape.a, shape.b, shape.d), counts[1:])]
    got = decode(np.frombuffer(accuracy.run(
        device, shape.source(), np.hstack(words), WARPS * 32,
        words[2].nbytes), "i4"), shape.d)
    a = decode(words[0], shape.a).reshape(WARPS, 8, 4, counts[2], halves, -1)
    b = decode(words[1], shape.b).reshape(WARPS, 4, 2, 4, counts[2], -1)
    c = decode(words[2], shape.d)

    def product(a: Any, b: Any, c: Any) -> Any:
        return np.einsum("wgjphe,wtcjpe->wgthc", a, b).reshape(c.shape) + c

    size = product(abs(a), abs(b), abs(c))
    bound = 0.5 if shape.d == "s32" else BOUNDS[shape.d] * size
    return float((abs(got - product(a, b, c)) / bound).max())


if __name__ == "__main__":
    card = compute.Cuda()
    print(json.dumps([("tensor", shape.opcode(), worst(card, shape))
                      for shape in SHAPES]))
