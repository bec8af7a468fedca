"""`gpugate rollout` through a site's own commands, and the rules that every rollout follows."""

import signal
import threading
import unittest

from fleet import GOOD, H100, H200, OLD, SLOW, SLOW_GEMM, Fleet, gpus, nodes_that_are
from site_double import Site
from support import ENVIRONMENT, PATIENCE, REPO, eventually

WRONG = "events {action: MISCOMPUTE benchmark: 'memory/copy'}"


class SiteCommandsTest(unittest.TestCase):
    # Pairs double the time that a test takes, so only those that need them have them.
    pairs = False

    def start(self, recordings: list[str], prepare=lambda machines: None) -> None:
        self.fleet = self.enterContext(Fleet(recordings))
        self.machines = self.fleet.machines
        prepare(self.machines)
        self.fleet.start()
        self.site = self.enterContext(Site(self.fleet))

    def words(self, driver: str, *flags) -> tuple:
        flags += () if self.pairs else ("--no-pairs",)
        return (
            "rollout",
            "--driver",
            driver,
            "--trials=4",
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

    def start_until_install(self, *flags):
        """Returns the rollout's process in its first upgrade command, and what lets that end."""
        reached, go_on = threading.Event(), threading.Event()
        self.addCleanup(go_on.set)
        self.site.before_install = lambda _: (reached.set(), go_on.wait(PATIENCE))
        driving = self.fleet.start_cli(*self.words(GOOD, *flags))
        eventually(lambda: driving.assert_alive() or reached.is_set())
        return driving, go_on.set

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

    def test_a_bad_node_is_set_aside_and_counts_against_the_cap(self):
        self.start([H100] * 7)
        self.pairs = True
        self.machines["gpu-03"].events[GOOD] = SLOW_GEMM
        self.site.drained["gpu-07"] = "a fan is broken"
        rollout = self.roll_out(
            GOOD, "--waves=2,100%", "--max-unavailable=3", "--max-failed-nodes=1"
        )
        self.assertEqual(self.site.installs, [gpus(1, 2), gpus(3, 4, 5), gpus(6, 7)])
        self.assertEqual(nodes_that_are("SET_ASIDE", rollout), gpus(3))
        self.assertRegex(
            self.fleet.cli("rollout", "status").stdout,
            "gpu-04, gpu-05 .* gated with no partner",
        )
        self.assertEqual(set(self.site.drained), gpus(3, 7))
        self.assertIn(
            "set aside: gemm/bf16/8192 regressed", self.site.drained["gpu-03"]
        )
        self.assertEqual(self.site.drained["gpu-07"], "a fan is broken")
        self.assertEqual(self.fleet.held(), gpus(3))

        self.assertIn(
            "does not hold gpu-01",
            self.refusal(
                "rollout", "release", 1, "gpu-01", "--commands", self.site.file
            ),
        )
        self.take_up("release", "gpu-03")
        self.assertEqual(set(self.site.drained), gpus(7))
        self.assertEqual(self.fleet.held(), set())

    def test_one_bad_node_stops_it_and_a_rollback_restores_every_wave(self):
        self.start([H100] * 6)
        self.machines["gpu-04"].events[GOOD] = WRONG
        rollout = self.roll_out(GOOD, "--waves=2,4,100%", status=1)
        self.assertEqual(set(self.site.drained), gpus(3, 4))
        self.assertIn(
            "failed: memory/copy: element 7 is 1, not 2", self.site.drained["gpu-04"]
        )
        self.assertIn("pass --commands FILE", self.refusal("rollout", "rollback", 1))

        rollout = self.take_up("rollback")
        self.assertEqual(self.site.installs[2:], [gpus(3, 4), gpus(1, 2)])
        self.assertEqual(nodes_that_are("RESTORED", rollout), gpus(1, 2, 3, 4))
        self.assertEqual(self.fleet.on(OLD), set(self.machines))
        self.assertEqual((self.site.drained, self.site.most_out), ({}, 2))

    def test_a_rollback_that_does_not_mend_a_node_leaves_it_out(self):
        self.start([H100] * 2)
        self.roll_out(SLOW, status=1)
        self.machines["gpu-02"].events[OLD] = SLOW_GEMM
        self.assertIn(
            "gpu-02: gemm/bf16/8192", self.take_up("rollback", status=1)["reason"]
        )
        self.assertEqual(set(self.site.drained), gpus(1, 2))
        self.take_up("rollback", "--max-failed-nodes=1")
        self.assertEqual(set(self.site.drained), gpus(2))

    def test_most_of_a_model_failing_stops_it_however_many_may_fail(self):
        self.start([H100] * 3)
        for name in gpus(1, 2):
            self.machines[name].events[GOOD] = WRONG
        rollout = self.roll_out(
            GOOD,
            "--waves=100%",
            "--max-unavailable=3",
            "--max-failed-nodes=3",
            status=1,
        )
        self.assertIn("most nodes of the batch with 1 x NVIDIA H100", rollout["reason"])
        self.assertEqual(set(self.site.drained), gpus(1, 2, 3))

    def test_slow_all_reduce_across_nodes_stops_it_until_it_is_waived(self):
        self.pairs = True
        self.start([H100] * 2)
        self.machines["gpu-02"].events[GOOD] = (
            "events {benchmark: 'nccl/all_reduce/256MiB' partner: 'GPU-gpu-01' slowdown: 3}"
        )
        rollout = self.roll_out(GOOD, status=1)
        self.assertIn("nccl/all_reduce/256MiB regressed", rollout["reason"])
        self.assertEqual(rollout["verdict"], rollout["nodes"][0]["pair_verdict"])
        self.assertEqual(set(self.site.drained), gpus(1, 2))

        policy = self.fleet.folder / "policy.yaml"
        policy.write_text(
            "waivers: [{benchmark: nccl, reason: known, expires: 2999-01-01}]"
        )
        self.take_up("resume", "--policy", policy)
        self.assertEqual((self.site.drained, self.site.installs), ({}, [gpus(1, 2)]))

    def test_a_node_that_fails_its_baseline_is_not_upgraded(self):
        self.start([H100] * 2)
        self.machines["gpu-01"].become(WRONG)
        self.assertIn(
            "gpu-01: it had failures before the upgrade",
            self.roll_out(GOOD, status=1)["reason"],
        )
        self.take_up("rollback")
        self.assertEqual((self.site.installs, set(self.site.drained)), ([], gpus(1)))

    def test_a_like_node_stands_in_for_a_busy_one(self):
        self.start([H100] * 4)
        self.site.jobs = gpus(1)
        self.site.before_install = lambda _: self.site.jobs.clear()
        rollout = self.roll_out(GOOD, "--drain-timeout=1s")
        self.assertEqual(self.site.installs, [gpus(2), gpus(3), gpus(1, 4)])
        self.assertEqual([node["wave"] for node in rollout["nodes"]], [2, 1, 1, 2])

    def test_work_that_only_an_agent_sees_defers_its_node(self):
        def occupy(machines):
            machines["gpu-01"].flags = ["--free-command", "echo a notebook; false"]

        self.start([H100] * 2, occupy)
        rollout = self.roll_out(GOOD, "--drain-timeout=1s", status=3)
        self.assertIn("a notebook", rollout["nodes"][0]["reason"])
        self.assertEqual((self.site.installs, self.site.drained), ([gpus(2)], {}))

    def test_a_wave_that_goes_bad_while_it_bakes_stops_the_next(self):
        self.start([H100] * 4)
        resume = self.site.resume

        def resume_and_decay(*nodes):
            resume(*nodes)
            self.machines["gpu-01"].become(SLOW_GEMM)

        self.site.resume = resume_and_decay
        rollout = self.roll_out(GOOD, "--bake=1s", status=1)
        self.assertTrue(rollout["batch"]["bake"])
        self.assertEqual(
            (self.site.installs, set(self.site.drained)), ([gpus(1, 2)], gpus(1, 2))
        )

        self.site.resume = resume
        self.machines["gpu-01"].become("")
        rollout = self.take_up("resume")
        self.assertEqual(
            [node["baked"] for node in rollout["nodes"]], [True, True, False, False]
        )

    def test_a_failed_command_stops_it_and_is_run_again(self):
        self.start([H100] * 2)
        self.site.unreachable = gpus(2)
        stderr = self.fleet.cli(*self.words(GOOD), status=2).stderr
        self.assertIn("the upgrade command exited with status 4: unreachable", stderr)
        self.assertIn("stopped: the upgrade command", self.site.drained["gpu-02"])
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
