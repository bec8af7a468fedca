"""A real coordinator, Prometheus and Alertmanager on loopback, and real agents on replayed machines."""

import json
import os
import re
import socket
import subprocess
import tempfile
import time
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

import yaml
from receiver import Receiver

REPOSITORY = Path(__file__).resolve().parents[2]
DASHBOARDS = REPOSITORY / "dashboards"
BUILD = Path(os.environ["GPUGATE_BUILD"])
TOOLS = Path(os.environ["GPUGATE_TEST_TOOLS"])
HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def run(*words, text=None, statuses=(0,)):
    """Runs a program to its end, and returns what it printed."""
    done = subprocess.run(
        words, input=text, capture_output=True, text=True, timeout=180, check=False
    )
    assert done.returncode in statuses, f"{words}: {done.stdout}{done.stderr}"
    return done.stdout


def alert_rules():
    return yaml.safe_load((DASHBOARDS / "alerts.yaml").read_text())["groups"][0][
        "rules"
    ]


def dashboards():
    return [json.loads(file.read_text()) for file in sorted(DASHBOARDS.glob("*.json"))]


def free_address():
    """For a server that does not say which port it took."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{free.getsockname()[1]}"


class Stage:
    def __init__(self, add_cleanup, schedules):
        self.add_cleanup = add_cleanup
        folder = tempfile.TemporaryDirectory()
        add_cleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.webhook, self.on_call = Receiver(), Receiver()
        add_cleanup(self.webhook.close)
        add_cleanup(self.on_call.close)
        config = self.write(
            "config", {"notify": [{"name": "chat", "url": self.webhook.url}]}
        )
        self.coordinator = self.start(
            "coordinator",
            BUILD / "bin/gpugate-coordinator",
            "--listen=127.0.0.1:0",
            "--metrics-listen=127.0.0.1:0",
            "--http-listen=127.0.0.1:0",
            f"--state-dir={self.folder}/coordinator",
            f"--schedules={schedules}",
            f"--config={config}",
        )
        self.address, self.metrics_address = self.logged(
            "coordinator", r"listening on (\S+); metrics on http://(\S+)/metrics"
        )
        self.start_prometheus(self.start_alertmanager())

    def write(self, name, contents):
        file = self.folder / f"{name}.yaml"
        file.write_text(yaml.safe_dump(contents))
        return file

    def start(self, name, *words, environment=None):
        with open(self.folder / f"{name}.log", "w") as log:
            # scripts/test leaves Alertmanager's templates in that folder.
            process = subprocess.Popen(
                words, stdout=log, stderr=log, env=environment or {}, cwd=TOOLS
            )
        self.add_cleanup(process.wait)
        self.add_cleanup(process.kill)
        return process

    def wait_for(self, what, condition):
        deadline = time.monotonic() + 120
        while not (result := condition()):
            if time.monotonic() > deadline:
                logs = [log.read_text() for log in self.folder.glob("*.log")]
                raise AssertionError("\n".join([*logs, f"gave up waiting for {what}"]))
            time.sleep(0.1)
        return result

    def logged(self, name, pattern):
        log = self.folder / f"{name}.log"
        return self.wait_for(
            pattern, lambda: re.search(pattern, log.read_text())
        ).groups()

    def start_alertmanager(self):
        config = {
            "route": {
                "receiver": "on-call",
                "group_by": ["..."],
                "group_wait": "0s",
                "group_interval": "1s",
            },
            "receivers": [
                {"name": "on-call", "webhook_configs": [{"url": self.on_call.url}]}
            ],
        }
        address = free_address()
        self.start(
            "alertmanager",
            TOOLS / "prometheus-alertmanager",
            f"--config.file={self.write('alertmanager', config)}",
            f"--storage.path={self.folder}/alertmanager",
            f"--web.listen-address={address}",
            "--cluster.listen-address=",
        )
        self.logged("alertmanager", "Listening")
        return address

    def notifications(self, status):
        """The alerts that Alertmanager has passed on, by name and node."""
        return {
            (alert["labels"]["alertname"], alert["labels"].get("node")): alert
            for delivery in self.on_call.deliveries
            for alert in delivery.json["alerts"]
            if alert["status"] == status
        }

    def start_prometheus(self, alertmanager):
        """With the configuration that Compose gives it, but for the targets and the pace."""
        config = yaml.safe_load((DASHBOARDS / "compose/prometheus.yaml").read_text())
        config["global"] = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
        # alert_cases.yaml tests the minutes that rules wait.
        rules = [rule | {"for": "0s"} for rule in alert_rules()]
        config["rule_files"] = [
            str(self.write("alerts", {"groups": [{"name": "gpugate", "rules": rules}]}))
        ]
        config["alerting"] = {
            "alertmanagers": [{"static_configs": [{"targets": [alertmanager]}]}]
        }
        config["scrape_configs"][0]["static_configs"] = [
            {"targets": [self.metrics_address]}
        ]
        self.prometheus = free_address()
        self.start(
            "prometheus",
            TOOLS / "prometheus",
            f"--config.file={self.write('prometheus', config)}",
            "--rules.alert.resend-delay=1s",
            f"--storage.tsdb.path={self.folder}/prometheus",
            f"--web.listen-address={self.prometheus}",
        )
        self.logged("prometheus", "Server is ready")

    def become(self, node, script):
        """Makes `node` the machine of a replay script, as an upgrade would."""
        machine = self.folder / node
        machine.mkdir(exist_ok=True)
        (machine / "next").write_text(f"recording: 'h100-b/unchanged' {script}")
        (machine / "next").replace(machine / "script")

    def start_agent(self, node, script):
        self.become(node, script)
        return self.start(
            node,
            BUILD / "bin/gpugate-agent",
            f"--coordinator={self.address}",
            f"--node={node}",
            f"--state-dir={self.folder}/{node}/state",
            "--inventory-interval=1s",
            environment={
                "GPUGATE_RUNNER": BUILD / "test-bin/replay-runner",
                "GPUGATE_REPLAY": self.folder / node / "script",
            },
        )

    def cli(self, *words, statuses=(0,)):
        program = BUILD / "bin/gpugate"
        return run(program, *words, f"--coordinator={self.address}", statuses=statuses)

    def metrics(self):
        with HTTP.open(f"http://{self.metrics_address}/metrics") as response:
            return response.read().decode()

    def api(self, path, parameters):
        query = urllib.parse.urlencode(parameters)
        try:
            with HTTP.open(
                f"http://{self.prometheus}/api/v1/{path}?{query}"
            ) as response:
                return json.load(response)["data"]
        except urllib.error.HTTPError as error:
            raise AssertionError(f"{parameters}: {error.read()}") from error

    def query(self, expression):
        return self.api("query", {"query": expression})["result"]

    def wait_until(self, expression):
        return self.wait_for(expression, lambda: self.query(expression))
