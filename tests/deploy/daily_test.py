"""outliers, changes, qualify and the soak, through the real programs."""

import csv
import io
import json
import random
import unittest
from datetime import UTC, datetime, timedelta

from fleet import H100, OLD, Fleet, replay
from support import run, scratch

LINK = "pcie_link: 'Gen5 x16' power_limit_watts: 700"
NIGHTS = 14
START = datetime.now(UTC).replace(microsecond=0) - timedelta(days=NIGHTS, hours=-1)


def nightly_csv(nights) -> str:
    """Eight nodes of two GPUs. Four get a slow NCCL, all get a harmless driver, and a GPU ails."""
    chance = random.Random(1)
    text = io.StringIO()
    rows = csv.writer(text)
    rows.writerow(
        ["node", "gpu", "model", "benchmark", "unit", "value", "context", "time"]
    )
    for night in nights:
        for node in range(8):
            versions = {
                "nccl": "2.28" if node < 4 and night >= 6 else "2.27",
                "driver": "580" if night >= 9 else "570",
            }
            gpus = [{"uuid": f"GPU-{node}{gpu}", "model": "H100"} for gpu in "ab"]
            context = json.dumps({"stack": {"versions": versions}, "gpus": gpus})
            time = (START + timedelta(days=night)).isoformat()
            for gpu in gpus:
                rates = {
                    "copy": 2700 if gpu["uuid"] == "GPU-6b" and night >= 11 else 3000,
                    "all_reduce": 370 if versions["nccl"] == "2.28" else 400,
                }
                for name, rate in rates.items():
                    rows.writerow(
                        [
                            f"n{node}",
                            gpu["uuid"],
                            "H100",
                            name,
                            "GB/s",
                            rate * chance.gauss(1, 0.002),
                            context,
                            time,
                        ]
                    )
    return text.getvalue()


class ImportedHistoryTest(unittest.TestCase):
    def setUp(self):
        self.fleet = self.enterContext(Fleet([]))
        self.fleet.start()

    def load(self, text: str):
        file = self.fleet.folder / "results.csv"
        file.write_text(text)
        return self.fleet.cli("import", file)

    def test_a_file_of_nights_answers_both_questions_in_whatever_order_it_came(self):
        self.load(nightly_csv(range(7, NIGHTS)))
        self.load(nightly_csv(range(7)))
        found = self.fleet.json("outliers", status=1)
        self.assertEqual(
            [(one["node"], one["gpu"]) for one in found["outliers"]], [("n6", "GPU-6b")]
        )
        self.assertRegex(
            self.fleet.cli("outliers", status=1).stdout, r"n6 +GPU-6b +\+11\.\d% +copy"
        )
        self.fleet.cli("outliers", "--nodes=n1,n2")
        self.fleet.cli("outliers", "--run=1")

        found = self.fleet.json("changes", "--since=30d")
        self.assertEqual(
            [(one["cause"], one["nodes"]) for one in found["changes"]],
            [("none", ["n6"]), ("nccl", ["n0", "n1", "n2", "n3"])],
        )
        self.assertEqual([one["name"] for one in found["cleared"]], ["driver"])
        text = self.fleet.cli("changes", "--since=4d").stdout
        self.assertIn("no change of stack came with it", text)
        self.assertNotIn("nccl", text)
        self.assertEqual(len(self.fleet.json("changes", "--until=5d")["changes"]), 1)

    def test_lists_and_selectors_choose_by_time(self):
        self.load(nightly_csv(range(NIGHTS)))
        self.assertEqual(
            [one["id"] for one in self.fleet.json("runs", "--since=3d")["runs"]],
            [14, 13, 12],
        )
        series = self.fleet.json(
            "history", "copy", "--nodes=n0", "--since=5d", "--until=3d"
        )["series"]
        self.assertEqual([point["run"] for point in series[0]["points"]], [10, 11])
        verdict = self.fleet.json(
            "gate",
            "--baseline=time=5d..3d",
            "--candidate=time>=3d",
            "--nodes=n7",
            status=3,
        )
        self.assertEqual(
            (verdict["baseline_runs"], verdict["candidate_runs"]),
            ([10, 11], [12, 13, 14]),
        )
        self.assertEqual(len(self.fleet.json("verdicts", "--since=1h")["verdicts"]), 1)
        self.assertEqual(self.fleet.json("verdicts", "--until=1h")["verdicts"], [])
        self.assertIn(
            "is not a time", self.fleet.cli("runs", "--since=lately", status=2).stderr
        )
        first = next(
            csv.DictReader(
                io.StringIO(self.fleet.cli("results", 1, "--format=csv").stdout)
            )
        )
        self.assertEqual(datetime.fromisoformat(first["time"]), START)

    def test_too_little_is_never_called_healthy(self):
        self.assertIn("no nodes yet", self.fleet.cli("outliers", status=3).stdout)
        imported = self.load(
            "node,gpu,benchmark,unit,value,time\na,0,copy,GB/s,3000,1.5\nb,0,copy,GB/s,2000,1.7\n"
        )
        self.assertIn('the column "time" is ignored', imported.stderr)
        self.assertRegex(
            self.fleet.cli("outliers", status=3).stdout,
            "too few peers: .* has 2 of .*, and 4 with",
        )
        self.assertIn(
            "1 run of one suite, and 4 are needed",
            self.fleet.cli("changes", status=3).stdout,
        )

    def test_the_config_file_names_the_coordinator_and_keeps_its_token_to_it(self):
        config = self.fleet.folder / ".config/gpugate/cli.yaml"
        config.parent.mkdir(parents=True)
        address = self.fleet.env["GPUGATE_COORDINATOR"]
        home = {"HOME": str(self.fleet.folder)}
        config.write_text(f"coordinator: {address}\n")
        self.assertEqual(run("gpugate", "runs", env=home).stdout, "No runs.\n")
        config.write_text(f"coordinator: {address}\ntoken_file: absent.token\n")
        self.assertIn(
            str(config.with_name("absent.token")),
            run("gpugate", "runs", env=home, status=2).stderr,
        )
        config.write_text(
            f"coordinator: {self.fleet.address}:9\ntoken_file: absent.token\n"
        )
        run("gpugate", "runs", "--coordinator", address, env=home)
        config.write_text("\ntoken: secret\n")
        self.assertIn("cli.yaml:2", run("gpugate", "runs", env=home, status=2).stderr)


class QualifyTest(unittest.TestCase):
    def test_three_bad_new_nodes_are_rejected_and_get_no_baseline(self):
        fleet = self.enterContext(Fleet([H100] * 8))
        faults = {
            "gpu-05": "events {benchmark: 'transfer' slowdown: 0.77}",
            "gpu-06": "events {benchmark: 'gemm/bf16' slowdown: 0.08}",
            "gpu-07": "events {action: OVERHEAT benchmark: 'soak/tensor'}",
        }
        for name, machine in fleet.machines.items():
            machine.events[OLD] = f"{LINK} {faults.get(name, '')}"
        fleet.start()
        fleet.cli("run", "--nodes=gpu-0[1-4]", "--trials=4", "--wait")
        verdict = fleet.json(
            "qualify", "--nodes=gpu-0[5-8]", "--trials=4", "--soak=2m", status=1
        )
        self.assertEqual(verdict["qualification"]["accepted"], ["gpu-08"])
        self.assertEqual(
            {(one["subject"]["node"], one["kind"]) for one in verdict["failures"]},
            {
                ("gpu-05", "below_expected"),
                ("gpu-05", "below_peers"),
                ("gpu-06", "below_peers"),
                ("gpu-07", "throttled"),
            },
        )
        self.assertEqual(
            [one["node"] for one in fleet.json("baseline", "list")["baselines"]],
            ["gpu-08"],
        )
        self.assertEqual(
            [one["spec"]["suite"] for one in fleet.json("runs")["runs"]],
            ["soak", "links", "full", "quick"],
        )
        table = fleet.cli("nodes").stdout
        self.assertRegex(table, r"gpu-05 .* fail, \d+ seconds? ago")
        self.assertRegex(table, r"gpu-08 .* pass, \d+ seconds? ago")
        self.assertRegex(table, r"gpu-01 .* none")
        self.assertEqual(
            {one["node"] for one in fleet.json("outliers", status=1)["outliers"]},
            {"gpu-05", "gpu-06"},
        )

        fleet.machines["gpu-05"].become(LINK)
        self.assertIn(
            "PASS: gpu-05 is accepted",
            fleet.cli("qualify", "--nodes=gpu-05", "--trials=4").stdout,
        )
        self.assertEqual(
            {one["node"] for one in fleet.json("outliers", status=1)["outliers"]},
            {"gpu-06"},
        )

    def test_one_machine_alone(self):
        def qualify(script: str, status: int) -> str:
            with scratch() as folder:
                machine = replay(folder, "here", OLD, events=script)
                return run(
                    "gpugate",
                    "qualify",
                    "--trials=3",
                    "--state-dir",
                    folder / "state",
                    env=machine,
                    status=status,
                ).stdout

        text = qualify(LINK, 0)
        self.assertIn("which takes 3 GPUs of its model", text)
        self.assertRegex(text, r"transfer/h2d/pinned .* PCIe Gen5 x16")
        self.assertIn(
            "its power limit is 500 W, and that of its model is 700 W",
            qualify("power_limit_watts: 500", 1),
        )
        self.assertIn(
            "wrong result",
            qualify("events {action: MISCOMPUTE benchmark: 'soak/memory'}", 1),
        )
        self.assertIn(
            "this load was skipped",
            qualify("events {action: SKIP benchmark: 'soak/tensor'}", 3),
        )
        self.assertIn(
            "no expected figures for NVIDIA X1", qualify("model: 'NVIDIA X1'", 3)
        )


class SoakTest(unittest.TestCase):
    def test_the_sustained_rate_is_gated_and_no_other_suite_takes_it_in(self):
        folder = self.enterContext(scratch())
        machine = replay(folder, "here", OLD)
        check = (
            "gpugate",
            "check",
            "--soak=4m",
            "--trials=4",
            "--state-dir",
            folder / "state",
        )
        self.assertRegex(run(*check, env=machine).stdout, r"soak/tensor .* 60 s ")
        run(*check, env=machine)
        replay(
            folder,
            "here",
            OLD,
            events="events {benchmark: 'soak/tensor' slowdown: 0.1}",
        )
        self.assertIn(
            "FAIL: soak/tensor regressed", run(*check, env=machine, status=1).stdout
        )
        self.assertNotIn(
            "soak/", run("gpugate", "bench", "--suite=all", env=machine).stdout
        )
        self.assertIn(
            "lasts 48s to",
            run(
                "gpugate",
                "check",
                "--soak=10s",
                "--state-dir",
                folder / "state",
                env=machine,
                status=2,
            ).stderr,
        )


if __name__ == "__main__":
    unittest.main()
