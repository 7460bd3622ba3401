# SPDX-License-Identifier: MIT
"""vgpuctl probe: a real run on PoCL, and what it makes of stored reports."""

import json
import random
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

import ktap
from daemon import SEED, Daemon, Host
from reports import synthetic

STORED = Path(__file__).with_name("stored-1") / "pocl.json"


class Stored(unittest.TestCase):
    def setUp(self):
        self.host = Host()
        self.host.env["VGPU_RUNTIME_DIR"] = "/nonexistent"
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def store(self, report, name="a.json"):
        path = self.folder / name
        path.write_text(report if isinstance(report, str) else
                        json.dumps(report))
        return str(path)

    def slow(self, **changes):
        report = self.host.query("probe", "--show",
                                 self.store(synthetic(**changes)))
        return [entry["text"] for entry in report["slow"]]

    def test_version_1_opens_whole_as_any_editor_saves_it(self):
        text = STORED.read_text()
        for saved in text, "\ufeff" + text.replace("\n", "\r\n"):
            self.assertEqual(
                self.host.query("probe", "--show", self.store(saved)),
                json.loads(text) | {"rewrites": "none"})

    def test_a_healthy_cards_report_opens_whole_and_gets_no_rewrite(self):
        path = STORED.with_name("h200.json")
        report = self.host.query("probe", "--show", path)
        self.assertEqual(report, json.loads(path.read_text()))
        self.assertEqual((report["slow"], report["rewrites"]), ([], "none"))

    def test_the_verdict_names_what_is_slow_and_nothing_else(self):
        self.assertEqual(self.slow(), [])
        self.assertEqual(self.slow(fp32_fma=64), [])
        self.assertEqual(self.slow(fp32_fma=4), [
            "fp32 fma is 16 times slower than a multiply and an add"])
        self.assertEqual(
            self.slow(fp64_add=2, fp64_multiply=2, fp64_fma=2, int8x4_dot=8),
            ["fp64 multiply is 64 times slower than fp32 multiply",
             "int8x4 dot is 8 times slower than int32 fma"])

    def test_a_rewrite_is_advised_only_where_it_would_pay(self):
        for changes, due in (
                ({}, "none"), ({"fp32_fma": 4}, "fma32,divide"),
                ({"fp32_fma": 4, "fp32_exp": 1}, "fma32,divide"),
                ({"fp32_exp": 1, "fp32_cos": 0.5, "fp32_log": 2}, "exp,cos"),
                ({"fp32_divide": 1}, "divide"), ({"fp64_fma": 1}, "fma64"),
                ({"int8x4_dot": 32}, "none"), ({"int8x4_dot": 8}, "dot"),
                ({"fp16x2_multiply": 2}, "fp16"),
                ({"fp16x2_fma": 256, "fp16x2_tensor": 64}, "none"),
                ({"fp16x2_fma": 256, "fp16x2_tensor": 8}, "tensor")):
            report = self.host.query("probe", "--show",
                                     self.store(synthetic(**changes)))
            self.assertEqual(report["rewrites"], due, changes)

    def test_a_comparison_has_what_either_has(self):
        text = self.host.ok(
            "probe", "--compare", self.store(synthetic()),
            self.store(synthetic(fp32_fma=4, fp32_cos=2), "b.json"))
        self.assertRegex(text, r"fp32 +fma +1280 +40 +0.0312 +0.0312\n")
        self.assertRegex(text, r"fp32 +cos +- +20 +- +-\n")
        self.assertRegex(text, "A: Nothing .*\nB: Slow: fp32 fma")

    def test_a_models_name_stays_text(self):
        chart = self.folder / "chart.svg"
        text = self.host.ok(
            "probe", "--chart", str(chart), "--show",
            self.store(synthetic("<a>&\x1b[2J\uffff", fp32_fma=4)))
        self.assertNotIn("\x1b", text)
        words = list(ElementTree.parse(chart).getroot().itertext())
        self.assertIn("<a>&?[2J?", words)
        self.assertIn("4 (slow)", words)

    def test_a_bad_report_is_refused_with_the_cause(self):
        for report, says in (
                (STORED.read_text()[:-20], "not whole JSON"),
                ({"a": 1}, "not from 'vgpuctl probe"),
                (synthetic() | {"version": 2}, "newer vgpu"),
                (synthetic() | {"instructions": [1]}, "no type or operation"),
                (" " * (1 << 20), "too large")):
            result = self.host.vgpuctl("probe", "--show", self.store(report))
            self.assertEqual((result.returncode, result.stdout), (1, ""))
            self.assertIn(says, result.stderr)

    def test_any_value_in_any_field_is_shown_or_refused(self):
        dice, chart = random.Random(SEED), self.folder / "chart.svg"
        for _ in range(40):
            report = synthetic()
            for _ in range(3):
                part = dice.choice([report, report["device"],
                                    *report["instructions"][:3]])
                key = dice.choice(sorted(set(part) - {"device",
                                                      "instructions"}))
                part[key] = dice.choice((None, -1, 1e308, 1e-308, "\0", [], 0))
            result = self.host.vgpuctl("probe", "--chart", str(chart),
                                       "--compare", STORED, self.store(report))
            self.assertIn(result.returncode, (0, 1), report)
            if not result.returncode:
                ElementTree.parse(chart)


class Measured(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        host = Daemon()
        host.env["VGPU_DRIVER"] = "libpocl.so.2"
        cls.host = cls.enterClassContext(host)

    def test_each_instruction_gives_the_hosts_result(self):
        for name, count in ("fp32", 9), ("int8", 4):
            result = self.host.vgpuctl("probe", "gpu0", "--type", name,
                                       "--json")
            self.assertIn(f"Timing {name}: add", result.stderr)
            found = json.loads(result.stdout)["instructions"]
            self.assertEqual(len(found), count)
            # A busy machine can spoil a timing, but no result.
            self.assertLessEqual({entry["problem"] for entry in found},
                                 {None, "its time does not follow its count"})
            self.assertTrue(any(entry["per_second"] for entry in found))
        ktap.wait_for(lambda: not self.host.names(), "its vGPU to go")

    def test_an_unknown_device_or_type_is_named(self):
        self.assertIn("no device 'gpu7'",
                      self.host.vgpuctl("probe", "gpu7").stderr)
        self.assertIn("no type 'fp8'",
                      self.host.vgpuctl("probe", "--type", "fp8").stderr)


if __name__ == "__main__":
    ktap.main()
