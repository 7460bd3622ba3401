# SPDX-License-Identifier: MIT
"""Debian's Prometheus on our metrics, alert rules and dashboard."""

import json
import re
import socket
import subprocess
import unittest
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

import direct
import fake_cuda
import ktap
import suite
from daemon import stage

TOOLS = suite.CACHE / "unpacked/usr/bin"
RULES = stage() / "share/vgpu/prometheus/vgpu-alerts.yml"
DASHBOARD = stage() / "share/vgpu/grafana/vgpu.json"


def promtool(*args, **options):
    done = subprocess.run([TOOLS / "promtool", *args], capture_output=True,
                          text=True, **options)
    assert not done.returncode, done.stdout + done.stderr


def expand(query):
    """As Grafana does with every variable set to All."""
    return re.sub(r"\$\w+", lambda found:
                  "1m" if found[0].startswith("$__") else ".*", query)


class Alerts(unittest.TestCase):
    def test_each_fires_when_it_should_and_only_then(self):
        cases = Path(__file__).with_name("alerts.yml")
        promtool("check", "rules", "--lint-fatal", RULES)
        promtool("test", "rules", cases)
        for name in re.findall(r"alert: (\w+)", RULES.read_text()):
            self.assertIn(f'alertname="{name}"', cases.read_text())


class Scraped(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.host = host = cls.enterClassContext(fake_cuda.daemon())
        host.ok("create", "time-1of4", "--name", "a")
        with direct.Client(host.query("show", "a")["path"]).open() as client:
            client.report("WANT")
        config = host.home / "prometheus.yml"
        config.write_text(json.dumps({
            "global": {"scrape_interval": "200ms"},
            "rule_files": [str(RULES)],
            "scrape_configs": [{"job_name": "vgpu", "static_configs": [
                {"targets": [host.request("hello")["result"]["metrics"]]}]}]}))
        with socket.create_server(("127.0.0.1", 0)) as spare:
            cls.address = "%s:%d" % spare.getsockname()
        server = cls.enterClassContext(subprocess.Popen(
            [TOOLS / "prometheus", f"--config.file={config}",
             f"--storage.tsdb.path={host.home}/tsdb", "--log.level=warn",
             f"--web.listen-address={cls.address}"]))
        cls.addClassCleanup(server.kill)

        def scraping():
            assert server.poll() is None, "Prometheus has ended"
            try:
                return cls.ask("rate(vgpu_device_power_watts[1m])")
            except urllib.error.URLError:
                return False

        ktap.wait_for(scraping, "two scrapes with sensors")

    @classmethod
    def ask(cls, query):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{cls.address}/api/v1/query?query=" +
                         urllib.parse.quote(query), timeout=60) as reply:
            return json.load(reply)["data"]["result"]

    def test_promtool_passes_the_metrics(self):
        with self.host.fetch() as reply:
            promtool("check", "metrics", input=reply.read().decode())

    def test_every_panel_has_data_with_its_legends_labels(self):
        targets = [target
                   for panel in json.loads(DASHBOARD.read_text())["panels"]
                   for target in panel.get("targets", ())]
        self.assertTrue(targets)
        for target in targets:
            series = self.ask(expand(target["expr"]))
            self.assertTrue(series, target["expr"])
            for label in re.findall(r"{{(\w+)}}", target["legendFormat"]):
                self.assertIn(label, series[0]["metric"], target["expr"])

    def test_every_variable_has_values(self):
        variables = json.loads(DASHBOARD.read_text())["templating"]["list"]
        values = {}
        for variable in variables:
            if variable["type"] == "query":
                query, label = re.fullmatch(r"label_values\((.*), (\w+)\)",
                                            variable["query"]).groups()
                values[label] = {series["metric"][label]
                                 for series in self.ask(expand(query))}
        self.assertEqual(values["device"], {"gpu0", "gpu1"})
        self.assertIn("a", values["vgpu"])
        self.assertEqual(len(values["instance"]), 1)

    def test_the_alerts_name_metrics_that_exist(self):
        for name in set(re.findall(r"\bvgpu_\w+", RULES.read_text())):
            self.assertTrue(self.ask(name), name)

    def test_a_destroyed_vgpus_series_go(self):
        self.host.ok("create", "time-1of4", "--name", "b")
        ktap.wait_for(lambda: self.ask('{vgpu="b"}'), "its series")
        self.host.ok("destroy", "b")
        ktap.wait_for(lambda: not self.ask('{vgpu="b"}'), "its series to go")


if __name__ == "__main__":
    ktap.main()
