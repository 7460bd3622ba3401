# SPDX-License-Identifier: MIT
"""OpenCL programs on vGPUs with rewrites, on PoCL."""

import json
import random
import subprocess
import sys
import unittest

import ktap
import tenant
from daemon import SEED
from suite import SELFTESTS
from tenant import Tenant

REPLACED = "exp,log,cos,sqrt,rsqrt,divide,dot"
PROGRAM = """
import json, struct, sys, compute
device = compute.OpenCL()
queue, out = device.queue(), device.memory(256)
program = device.build(sys.stdin.read(), sys.argv[1:])
device.write(queue, out, struct.pack("64f", *range(1, 65)))
device.launch(queue, device.bind(program, "k", out), 1, 1)
print(json.dumps(struct.unpack("64f", device.read(queue, out))))
"""
# Exactly, that is 2^-24. With the product rounded, it is 0.
FUSIBLE = """kernel void k(global float *p) {
    float a = p[0] + p[0] / 4096, c = -p[0] - p[0] / 2048;
    p[0] = a * a + c;
    p[1] = fma(a, a, c);
}"""


def setUpModule():
    unittest.enterModuleContext(tenant.serve())


def run(vgpu, source, *options):
    result = subprocess.run([*vgpu.prefix, sys.executable, "-c", PROGRAM,
                             *options], input=source, capture_output=True,
                            text=True)
    return result.stderr if result.returncode else json.loads(result.stdout)


def counts(vgpu):
    return [vgpu[field] for field in ("rewrites_applied", "modules_rewritten",
                                      "modules_unchanged")]


class Rewritten(unittest.TestCase):
    def vgpu(self, rewrites):
        return self.enterContext(Tenant("time-1of4", "--rewrite", rewrites))

    def test_each_keeps_within_its_bound(self):
        for setting, kinds in ((f"fma32,fma64,{REPLACED}", REPLACED),
                               ("fma32,fma64", "fma32,fma64")):
            vgpu = self.vgpu(setting)
            found = json.loads(subprocess.check_output(
                [*vgpu.prefix, "/usr/bin/python3",
                 SELFTESTS / "bench/accuracy.py", "0:0", kinds]))
            self.assertEqual([row for row in found if not row[2] <= 1], [])
            self.assertEqual({row[0] for row in found}, set(kinds.split(",")))
            self.assertEqual(counts(vgpu)[1:], [len(found), 0])

    def test_it_is_off_by_default_and_no_option_or_pragma_fuses_again(self):
        vgpu = self.enterContext(Tenant("time-1of4"))
        self.assertEqual(run(vgpu, FUSIBLE)[1], 2 ** -24)
        self.assertEqual(counts(vgpu), ["none", 0, 0])
        vgpu.set("--rewrite", "fma32")
        self.assertEqual(
            run(vgpu, "\ufeff#pragma OPENCL FP_CONTRACT ON\n" + FUSIBLE,
                "-cl-fast-relaxed-math", "-cl-mad-enable")[:2], [0, 0])
        self.assertEqual(counts(vgpu), ["fma32", 1, 0])

    def test_any_division_keeps_its_meaning(self):
        dice = random.Random(SEED)

        def term(depth):
            if not depth:
                return dice.choice(("p[1]", "*p", "i", "v.y", "s->x", "SUM",
                                    "OPTION", "2", ".5f", "(float)i", "-p[3]",
                                    "fabs(p[2])", "v /* / */ .x", "\nq[i]"))
            return dice.choice(("%s / %s", "%s / %s", "%s * %s", "(%s + %s)",
                                "%s / (%s * 4)")) % (term(depth - 1), term(0))

        source = """#define SUM p[0] + p[1]
            typedef struct { float x; } S;
            kernel void k(global float *p) {
                int i = 3, q[] = { 1, 2, 3, 7 };
                float2 v = (float2)(p[4], p[5]);
                S own = { p[6] }, *s = &own;
                char4 c = (char4)(9) / (char4)(i);
                p[8] = 12 / p[i++ / 2] + i + c.w + sizeof(q) / sizeof(q[0]);
                i = 3; %s
            }""" % "".join(f"p[{at}] = {term(3)};\n" for at in range(9, 64))
        vgpu = self.vgpu("none")
        due = run(vgpu, source, "-DOPTION=p[1]+p[2]", "-w")
        vgpu.set("--rewrite", "divide")
        got = run(vgpu, source, "-DOPTION=p[1]+p[2]", "-w")
        self.assertEqual(counts(vgpu), ["divide", 1, 0])
        self.assertNotEqual(got, due)
        for ours, theirs in zip(got, due):
            self.assertLess(abs(ours - theirs), (1 + abs(theirs)) / 1e5)

    def test_a_programs_own_macros_are_left_to_it(self):
        for source, options in (("{ a / N; }", '-D "N=2+2"'),
                                ("{ a / b; }", "-D'REAL=double'"),
                                ("{ a / N; }", "-Dx=a//b -DN=2+2"),
                                ("{ log(a); }", "-Dlog=acos"),
                                ("#ifndef log\n#define log(x) x\n#endif", ""),
                                ("#define S(e) #e\n{ S((a) / b); }", "")):
            result = subprocess.run(
                ["vgpu-rewrite", REPLACED, "source", options], input=source,
                capture_output=True, text=True)
            self.assertEqual(result.stderr, "none", source)

    def test_what_does_not_build_so_runs_unchanged_with_its_own_errors(self):
        vgpu = self.vgpu("divide")
        self.assertEqual(run(vgpu, "kernel void k(global float *p) "
                             "{ *p = p[5] / (float) -p[1]; }")[0], -3)
        self.assertEqual(counts(vgpu), ["none", 0, 1])
        log = run(vgpu, "kernel void k(global float *p) {\n*p = 1 / lost; }")
        self.assertRegex(log, r":2:10: .*lost")
        self.assertNotIn("vgpu_rw", log)


if __name__ == "__main__":
    ktap.main()
