"""The daemons, started as a chart, a unit or a Slurm job starts them."""

import unittest

from fleet import H100, Fleet, replay_without_gpus
from support import Daemon, eventually, run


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
