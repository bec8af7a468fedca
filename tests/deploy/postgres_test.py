"""Moving to PostgreSQL, and coordinators that take over from one another."""

import json
import shutil
import signal
import sqlite3
import time
import unittest
import urllib.request
from contextlib import closing

from fleet import GOOD, H100, Fleet
from postgres import Postgres
from rollout_chaos_test import WatchedSite
from support import REPO, Daemon, eventually, run

PASSWORD = "pä ss'\\@:word"
RELEASE = REPO / "tests/released/0.1.0"
QUESTIONS = list(json.loads((RELEASE / "answers.json").read_text()))


class PostgresTest(unittest.TestCase):
    def setUp(self):
        self.server = self.enterContext(Postgres(PASSWORD))
        self.fleet = self.enterContext(Fleet([H100]))
        self.folder = self.fleet.folder
        self.password = self.folder / "password"
        self.password.write_bytes(f"\ufeff{PASSWORD} \r\n \r\n".encode())
        self.database = [
            "--database",
            self.server.url,
            "--database-password-file",
            self.password,
        ]

    def answers(self) -> list:
        self.fleet.start_coordinator()
        answers = [
            json.loads(
                self.fleet.cli(*question.split(), "--format=json", status=None).stdout
            )
            for question in QUESTIONS
        ]
        self.fleet.cli("backup", self.folder / "backup")
        self.fleet.coordinator.kill()
        return answers

    def refusal(self, *words) -> str:
        error = run(
            "gpugate-coordinator",
            "--state-dir",
            self.folder / "coordinator",
            *words,
            status=2,
        ).stderr
        self.assertEqual(error.count("\n"), 1, error)
        self.assertNotIn("hunter2", error)
        return error

    def test_a_released_store_moves_there_whole_and_its_backup_goes_either_way(self):
        state = shutil.copytree(RELEASE / "coordinator", self.folder / "coordinator")
        on_sqlite = self.answers()
        self.assertIn("gpugate migrate", self.refusal(*self.database))
        migrate = ["gpugate", "migrate", "--state-dir", state, *self.database]
        rows = json.loads(run(*migrate, "--format=json").stdout)["rows"]
        self.assertEqual(
            rows["trials"], self.server.sql("SELECT count(*) FROM gpugate.trials")
        )
        self.assertIn("history already", run(*migrate, status=2).stderr)

        def assert_as_on_sqlite():
            *now, audit = self.answers()
            self.assertEqual(now, on_sqlite[:-1])
            # Each backup is on record.
            for entry in on_sqlite[-1]["entries"]:
                self.assertIn(entry, audit["entries"])

        self.fleet.coordinator_flags = self.database
        assert_as_on_sqlite()
        restore = [
            "gpugate-coordinator",
            "--state-dir",
            state,
            "--restore",
            self.folder / "backup",
        ]
        self.assertIn(
            "the schema gpugate_replaced_", run(*restore, *self.database).stdout
        )
        assert_as_on_sqlite()
        run(*restore)
        self.fleet.coordinator_flags = []
        assert_as_on_sqlite()

        # New ids carry on from the old ones.
        self.fleet.coordinator_flags = self.database
        self.fleet.start()
        self.fleet.cli("run", "memory/copy", "--wait")
        self.assertEqual(self.fleet.json("runs")["runs"][0]["id"], 5)

    def test_an_upgrade_or_a_migration_that_is_killed_can_be_run_again(self):
        state = shutil.copytree(RELEASE / "coordinator", self.folder / "coordinator")
        migrate = ["gpugate", "migrate", "--state-dir", state, *self.database]
        with closing(sqlite3.connect(state / "gpugate.db")) as database:
            (trials,) = database.execute("SELECT count(*) FROM trials").fetchone()
        tables = "SELECT count(*) FROM pg_tables WHERE schemaname = 'gpugate'"
        delay = 0.01
        while self.server.sql(tables) == "0":
            self.assertLess(delay, 60, "it never got through")
            with Daemon(self.folder / "migrate.log", *migrate):
                time.sleep(delay := delay * 1.15)
        self.assertEqual(
            self.server.sql("SELECT count(*) FROM gpugate.trials"), str(trials)
        )

    def test_each_refusal_has_its_cause_and_no_password(self):
        url = self.server.url
        self.assertIn(
            "--database-password-file",
            self.refusal("--database", url.replace("@", ":hunter2@")),
        )
        self.assertIn(
            "--database-password-file",
            self.refusal("--database", url + "?password=hunter2"),
        )
        self.assertIn("is not a URL", self.refusal("--database", "mysql://hunter2"))
        (self.folder / "wrong").write_text("hunter2")
        self.assertIn(
            "password authentication failed",
            self.refusal(*self.database[:3], self.folder / "wrong"),
        )
        self.server.sql(
            "CREATE SCHEMA gpugate AUTHORIZATION gpugate; SET ROLE gpugate; CREATE TABLE gpugate.schema_version AS SELECT 999 AS version"
        )
        self.assertIn("schema version 999", self.refusal(*self.database))
        self.server.stop()
        self.assertIn("Connection refused", self.refusal(*self.database))

    def test_the_first_schema_is_upgraded(self):
        fleet = self.fleet
        fleet.coordinator_flags = self.database
        fleet.start()
        fleet.cli("run", "memory/copy", "--wait")
        results = fleet.json("results")
        fleet.coordinator.kill()
        self.server.sql(
            "ALTER TABLE gpugate.verdict_parts DROP COLUMN is_compressed; UPDATE gpugate.schema_version SET version = 7"
        )
        fleet.start_coordinator()
        self.assertEqual(fleet.json("results"), results)
        self.assertEqual(
            self.server.sql("SELECT count(is_compressed) FROM gpugate.verdict_parts"),
            "0",
        )

    def test_another_takes_over_from_a_leader_that_is_killed_or_frozen(self):
        fleet = self.fleet
        fleet.coordinator_flags = [
            *self.database,
            "--leader-timeout",
            "2s",
            "--http-listen",
            f"{fleet.address}:17422",
        ]
        fleet.start_coordinator()
        second, host = fleet.start_standby()

        def get(path: str) -> str:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                f"http://{host}:{path}"
            ) as answer:
                return answer.read().decode()

        # An agent of any release can be given a standby's address alone.
        first_address = fleet.env["GPUGATE_COORDINATOR"]
        fleet.env["GPUGATE_COORDINATOR"] = f"{host}:17420"
        machine = fleet.machines["gpu-01"]
        fleet.callback(machine.stop)
        machine.boot("580")
        eventually(fleet.nodes)
        fleet.cli("run", "memory/copy", "--wait")
        self.assertIn("gpu-01", get("17422/"))
        self.assertIn("\ngpugate_leader 0\n", get("17421/metrics"))

        def assert_serving(run_id: int) -> None:
            eventually(
                lambda: (
                    fleet.cli("run", "memory/copy", "--wait", status=None).returncode
                    == 0
                )
            )
            self.assertEqual(fleet.json("runs")["runs"][0]["id"], run_id)

        fleet.coordinator.kill()
        fleet.env["GPUGATE_COORDINATOR"] = f"{first_address},{host}:17420"
        assert_serving(2)
        self.assertIn("\ngpugate_leader 1\n", get("17421/metrics"))

        third, third_host = fleet.start_standby()
        second.process.send_signal(signal.SIGSTOP)
        eventually(lambda: "listening on" in third.output())
        fleet.env["GPUGATE_COORDINATOR"] = f"{host}:17420,{third_host}:17420"
        self.assertEqual(len(fleet.json("runs")["runs"]), 2)
        second.process.send_signal(signal.SIGCONT)
        eventually(lambda: f"the leader is {third_host}" in second.output())
        self.assertIn("no longer leading", second.output())
        assert_serving(3)

    def test_a_rollout_goes_on_under_the_next_leader(self):
        fleet = self.fleet = self.enterContext(Fleet([H100] * 2))
        site = fleet.enter_context(WatchedSite(fleet, cap=1, bad=set(), seed=1))
        site.give_to_coordinator()
        fleet.coordinator_flags += [
            *self.database,
            "--http-listen",
            f"{fleet.address}:17422",
        ]
        fleet.start_coordinator()
        first = fleet.coordinator
        _, host = fleet.start_standby()
        fleet.env["GPUGATE_COORDINATOR"] += f",{host}:17420"
        fleet.start_agents()

        # The leader dies while its command to install the driver is running.
        install = site.install

        def install_under_a_dying_leader(*arguments):
            first.kill()
            return install(*arguments)

        site.install = install_under_a_dying_leader
        fleet.cli(
            *("rollout", "--detach", "--driver", GOOD, "--trials=4", "--suite=quick"),
            *("--max-unavailable=1", "--upgrade-timeout=10s"),
        )
        eventually(
            lambda: (
                "ROLLOUT_STATE_DONE"
                in fleet.cli("rollout", "status", "--format=json", status=None).stdout
            )
        )
        self.assertEqual(first.process.returncode, -signal.SIGKILL)
        self.assertEqual(fleet.on(GOOD), set(fleet.machines))
        self.assertEqual((site.violations, site.drained), ([], {}))

    def test_a_packed_export_is_judged_as_the_coordinator_judges_it(self):
        fleet = self.fleet
        fleet.coordinator_flags = self.database
        fleet.start()
        for name, events in {
            "before": "",
            "after": "events {benchmark: 'gemm/bf16' slowdown: 0.3}",
        }.items():
            fleet.machines["gpu-01"].become(events)
            fleet.cli("run", "gemm", "--wait")
            run(
                "sh",
                "-c",
                'gpugate results --format packed > "$0"',
                self.folder / name,
                env=fleet.env,
            )
        stored = fleet.json(
            "gate", "--baseline", "run=1", "--candidate", "run=2", status=1
        )
        exported = fleet.json(
            "compare", self.folder / "before", self.folder / "after", status=1
        )
        self.assertEqual(
            [
                (one["benchmark"]["name"], one["slowdown"])
                for one in exported["comparisons"]
            ],
            [
                (one["benchmark"]["name"], one["slowdown"])
                for one in stored["comparisons"]
            ],
        )


if __name__ == "__main__":
    unittest.main()
