# SPDX-License-Identifier: MIT
"""What others name stays text, wherever it is written."""

import json
import re
import unittest

import fake_cuda
import ktap
from daemon import NO_RESERVE, Daemon

HOSTILE = 'x"} 1\nforged{a="\\ <b>&amp; $(id) %n \x1b[2J\x9b\r../'
CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


class Text(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        card = fake_cuda.card(0)
        card.update(name=HOSTILE, vendor=HOSTILE, driver=HOSTILE,
                    sandboxed=False, sandbox_error=HOSTILE)
        cls.host = Daemon([card])
        cls.cdi = cls.host.home / "cdi"
        cls.host.configure(f"cdi = {cls.cdi}\n{NO_RESERVE}")
        cls.enterClassContext(cls.host)
        cls.host.ok("create", "time-1of4", "--name", "a")

    def test_a_name_that_could_be_more_than_text_is_refused(self):
        for name in (HOSTILE, "../a", "a/b", "-a", ".", "a b", "a=b", "a,b",
                     "a:b", "<a>", 'a"', "\u00e9", "a" * 64):
            result = self.host.vgpuctl("create", "time-1of4", f"--name={name}")
            self.assertNotEqual(result.returncode, 0, name)
            self.assertNotRegex(result.stderr, CONTROL)
            self.assertIn("error", self.host.request(
                "create", profile="time-1of4", identity={"name": name}))
        self.assertEqual(self.host.names(), ["a"])

    def test_the_terminal_and_the_log(self):
        for words in (["devices"], ["profiles"], ["list"], ["show", "a"],
                      ["doctor"], ["show", HOSTILE], ["create", HOSTILE],
                      ["run", "a", "--", "true"], [HOSTILE]):
            result = self.host.vgpuctl(*words)
            self.assertNotRegex(result.stdout + result.stderr, CONTROL, words)
            self.assertNotRegex(result.stdout + result.stderr, "(?m)^forged")
        self.assertNotRegex(self.host.log(), CONTROL)
        for line in self.host.log().splitlines():
            self.assertRegex(line, "^vgpud: ")

    def test_json_gives_it_back_whole(self):
        self.assertEqual(self.host.query("devices")[0]["model"], HOSTILE)

    def test_metrics(self):
        label = r'\w+="(?:[^"\\\n]|\\["\\n])*"'
        with self.host.fetch() as reply:
            text = reply.read().decode()
        self.assertIn("$(id)", text)
        self.assertNotRegex(text, CONTROL)
        for line in text.splitlines():
            self.assertRegex(
                line, rf"^(# .*|vgpu_\w+(\{{{label}(,{label})*\}})? \S+)$")

    def test_cdi_holds_nothing_of_it(self):
        spec, = ktap.wait_for(lambda: list(self.cdi.glob("*.json")), "a spec")
        ktap.wait_for(lambda: '"a"' in spec.read_text(), "the vGPU in it")
        self.assertNotIn("forged", json.dumps(json.loads(spec.read_text())))


if __name__ == "__main__":
    ktap.main()
