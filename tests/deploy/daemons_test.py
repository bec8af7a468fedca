"""The daemons, started as a chart, a unit or a Slurm job starts them."""

import re
import shutil
import time
import unittest
from contextlib import closing
from http.client import HTTPConnection

from fleet import H100, Fleet, replay_without_gpus
from support import Daemon, eventually, private_address, run


class DaemonsTest(unittest.TestCase):
    def setUp(self):
        self.fleet = self.enterContext(Fleet([H100]))
        self.fleet.start()
        self.agent = ("gpugate-agent", "--state-dir", self.fleet.folder / "other")

    def test_a_later_flag_overrides_an_earlier_one_but_labels_add_up(self):
        flags = "--node=first", "--label=a=1", "--node=second", "--label=b=2"
        self.enterContext(
            Daemon(
                self.fleet.folder / "other.log", *self.agent, *flags, env=self.fleet.env
            )
        )
        self.assertEqual(
            eventually(lambda: self.fleet.nodes().get("second"))["labels"],
            {"a": "1", "b": "2"},
        )

        flags = (
            "--listen=0.0.0.0:7420",
            f"--listen={self.fleet.address}:17500",
            f"--metrics-listen={self.fleet.address}:0",
        )
        second = self.enterContext(
            Daemon(
                self.fleet.folder / "second.log",
                "gpugate-coordinator",
                "--state-dir",
                self.fleet.folder / "second",
                *flags,
            )
        )
        eventually(
            lambda: (
                second.assert_alive()
                or f"listening on {self.fleet.address}:17500" in second.output()
            )
        )

    def test_an_agent_that_runs_once_says_that_another_has_its_node(self):
        refused = run(
            *self.agent, "--once", "--node=gpu-01", status=2, env=self.fleet.env
        )
        self.assertIn("gpugate-agent: another agent is live as gpu-01", refused.stderr)
        self.assertNotIn("no contact", refused.stderr)

    def test_an_agent_with_a_cloned_state_folder_is_refused(self):
        shutil.copytree(self.fleet.machines["gpu-01"].folder / "state", self.agent[-1])
        refused = run(
            *self.agent, "--once", "--node=gpu-01", status=2, env=self.fleet.env
        )
        self.assertIn("another agent is live as gpu-01", refused.stderr)

    def test_a_certificate_near_its_end_gets_a_warning_and_a_metric(self):
        etc, address = self.fleet.folder / "etc", private_address()
        names = etc, "--host", address
        run("gpugate", "credentials", "init", *names, "--lifetime=10d")
        coordinator = self.enterContext(
            Daemon(
                self.fleet.folder / "secured.log",
                *("gpugate-coordinator", "--state-dir", self.fleet.folder / "secured"),
                *(f"--listen={address}:0", f"--metrics-listen={address}:17421"),
                *("--tls-cert", etc / "server.crt", "--tls-key", etc / "server.key"),
            )
        )
        eventually(lambda: "gpugate credentials renew" in coordinator.output())
        self.assertRegex(coordinator.output(), r"server\.crt expires on \d{4}-")

        def days_left() -> int:
            with closing(HTTPConnection(address, 17421)) as server:
                server.request("GET", "/metrics")
                page = server.getresponse().read().decode()
            metric = r"\ngpugate_certificate_expiry_timestamp_seconds (\S+)"
            return round((float(re.search(metric, page)[1]) - time.time()) / 86400)

        self.assertEqual(days_left(), 10)
        run("gpugate", "credentials", "renew", *names, "--lifetime=400d")
        eventually(lambda: days_left() == 400)

    def test_an_agent_that_requires_a_gpu_does_not_register_without_one(self):
        refused = run(
            *self.agent,
            "--require-gpu",
            status=2,
            env=self.fleet.env | replay_without_gpus(self.fleet.folder),
        )
        self.assertIn("no GPU can be seen: no device was injected", refused.stderr)
        self.assertEqual(set(self.fleet.nodes()), {"gpu-01"})


if __name__ == "__main__":
    unittest.main()
