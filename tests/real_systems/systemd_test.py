"""The units and the Slurm recipes, under real systemd and Slurm."""

import json
import unittest

from fleet import GOOD, INSTALLED_H100, OLD
from machine import NODE, SHARE, Machine
from support import eventually

RECIPES = f"{SHARE}/rollout/slurm"
SCRIPT = "/var/lib/gpugate-agent/script"
REPLAY = f"GPUGATE_RUNNER=/opt/gpugate/bin/replay-runner\nGPUGATE_REPLAY={SCRIPT}\n"
OURS = "gpugate rollout 1: moving to driver 580"


class SystemdTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.machine = cls.enterClassContext(Machine())

    def setUp(self):
        self.shell = self.machine.shell
        self.shell(
            """
            systemctl stop gpugate-agent gpugate-coordinator
            rm -rf /var/lib/gpugate-* /etc/gpugate/*.env
            systemctl start slurmctld
            scancel --user=root
            """
        )
        self.shell(f"scontrol cancel_reboot {NODE}", status=None)
        self.shell(f"scontrol update NodeName={NODE} State=RESUME", status=None)
        self.shell("systemctl reset-failed; systemctl restart slurmd")
        eventually(lambda: self.state() == ("idle", "none"))
        self.configure_agent("")

    def run(self, result):
        failures = len(result.failures)
        super().run(result)
        if len(result.failures) > failures:
            print(self.machine.shell("journalctl --lines=40").stdout, flush=True)

    def configure_agent(self, more: str) -> None:
        self.machine.write(
            "/etc/gpugate/agent.env", f"GPUGATE_COORDINATOR={NODE}:7420\n{more}"
        )

    def json(self, command: str) -> dict:
        return json.loads(self.shell(f"gpugate {command} --format=json").stdout)

    def succeeds(self, script: str) -> bool:
        return self.shell(script, status=None).returncode == 0

    def start_coordinator(self) -> None:
        self.shell("systemctl start gpugate-coordinator")
        eventually(lambda: self.succeeds("gpugate runs"))

    def start_agent(self) -> None:
        self.shell("systemctl start gpugate-agent")
        eventually(lambda: any(node["online"] for node in self.json("nodes")["nodes"]))

    def state(self) -> tuple[str, ...]:
        return tuple(
            self.shell("sinfo --noheader --format='%T|%E'").stdout.strip().split("|")
        )

    def start_job(self) -> str:
        job = self.shell("sbatch --parsable --wrap 'sleep 3600'").stdout.strip()
        eventually(
            lambda: "RUNNING" in self.shell(f"squeue --job {job} --format=%T").stdout
        )
        return job

    def drain_by_hand(self) -> None:
        self.shell(f"scontrol update NodeName={NODE} State=DRAIN Reason='bad DIMM'")

    def test_the_units_measure_within_their_sandboxes_and_come_back_after_a_crash(self):
        self.machine.write(
            "/usr/local/bin/nvidia-smi", "#!/bin/sh\nid -u >/root/nvidia-smi-ran-as\n"
        )
        self.addCleanup(self.machine.path("/usr/local/bin/nvidia-smi").unlink)
        self.start_coordinator()
        self.start_agent()
        self.assertEqual(
            self.machine.path("/root/nvidia-smi-ran-as").read_text(), "0\n"
        )
        self.shell("systemctl kill --signal=KILL gpugate-coordinator gpugate-agent")
        eventually(
            lambda: self.succeeds(
                "gpugate nodes --format=json | grep '\"online\": true'"
            )
        )
        self.shell("gpugate run host/gemm --trials=1 --wait")
        self.assertIn("host/gemm/fp64", self.shell("gpugate results 1").stdout)

    def test_a_sites_flags_override_the_units(self):
        self.machine.write(
            "/etc/gpugate/coordinator.env", "GPUGATE_FLAGS=--listen 127.0.0.2:7500\n"
        )
        self.shell("systemctl start gpugate-coordinator")
        eventually(lambda: self.succeeds(f"gpugate runs --coordinator={NODE}:7500"))
        self.assertFalse(self.succeeds("gpugate runs"))

    def test_a_rollouts_own_drain_is_resumed_and_each_command_can_be_repeated(self):
        for reason in (OURS, 'gpugate rollout 1: stopped: a="b" $(c)'):
            self.shell(f"{RECIPES}/drain '{reason}' {NODE}")
            self.assertEqual(self.state(), ("drained", reason))
        self.shell(f"{RECIPES}/resume {NODE}; {RECIPES}/resume {NODE}")
        eventually(lambda: self.state() == ("idle", "none"))
        self.shell(f"{RECIPES}/resume no-such-node", status=2)

    def test_an_administrators_drain_outlasts_a_rollouts_commands(self):
        self.shell(f"{RECIPES}/drain '{OURS}' {NODE}")
        self.drain_by_hand()
        self.shell(f"{RECIPES}/drain '{OURS}' {NODE}; {RECIPES}/resume {NODE}")
        self.assertEqual(self.state(), ("drained", "bad DIMM"))

    def test_a_drain_is_seen_behind_a_reboot(self):
        self.shell(f"{RECIPES}/drain '{OURS}' {NODE}; scontrol reboot {NODE}")
        eventually(lambda: "REBOOT" in self.shell(f"scontrol show node {NODE}").stdout)
        self.assertTrue(self.succeeds(f"{RECIPES}/node-is ours {NODE}"))

    def test_a_node_is_free_only_when_slurm_says_so(self):
        free = f"{SHARE}/slurm/free"
        self.shell(free)
        job = self.start_job()
        self.configure_agent(f"GPUGATE_FLAGS=--free-command {free}\n")
        self.start_coordinator()
        self.start_agent()
        self.shell("gpugate run host/gemm --trials=1")
        eventually(
            lambda: f"Slurm jobs: {job}" in self.json("nodes")["nodes"][0]["busy"]
        )
        self.shell(f"scancel {job}")
        eventually(lambda: self.json("runs")["runs"][0]["state"] == "RUN_STATE_DONE")
        self.shell("systemctl stop slurmctld")
        self.assertIn("squeue failed", self.shell(free, status=1).stdout)

    def end_a_job_with_the_epilog(self) -> str:
        """Returns what the agent logged."""
        self.machine.write(
            "/etc/slurm/epilog", f"#!/bin/sh\nexec {SHARE}/slurm/epilog\n"
        )
        self.addCleanup(self.machine.write, "/etc/slurm/epilog", "#!/bin/sh\n")
        cursor = self.shell("journalctl -n0 --show-cursor").stdout.split()[-1]
        self.shell("srun true")
        eventually(lambda: not self.shell("squeue --noheader").stdout)
        self.assertEqual(self.state(), ("idle", "none"))
        return self.shell(
            f"journalctl --sync; journalctl -u gpugate-epilog --after-cursor='{cursor}'"
        ).stdout

    def test_the_epilog_does_the_work_that_is_due(self):
        self.configure_agent("GPUGATE_FLAGS=--label rack=a\n")
        self.start_coordinator()
        self.shell("gpugate schedule add daily --every 1d --trials=3 host/gemm")
        self.end_a_job_with_the_epilog()
        self.assertEqual(
            [run["state"] for run in self.json("runs")["runs"]], ["RUN_STATE_DONE"]
        )
        self.assertEqual(self.json("nodes")["nodes"][0]["labels"], {"rack": "a"})

    def test_the_epilog_drains_no_node_while_the_coordinator_is_down(self):
        self.assertIn(
            "no contact with the coordinator", self.end_a_job_with_the_epilog()
        )

    def test_a_job_does_the_work_that_is_due_but_not_beside_the_service(self):
        self.start_coordinator()
        self.shell("gpugate schedule add daily --every 1d --trials=3 host/gemm")
        job = (
            "GPUGATE_TOKEN_FILE=/etc/gpugate/agent.token sbatch --wait --exclusive --output=job.log"
            " --wrap 'gpugate-agent --once --state-dir /var/tmp/gpugate'"
        )
        self.shell(job)
        self.assertEqual(
            [run["state"] for run in self.json("runs")["runs"]], ["RUN_STATE_DONE"]
        )
        self.start_agent()
        self.shell(job, status=2)
        self.assertIn(
            f"another agent is live as {NODE}",
            self.machine.path("/root/job.log").read_text(),
        )

    def test_a_rollout_waits_for_a_job_and_keeps_a_drain_that_came_meanwhile(self):
        # In place of the playbook. It also plays the administrator who finds a bad DIMM.
        self.machine.write(
            "/usr/local/bin/ansible-playbook",
            f"#!/bin/sh\nsed -i s/{OLD}/{GOOD}/ {SCRIPT}\nsystemctl restart gpugate-agent\n"
            f"scontrol update NodeName={NODE} State=DRAIN Reason='bad DIMM'\n",
        )
        self.machine.write(SCRIPT, f"{INSTALLED_H100} gpus: 'GPU-0' driver: '{OLD}'")
        self.configure_agent(REPLAY)
        self.shell("chown -R gpugate: /var/lib/gpugate-agent")
        self.start_coordinator()
        self.start_agent()
        job = self.start_job()
        self.shell(
            f"gpugate rollout --driver {GOOD} --trials=4 --commands {RECIPES}/commands.yaml >rollout.log 2>&1 &"
        )
        log = self.machine.path("/root/rollout.log")
        eventually(lambda: log.exists() and f"Slurm jobs: {job}" in log.read_text())
        self.assertEqual(
            self.state(), ("draining", f"gpugate rollout 1: moving to driver {GOOD}")
        )
        self.shell(f"scancel {job}")
        eventually(
            lambda: self.json("rollout status")["state"] != "ROLLOUT_STATE_RUNNING"
        )
        self.assertEqual(
            self.json("rollout status")["state"], "ROLLOUT_STATE_DONE", log.read_text()
        )
        self.assertEqual(self.state(), ("drained", "bad DIMM"))


if __name__ == "__main__":
    unittest.main()
