"""The metrics and the alert rules, as Prometheus's own programs read them."""

import json
import re
import socket
import subprocess
import urllib.parse
import urllib.request
from pathlib import Path

import kiln as client
from daemons import wait_until
from support import ROOT, noise
from tools import run

PROGRAMS = ROOT / "build/prometheus/usr/bin"
RULES = ROOT / "config/alerts.yml"
ODD_NAME = 'a "quoted" \\ <b>\u00e9'


def start_and_run_frames(daemon):
    (daemon.pipelines / f"{ODD_NAME}.kiln").write_text("input f\noutput o = box(f, 1)\n")
    (daemon.pipelines / "two\nlines.kiln").write_text("broken")
    (daemon.folder / "kilnd.conf").write_text("[feed a]\npipeline=soften\ninput=in\noutput=out\n")
    daemon.flags += ["--config", daemon.folder / "kilnd.conf"]
    with client.connect(daemon.start().socket) as link, link.open(ODD_NAME) as stream:
        for _ in range(3):
            stream.process(noise((8, 8)))


def test_promtool_accepts_the_metrics(daemon):
    start_and_run_frames(daemon)
    text = daemon.request("/metrics")[1].decode()
    assert run(PROGRAMS / "promtool", "check", "metrics", input=text) == ""


def test_each_rule_fires_when_it_should_and_only_then():
    assert "SUCCESS" in run(PROGRAMS / "promtool", "check", "rules", "--lint-fatal", RULES)
    cases = Path(__file__).with_name("alert_cases.yml")
    assert "SUCCESS" in run(PROGRAMS / "promtool", "test", "rules", cases)
    assert set(re.findall(r"Kiln[A-Z]\w+", cases.read_text())) == set(
        re.findall(r"alert: (\w+)", RULES.read_text())
    )


def query(address, expression):
    url = f"http://{address}/api/v1/query?query={urllib.parse.quote(expression)}"
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
            return json.load(response)["data"]["result"]
    except OSError:
        return []


def test_prometheus_scrapes_the_daemon(daemon, tmp_path):
    start_and_run_frames(daemon)
    config = (ROOT / "docs/operating.md").read_text().split("```yaml\n")[1].split("```")[0]
    config = config.replace("/usr/share/kiln/alerts.yml", str(RULES))
    assert "127.0.0.1:9180" in config
    config = config.replace("127.0.0.1:9180", daemon.url.removeprefix("http://"))
    (tmp_path / "prometheus.yml").write_text(config + "global: {scrape_interval: 1s}\n")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        address = f"127.0.0.1:{spare.getsockname()[1]}"
    command = [PROGRAMS / "prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    with subprocess.Popen([*command, f"--web.listen-address={address}"], cwd=tmp_path) as server:
        try:
            (series,) = wait_until(lambda: query(address, "kiln_frames_total > 0"), pause=0.2)
        finally:
            server.kill()
    assert (series["metric"]["pipeline"], series["value"][1]) == (ODD_NAME, "3")
