"""`gpugate rollout` through a site's own commands, with real processes.

The rules that every rollout follows are tested on a fake clock, in tests/coordinator/rollouts.
"""

import shutil
import signal
import threading
import unittest
from xml.etree import ElementTree

from fleet import GOOD, H100, H200, OLD, SLOW, Fleet, gpus, nodes_that_are
from site_double import Site
from support import ENVIRONMENT, PATIENCE, REPO, eventually


class SiteCommandsTest(unittest.TestCase):
    def start(self, recordings: list[str], prepare=lambda: None) -> None:
        self.fleet = self.enterContext(Fleet(recordings))
        self.site = self.enterContext(Site(self.fleet))
        prepare()
        self.fleet.start()

    def words(self, driver: str, *flags) -> tuple:
        return (
            "rollout",
            "--driver",
            driver,
            "--trials=4",
            "--no-pairs",
            "--commands",
            self.site.file,
            *flags,
        )

    def roll_out(self, driver: str, *flags, status=0) -> dict:
        return self.fleet.json(*self.words(driver, *flags), status=status)

    def take_up(self, action: str, *flags, status=0) -> dict:
        return self.fleet.json(
            "rollout", action, 1, "--commands", self.site.file, *flags, status=status
        )

    def refusal(self, *words) -> str:
        refused = self.fleet.cli(*words, status=2)
        self.assertEqual((refused.stdout, refused.stderr.count("\n")), ("", 1))
        return refused.stderr

    def hold_install(self):
        """Returns the event of an upgrade command's start, and what lets that command end."""
        reached, go_on = threading.Event(), threading.Event()
        self.addCleanup(go_on.set)
        self.site.before_install = lambda _: (reached.set(), go_on.wait(PATIENCE))
        return reached, go_on.set

    def start_until_install(self):
        """Returns the rollout's process in its first upgrade command, and what lets that end."""
        reached, go_on = self.hold_install()
        driving = self.fleet.start_cli(*self.words(GOOD))
        eventually(lambda: driving.assert_alive() or reached.is_set())
        return driving, go_on

    def test_the_plan_and_its_refusals(self):
        self.start([H100] * 9 + [H200] * 2)

        def waves(*flags) -> list[int]:
            return [
                node["wave"]
                for node in self.roll_out(GOOD, "--dry-run", *flags)["nodes"]
            ]

        self.assertEqual(waves(), [1, 1, 2, 2, 2, 3, 3, 3, 3, 1, 1])
        # No wave has a node without a partner.
        self.assertEqual(waves("--waves=1,3,8,100%"), [1, 1, 2, 2, 3, 3, 3, 3, 3, 1, 1])
        text = self.fleet.cli(*self.words(GOOD, "--dry-run")).stdout
        self.assertIn("at most 2 nodes out at once", text)
        self.assertRegex(text, r"1 +gpu-10, gpu-11 +1 x NVIDIA H200")
        self.assertIn("nothing that this driver would break", text)

        # Hopper came after branch 470. This machine's own toolkit may add findings.
        too_old = ("470.256.02", "--dry-run", "--nodes=gpu-1*")
        plan = self.roll_out(*too_old, status=1)
        self.assertEqual(plan["reason"], "the driver would break 2 nodes")
        self.assertEqual(
            [node["findings"][0]["id"] for node in plan["nodes"]],
            ["driver-predates-gpu"] * 2,
        )
        text = self.fleet.cli(*self.words(*too_old), status=1).stdout
        self.assertRegex(text, r"too old for NVIDIA H200.*\n.*\n  on: gpu-10, gpu-11\n")

        for words, cause in {
            self.words(GOOD, "--waves=2,50%"): "must end with 100%",
            self.words(GOOD, "--waves=50%,10%,100%"): "running total",
            self.words(GOOD, "--waves=two,100%"): '"two" is neither',
            self.words(GOOD, "--max-unavailable=0"): '"0" is neither',
            self.words(GOOD, "--nodes=cpu-*"): "no node matches",
            self.words(GOOD, "--suite=fast"): 'no suite "fast"',
            self.words("580; reboot"): "is not a version",
            self.words(OLD): "already",
            self.words(GOOD, "--detach"): "--detach needs the coordinator to act",
            ("rollout",): "--driver",
            ("rollout", "status"): "there has been no rollout",
            ("rollout", "abort", 7): "there is no rollout 7",
            ("rollout", "--dry-run", "abort", 1): "--dry-run cannot come before abort",
        }.items():
            self.assertIn(cause, self.refusal(*words))

        rest = "upgrade: [env]\nrollback: [env]\nresume: [env]\n"
        for text, cause in {
            "drain: scontrol update\n" + rest: ":1: a command is a list",
            rest
            + "drain: [no-such-program]\n": ':4: there is no "no-such-program" on PATH',
            rest + "drain: [env, '{node}']\n": ":4: {node} is not one of",
            rest + "drain: [env, {nodes}]\n": ":4: each word is a string",
            rest: "there is no drain command",
        }.items():
            self.site.file.write_text(text)
            self.assertIn(cause, self.refusal(*self.words(GOOD)))
        self.assertEqual(self.site.most_out, 0)

    def test_a_failed_command_stops_it_and_is_run_again(self):
        self.start([H100] * 2)
        self.site.unreachable = gpus(2)
        stderr = self.fleet.cli(*self.words(GOOD), status=2).stderr
        self.assertIn("the upgrade command exited with status 4: unreachable", stderr)
        self.assertIn("stopped: the upgrade command", self.site.drained["gpu-02"])
        self.assertIn("pass --commands FILE", self.refusal("rollout", "rollback", 1))
        self.site.unreachable = set()
        self.take_up("resume")
        self.assertEqual((self.fleet.on(GOOD), self.site.drained), (gpus(1, 2), {}))

    def test_two_cannot_hold_one_node_and_an_abort_ends_the_driving_process(self):
        self.start([H100] * 4)
        driving, go_on = self.start_until_install()
        self.assertIn(
            "rollout 1 holds gpu-04", self.refusal(*self.words(GOOD, "--nodes=gpu-04"))
        )
        self.fleet.cli("rollout", "abort", 1)
        go_on()
        self.assertEqual(driving.wait(), 2)
        self.assertIn("rollout 1 was aborted", driving.output())
        self.assertEqual(set(self.site.drained), gpus(1, 2))
        self.assertEqual(self.fleet.held(), gpus(1, 2))
        self.assertIn(
            "has ended",
            self.refusal("rollout", "resume", 1, "--commands", self.site.file),
        )

    def test_an_interruption_lets_the_upgrade_command_finish(self):
        self.start([H100] * 2)
        driving, go_on = self.start_until_install()
        driving.process.send_signal(signal.SIGTERM)
        go_on()
        self.assertEqual(driving.wait(), 2)
        self.assertIn("interrupted; gpugate rollout resume 1", driving.output())
        self.assertEqual(
            self.fleet.json("rollout", "status")["batch"]["step"],
            "ROLLOUT_STEP_AWAIT_DRIVER",
        )
        self.take_up("resume")
        self.assertEqual((self.site.installs, self.site.drained), ([gpus(1, 2)], {}))

    def test_it_rides_out_a_restart_of_the_coordinator(self):
        self.start([H100] * 2)
        driving, go_on = self.start_until_install()
        self.fleet.coordinator.kill()
        go_on()
        eventually(
            lambda: driving.assert_alive() or "will try again" in driving.output()
        )
        self.fleet.start_coordinator()
        self.assertEqual(driving.wait(), 0, driving.output())
        self.assertEqual((self.fleet.on(GOOD), self.site.drained), (gpus(1, 2), {}))

    def test_a_rollback_waits_for_the_upgrade_command_of_a_killed_process(self):
        self.start([H100] * 2)
        driving, go_on = self.start_until_install()
        driving.kill()
        back = self.fleet.start_cli(
            "rollout", "rollback", 1, "--commands", self.site.file
        )
        eventually(lambda: back.assert_alive() or "the end of what" in back.output())
        self.assertEqual((self.site.installs, set(self.site.drained)), ([], gpus(1, 2)))
        go_on()
        self.assertEqual(back.wait(), 0, back.output())
        for machine in self.fleet.machines.values():
            self.assertEqual(machine.drivers, [OLD, GOOD, OLD])
        self.assertEqual(self.site.drained, {})

    def test_the_coordinator_acts_by_itself_even_if_it_is_killed_in_an_upgrade(self):
        self.start([H100] * 4, lambda: self.site.give_to_coordinator())
        reached, go_on = self.hold_install()
        words = ("rollout", "--trials=4", "--driver")
        started = self.fleet.json(*words, GOOD, "--detach")
        self.assertEqual(started["state"], "ROLLOUT_STATE_RUNNING")
        eventually(reached.is_set)
        self.fleet.coordinator.kill()
        self.fleet.start_coordinator()
        go_on()
        eventually(lambda: not self.fleet.json("rollout", "status").get("lease"))
        self.assertEqual(self.site.installs, [gpus(1, 2), gpus(3, 4)])
        self.assertEqual(
            (self.fleet.on(GOOD), self.site.drained), (gpus(1, 2, 3, 4), {})
        )
        for form in ("markdown", "html"):
            self.assertIn(
                "4 upgraded",
                self.fleet.cli("rollout", "status", "--format", form).stdout,
            )
        self.assertIn("of 4 nodes", self.fleet.cli("rollout", "accept", 1).stdout)

        failed = self.fleet.cli(
            *words, SLOW, "--no-pairs", "--rollback-on-fail", "--format=junit", status=1
        )
        self.assertIsNotNone(ElementTree.fromstring(failed.stdout).find(".//failure"))
        self.assertEqual(
            (self.fleet.on(GOOD), self.site.drained), (gpus(1, 2, 3, 4), {})
        )

    def test_a_rollout_of_the_first_release_resumes(self):
        def restore():
            """Its CLI was killed in the upgrade command of its second wave."""
            (state := self.fleet.folder / "coordinator").mkdir()
            shutil.copy(REPO / "tests/released/0.1.0-rollout/gpugate.db", state)

        self.start([H100] * 4, restore)
        self.site.drained = dict.fromkeys(gpus(3, 4), "gpugate rollout 1")
        for name in gpus(1, 2, 3):
            self.fleet.machines[name].boot(GOOD)
        eventually(lambda: self.fleet.cli("nodes").stdout.count(GOOD) == 3)
        self.assertIn("holds no lease", self.fleet.cli("rollout", "status").stdout)
        rollout = self.take_up("resume")
        self.assertEqual(nodes_that_are("UPGRADED", rollout), gpus(1, 2, 3, 4))
        self.assertTrue(all(node["pair_verdict"] for node in rollout["nodes"]))
        self.assertEqual((self.site.installs, self.site.drained), ([gpus(4)], {}))

    def test_the_examples_are_valid(self):
        self.start([H100])
        for program in ("scontrol", "ansible-playbook"):
            (self.fleet.folder / program).symlink_to("/bin/false")
        self.fleet.env["PATH"] = f"{self.fleet.folder}:{ENVIRONMENT['PATH']}"
        for example in ("slurm", "ansible"):
            self.site.file = REPO / "packaging/rollout" / example / "commands.yaml"
            self.assertEqual(
                nodes_that_are("PENDING", self.roll_out(GOOD, "--dry-run")), gpus(1)
            )


if __name__ == "__main__":
    unittest.main()
