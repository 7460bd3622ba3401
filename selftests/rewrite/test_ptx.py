# SPDX-License-Identifier: MIT
"""What becomes of PTX and of fat binaries. Nothing here runs on a GPU."""

import glob
import os
import random
import re
import shutil
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

import ktap
from daemon import SEED

ALL = "fma32,fma64,fma16,exp,log,cos,sqrt,rsqrt,divide,dot,fp16,tensor"
MODULE = """.version 7.0
.target sm_80
.address_size 64
.visible .entry k(.param .u64 at) {
.reg .b16 h<3>; .reg .b32 r<10>; .reg .b64 d<4>; .reg .pred p;
ld.param.u64 d3, [at];
%s
setp.ne.u32 p, r9, 0;
%s
st.u16 [d3], h0; st.u64 [d3+8], d0; st.v4.u32 [d3+16], {r0, r1, r2, r3};
}
"""
LOADS = "".join(f"ld.b{bits} {name}{i}, [d3+{8 * i + 4 * bits}];"
                for name, bits, count in (("h", 16, 3), ("r", 32, 10),
                                          ("d", 64, 3)) for i in range(count))
FOUR = "{r0, r1, r2, r3}"
# Each with its rewrite, and the machine's instruction that it must not need
SLOW = (
    ("fma32", "FFMA", "@!p fma.rn.ftz.sat.f32 r0, r0, 0f40400000, r2;"),
    ("fma32", "FFMA", "mul.f32 r0, r1, r2; add.f32 r0, r0, r3;"),
    ("fma64", "DFMA", "@p mad.rz.f64 d0, d0, d1, d2;"),
    ("fma64", "DFMA", "mul.f64 d0, d0, d1; sub.f64 d0, d0, d2;"),
    ("fma16", r"HFMA2\S* R\d+, R\d+, R\d+, R\d", "fma.rn.f16x2 r0,r1,r2,r3;"),
    ("exp", "MUFU", "ex2.approx.ftz.f32 r0, r0;"),
    ("log", "MUFU", "lg2.approx.f32 r0, r0;"),
    ("cos", "MUFU", "sin.approx.f32 r0, r0; cos.approx.f32 r1, r1;"),
    ("sqrt", "MUFU", "sqrt.rn.f32 r0, r0; sqrt.approx.f32 r1, r1;"),
    ("rsqrt", "MUFU", "rsqrt.approx.f32 r0, r0;"),
    ("divide", "FFMA|CALL", "div.rn.f32 r0, r0, r1; rcp.rn.f32 r1, r1;"),
    ("dot", "IDP", "dp4a.s32.u32 r0, r1, -2, r0;"),
    ("fp16", r"H(FMA|MUL)2\S* R\d+, R", "fma.rn.f16 h0, h0, h1, h2; "
     "mul.f16x2 r0, r1, r2;"),
    ("tensor", "HMMA", "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32\n"
     f"{FOUR}, {{r4, r5, r6, r7}}, {{r8, r9}}, {FOUR};"),
    ("tensor", "IMMA", "mma.sync.aligned.m8n8k16.row.col.s32.s8.u8.s32 "
     "{r0, r1}, {r4}, {r5}, {r0, r1};"),
    ("fma32,dot,tensor", "MMA|IDP|FFMA",
     f"mma.sync.aligned.m16n8k16.row.col.s32.s8.s8.s32 {FOUR}, {{r4, r5}}, "
     f"{{r6}}, {FOUR}; mma.sync.aligned.m16n8k4.row.col.f32.tf32.tf32.f32 "
     f"{FOUR}, {{r4, r5}}, {{r6}}, {FOUR};"),
    ("fma32,exp", "MUFU|FFMA", "@p ex2.approx.f32 r0, r0;"))


def module(body):
    return (MODULE % (LOADS, body)).encode()


def rewrite(image, kinds=ALL, arch=80):
    """The new text, and what was applied."""
    result = subprocess.run(["vgpu-rewrite", kinds, str(arch)], input=image,
                            capture_output=True, check=True)
    return result.stdout, result.stderr.decode()


def fatbin(*entries):
    """Of a kind, an architecture, flags and data."""
    body = b"".join(struct.pack("<2HIQ4I4Q", kind, 0x101, 64, len(data), 0, 0,
                                0, arch, 0, flags, 0, 0) + data
                    for kind, arch, flags, data in entries)
    return struct.pack("<I2HQ", 0xba55ed50, 1, 16, len(body)) + body


def tool(name):
    home = os.environ.get("CUDA_HOME", "/usr/local/cuda")
    found = shutil.which(name) or next(iter(glob.glob(f"{home}*/bin/{name}")),
                                       None)
    if not found:
        raise unittest.SkipTest(f"there is no {name}")
    return found


class Text(unittest.TestCase):
    def test_a_split_keeps_its_modifiers_and_its_guard(self):
        text, _ = rewrite(module(SLOW[0][2]), "fma32")
        self.assertRegex(text.decode(), (
            r"\{ @p bra (\w+); .reg .b32 (\w+); mul.rn.ftz.f32 \2, r0, "
            r"0f40400000; add.rn.ftz.sat.f32 r0, \2, r2; \1: \}"))

    def test_each_rewrite_takes_its_own_and_nothing_else(self):
        for kinds, _, body in SLOW:
            self.assertEqual(rewrite(module(body), kinds)[1], kinds)
            others = [kind for kind in ALL.split(",")
                      if kind not in kinds.split(",") + ["fp16", "fma16"]]
            self.assertEqual(rewrite(module(body), ",".join(others)),
                             (b"", "none"), body)

    def test_what_is_not_understood_stays(self):
        for body in ("// fma.rn.f32 r0, r1, r2, r3;", "/* mul.f32 a, b, c; */",
                     '.pragma "mul.f32 a, b, c;";', "fma.rn.f32 r0, r1, r2;",
                     "fma.rn.f32 r0, r1, r2, (1 + 2);", "div.rz.f32 a, b, c;",
                     "fma.rn.relu.f16 a, b, c, d;", "mul.rn.f32 a, b, c;",
                     "mul.f32 a, {b}, c;", "call _mul.f32 a, b, c;",
                     SLOW[13][2].replace("row.col", "col.col")):
            self.assertEqual(rewrite(module(body)), (b"", "none"), body)

    def test_any_mixture_keeps_the_text_between_and_is_rewritten_once(self):
        dice = random.Random(SEED)
        for _ in range(20):
            marks = [f"/*{dice.random()}*/" for _ in range(5)]
            text, _ = rewrite(module("".join(
                mark + dice.choice(SLOW)[2].replace(", ", dice.choice(
                    (",", "\t,\r\n", ", /**/ "))) for mark in marks)))
            self.assertEqual(re.findall(r"/\*0.*?\*/", text.decode()), marks)
            self.assertNotRegex(text.decode(), r"fma\.|mad\.r|mma|dp4a|ex2")
            self.assertEqual(rewrite(text), (b"", "none"))

    def test_ptx_is_taken_only_where_it_made_the_machine_code(self):
        ptx, cubin = module(SLOW[0][2]), b"\x7fELF" + bytes(60)
        for entries, verdict in (
                ([(2, 86, 0, cubin)], "machine code"),
                ([(2, 86, 0, cubin), (1, 86, 0, ptx)], "fma32"),
                ([(2, 86, 0, cubin), (1, 80, 0, ptx)], "machine code"),
                ([(2, 75, 0, cubin), (2, 90, 0, cubin), (1, 70, 0, ptx)],
                 "fma32"),
                ([(1, 90, 0, ptx)], "machine code"),
                ([(1, 80, 0x100000, ptx)], "machine code"),
                ([(1, 80, 0x8000, ptx)], "none")):
            self.assertEqual(rewrite(fatbin(*entries), arch=86)[1], verdict)
        self.assertEqual(rewrite(cubin)[1], "machine code")


class WithToolkit(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def assemble(self, text):
        source, cubin = self.folder / "a.ptx", self.folder / "a.cubin"
        source.write_bytes(text)
        subprocess.run([tool("ptxas"), "-arch=sm_86", "-o", cubin, source],
                       check=True)
        return cubin

    def test_all_assembles(self):
        for kinds in ALL, ALL.replace("fp16,", ""), "exp,log,cos,fp16,tensor":
            text, _ = rewrite(module("".join(row[2] for row in SLOW)), kinds)
            self.assertEqual(self.assemble(text).read_bytes()[:4], b"\x7fELF")

    def test_the_slow_instructions_are_gone_from_the_machine_code(self):
        def listing(text):
            return subprocess.check_output(
                [tool("nvdisasm"), "-c", self.assemble(text)], text=True)

        for kinds, slow, body in SLOW:
            self.assertRegex(listing(module(body)), slow)
            self.assertNotRegex(listing(rewrite(module(body), kinds)[0]), slow)

    def test_ptx_is_found_however_it_is_packed(self):
        source, packed = self.folder / "a.ptx", self.folder / "a.fatbin"
        source.write_bytes(module(SLOW[0][2]))
        for mode in "none", "speed", "size":
            subprocess.run([tool("fatbinary"), f"--create={packed}", "-64",
                            f"--compress-mode={mode}",
                            f"--image3=kind=ptx,sm=80,file={source}"],
                           check=True)
            self.assertEqual(rewrite(packed.read_bytes())[1], "fma32", mode)


if __name__ == "__main__":
    ktap.main()
