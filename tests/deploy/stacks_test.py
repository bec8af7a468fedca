"""Two stacks side by side, a driver in a folder, and bisect, on the replay runner."""

import json
import shlex
import tarfile
import unittest

from fleet import OLD, Fleet, replay
from support import REPO, run, scratch

MODULE = "580.178.04"
STEADY = "recording: 'h100-b/unchanged'"
LIBRARIES = (
    "libraries: ['libcuda.so.1', 'libcudnn.so.9', 'libnccl.so.2', 'libcublas.so.13']"
)


def make_stack(folder, **versions):
    folder.mkdir()
    for name, version in versions.items():
        (folder / f"lib{name}.so.{version}").write_text(version)
        major = "1" if name == "cuda" else version.split(".")[0]
        (folder / f"lib{name}.so.{major}").symlink_to(f"lib{name}.so.{version}")
    return folder


def slower(benchmark: str, *needs: str, by=0.5) -> str:
    return f"events {{benchmark: '{benchmark}' slowdown: {by} needs: {list(needs)}}}"


def regressed(verdict: dict) -> set[str]:
    return {
        one["benchmark"]["name"]
        for one in verdict["comparisons"]
        if one["assessment"] == "ASSESSMENT_REGRESSED"
    }


class RecordedDriversTest(unittest.TestCase):
    def compare(self, case: str, status: int) -> dict:
        folder = self.enterContext(scratch())
        with tarfile.open(REPO / "tests/data/drivers.tar.xz") as recordings:
            recordings.extractall(folder, filter="data")
        sides = folder / case / "before", folder / case / "after"
        return json.loads(
            run("gpugate", "compare", *sides, "--format=json", status=status).stdout
        )

    def test_the_upgrade_fails_on_the_pointer_query_and_names_libcuda(self):
        verdict = self.compare("upgrade", status=1)
        self.assertEqual(regressed(verdict), {"driver/pointer/host"})
        self.assertEqual(
            [change["name"] for change in verdict["stack_changes"]], ["libcuda"]
        )

    def test_the_downgrade_fails_on_launches(self):
        self.assertEqual(
            regressed(self.compare("downgrade", status=1)), {"launch/async"}
        )

    def test_a_driver_passes_against_itself(self):
        self.assertEqual(self.compare("same", status=0)["benchmarks"], 22)

    def test_a_faster_host_does_not_hide_the_upgrades_cost(self):
        verdict = self.compare("unpaired", status=1)
        self.assertEqual(regressed(verdict), {"driver/pointer/host"})
        worst = verdict["comparisons"][0]
        self.assertAlmostEqual(worst["raw_slowdown"], 0.30, places=2)
        self.assertAlmostEqual(worst["slowdown"], 0.93, places=2)


class OnOneMachine(unittest.TestCase):
    def setUp(self):
        self.folder = self.enterContext(scratch())
        self.system = make_stack(self.folder / "system", cuda=MODULE)
        self.become("")

    def become(self, events: str, driver=MODULE):
        self.env = replay(self.folder, "a", driver, STEADY, f"{LIBRARIES} {events}")
        self.env |= {
            "LD_LIBRARY_PATH": str(self.system),
            "XDG_STATE_HOME": str(self.folder / "state"),
        }

    def cli(self, *words, status: int):
        return run("gpugate", *words, status=status, env=self.env)

    def json(self, *words, status: int) -> dict:
        return json.loads(self.cli(*words, "--format=json", status=status).stdout)


class PairedTest(OnOneMachine):
    def setUp(self):
        super().setUp()
        self.next = make_stack(self.folder / "next", cuda="595.45.04")

    def test_a_preview_fails_a_small_rise_and_names_libcuda(self):
        self.become(slower("launch/async", "*/libcuda.so.595*", by=0.12))
        verdict = self.json("check", "--against", self.next, status=1)["verdict"]
        self.assertEqual(regressed(verdict), {"launch/async"})
        (change,) = verdict["stack_changes"]
        self.assertEqual(
            (change["name"], change["baseline"], change["candidate"]),
            ("libcuda", MODULE, "595.45.04"),
        )
        self.assertIn(
            "kernel_module_untested", [caveat["kind"] for caveat in verdict["caveats"]]
        )

    def test_a_pass_takes_five_pairs_and_a_clear_failure_three(self):
        passed = self.json("check", "launch", "gemm", "--against", self.next, status=0)
        self.assertEqual(len(passed["trials"]), 10)
        self.assertEqual(len({trial["pair"] for trial in passed["trials"]}), 5)
        self.become(slower("launch/async", "*/libcuda.so.595*", by=2))
        self.assertEqual(
            len(self.json("check", "--against", self.next, status=1)["trials"]), 6
        )

    def test_stacks_that_do_not_fit_together_take_turns_by_process(self):
        crowded = "events {action: RUN_OUT_OF_MEMORY benchmark: 'gemm'}"
        self.become(crowded)
        passed = self.cli("check", "gemm", "--against", self.next, status=0)
        self.assertIn("did not fit on the GPU together", passed.stdout)
        self.assertIn(" 3% ", passed.stdout)
        # The first attempt is given up, but not what it saw.
        self.become(
            crowded + "events {action: MISCOMPUTE benchmark: 'fma' attempts: [1, 2]}"
        )
        self.assertIn(
            "wrong result",
            self.cli("check", "fma", "gemm", "--against", self.next, status=1).stdout,
        )

    def test_a_crash_in_one_stacks_collective_is_that_stacks_failure(self):
        self.become(
            "gpus: 'GPU-b' events {action: CRASH benchmark: 'nccl' gpu: 'GPU-b' needs: '*/libcuda.so.595*'}"
        )
        self.env["NCCL_DEBUG"] = "WARN"
        report = self.json(
            "check",
            "nccl/all_reduce/1MiB",
            "--against",
            self.next,
            "--benchmark-timeout=20s",
            status=1,
        )
        statuses = {
            (trial["stack"]["name"], trial["measurements"][0]["status"])
            for trial in report["trials"]
        }
        self.assertEqual(
            statuses, {("default", "STATUS_OK"), ("folder-next", "STATUS_CRASHED")}
        )

    def test_the_inventory_lists_each_newer_driver_as_a_stack(self):
        root = self.folder / "root"
        (root / "proc/driver/nvidia").mkdir(parents=True)
        (root / "proc/driver/nvidia/version").write_text(
            f"NVRM version: NVIDIA UNIX x86_64 Kernel Module  {MODULE}  Mon\n"
        )
        for folder, version in (
            ("usr/local/cuda-12.9/compat", "575.57.08"),
            ("usr/local/cuda-13.1/compat", "590.48.01"),
            ("opt/NVIDIA-Linux-x86_64-595.45.04", "595.45.04"),
        ):
            (root / folder).mkdir(parents=True)
            (root / folder / f"libcuda.so.{version}").write_text(version)
        stacks = self.json("inventory", "--root", root, status=0)["stacks"]
        self.assertEqual(
            {stack["name"] for stack in stacks if stack["kind"] == "driver"},
            {"driver-590.48.01", "driver-595.45.04"},
        )

    def test_a_gpu_that_refuses_the_driver_and_an_unknown_stack_are_explained(self):
        self.become("compat_status: 804")
        self.assertIn(
            "this GPU refuses that (CUDA error 804)",
            self.cli("check", "--against", self.next, status=2).stderr,
        )
        self.assertIn(
            "the stacks are: default",
            self.cli("check", "--against", "nxet", status=2).stderr,
        )
        self.assertIn(
            "the stacks are: default",
            self.cli("bisect", "--good", "default", "--bad", "nxet", status=2).stderr,
        )

    def test_a_driver_that_no_longer_shows_the_nvlinks_does_not_pass(self):
        self.become("nvlinks: 18")
        self.cli("check", "gemm", status=0)
        self.become("")
        (gap,) = self.json("check", "gemm", status=3)["verdict"]["missing_evidence"]
        self.assertEqual(gap["kind"], "unseen_links")

    def test_a_driver_whose_libcuda_stayed_behind_does_not_pass(self):
        self.become("", driver="535.216.01")
        self.cli("check", status=0)
        self.become("", driver=OLD)
        self.assertIn(
            f"but the libcuda that ran is {MODULE}", self.cli("check", status=3).stdout
        )


class BisectTest(OnOneMachine):
    def setUp(self):
        super().setUp()
        good = make_stack(
            self.folder / "good", cudnn="9.14.0", nccl="2.28.3", cublas="13.1.0"
        )
        bad = make_stack(
            self.folder / "bad",
            cuda="595.45.04",
            cudnn="9.19.0",
            nccl="2.28.9",
            cublas="13.2.0",
        )
        self.config = self.folder / "stacks.yaml"
        settings = {"NCCL_ALGO": "Ring", "CUDA_MODULE_LOADING": "EAGER"}
        self.config.write_text(
            json.dumps(
                {
                    "stacks": [
                        {"name": "old", "root": str(good)},
                        {"name": "new", "root": str(bad), "settings": settings},
                    ]
                }
            )
        )

    def bisect(self, status=1) -> dict:
        return self.json(
            "bisect",
            "--good=old",
            "--bad=new",
            "--config",
            self.config,
            "gemm",
            "fma",
            status=status,
        )

    def culprits(self) -> list[str]:
        return [culprit["component"] for culprit in self.bisect()["culprits"]]

    def test_names_a_library_and_a_command_that_shows_it(self):
        self.become(slower("gemm/bf16", "*/libcudnn.so.9.19.0"))
        report = self.bisect()
        (culprit,) = report["culprits"]
        self.assertEqual(
            (culprit["component"], culprit["good"], culprit["bad"]),
            ("cudnn", "9.14.0", "9.19.0"),
        )
        self.assertIn("confirmed both ways", report["message"])
        shown = self.json(*shlex.split(culprit["command"])[1:], status=1)["verdict"]
        self.assertEqual(regressed(shown), {"gemm/bf16/8192"})
        self.assertEqual(
            [change["name"] for change in shown["stack_changes"]], ["cudnn"]
        )

    def test_names_a_setting_that_gives_a_wrong_result(self):
        self.become(
            "events {action: MISCOMPUTE benchmark: 'fma' needs: 'NCCL_ALGO=Ring'}"
        )
        text = self.cli(
            "bisect",
            "--good=old",
            "--bad=new",
            "--config",
            self.config,
            "fma",
            status=1,
        ).stdout
        self.assertTrue(text.startswith("FAIL: NCCL_ALGO is to blame\n"), text)
        self.assertIn("element 7 is 1, not 2", text)

    def test_names_two_that_are_bad_only_together(self):
        self.become(
            "events {action: CRASH benchmark: 'fma' needs: ['*/libcuda.so.595*', '*/libnccl.so.2.28.9']}"
        )
        self.assertEqual(self.culprits(), ["libcuda", "nccl"])

    def test_goes_round_a_mix_that_does_not_load(self):
        self.become(
            slower("gemm/bf16", "NCCL_ALGO=Ring")
            + " events {action: FAIL_TO_LOAD needs: ['*/libcuda.so.595*', '*/libcublas.so.13.1.0']}"
        )
        report = self.bisect()
        self.assertEqual(
            [one["component"] for one in report["culprits"]], ["NCCL_ALGO"]
        )
        self.assertEqual(report["steps"][0]["components"], ["libcuda"])
        self.assertIn("will not load", report["steps"][0]["message"])

    def test_a_stack_that_is_not_worse_is_said_to_be_so(self):
        self.assertEqual(self.bisect(status=0)["culprits"], [])


class FleetTest(unittest.TestCase):
    def test_a_paired_run_is_judged_in_pairs_and_so_are_its_files(self):
        with Fleet([STEADY] * 2) as fleet:
            config = fleet.folder / "stacks.yaml"
            config.write_text("stacks: [{name: new, settings: {NCCL_ALGO: Ring}}]")
            for machine in fleet.machines.values():
                machine.flags = ["--config", config]
                machine.events[OLD] = slower("launch/sync", "NCCL_ALGO=Ring", by=0.1)
            fleet.start()
            advice = fleet.cli("run", "launch", "--against", "new", "--wait").stderr
            gate = shlex.split(
                advice.splitlines()[0].removeprefix("To judge it: gpugate ")
            )
            self.assertEqual(regressed(fleet.json(*gate, status=1)), {"launch/sync"})
            for stack in ("default", "new"):
                (fleet.folder / f"{stack}.csv").write_text(
                    fleet.cli("results", "1", "--stack", stack, "--format=csv").stdout
                )
            verdict = fleet.json(
                "compare",
                fleet.folder / "default.csv",
                fleet.folder / "new.csv",
                status=1,
            )
            self.assertEqual(
                {
                    (one["paired"], one["benchmark"]["tolerance"])
                    for one in verdict["comparisons"]
                },
                {(True, 0.05)},
            )


if __name__ == "__main__":
    unittest.main()
