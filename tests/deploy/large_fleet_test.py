"""A verdict and a run that are too large for one message."""

import json
import sqlite3
import subprocess
import unittest
import urllib.request
from contextlib import closing, contextmanager

from fleet import Fleet
from support import TOOLS

GPUS, BENCHMARKS = 8, 25


class LargeFleetTest(unittest.TestCase):
    def import_fleet(self, nodes: int) -> Fleet:
        """Run 2 is twice as slow as run 1 on every GPU, and wrong on each node's first."""
        fleet = self.enterContext(Fleet([]))
        fleet.coordinator_flags = ["--http-listen", f"{fleet.address}:17422"]
        fleet.start()
        for name, value, status in (("before", 200, "ok"), ("after", 100, "wrong")):
            rows = ["node,gpu,model,trial,benchmark,unit,value,status"]
            for node, gpu, trial in (
                (f"n{node:03}", gpu, trial)
                for node in range(nodes)
                for gpu in range(GPUS)
                for trial in range(3)
            ):
                where = f"{node},{node}-{gpu},H100,{trial}"
                rows += [
                    f"{where},b{b},B/s,{value + trial / 100},ok"
                    for b in range(BENCHMARKS)
                ]
                rows.append(f"{where},checked,B/s,1,{'ok' if gpu else status}")
            (fleet.folder / f"{name}.csv").write_text("\n".join(rows))
            fleet.cli("import", fleet.folder / f"{name}.csv")
        return fleet

    @staticmethod
    @contextmanager
    def database_of(fleet: Fleet):
        """The coordinator is stopped meanwhile."""
        fleet.coordinator.kill()
        with (
            closing(
                sqlite3.connect(fleet.folder / "coordinator/gpugate.db")
            ) as database,
            database,
        ):
            yield database
        fleet.start_coordinator()

    @staticmethod
    def call(fleet: Fleet, rpc: str, query: str) -> dict:
        with urllib.request.urlopen(
            f"http://{fleet.address}:17422/api/v1/{rpc}?{query}"
        ) as answer:
            return json.load(answer)

    def test_people_get_a_summary_and_programs_the_whole(self):
        nodes = 90
        fleet = self.import_fleet(nodes)
        gate = ("gate", "--baseline=run=1", "--candidate=run=2")
        text = fleet.cli(*gate, status=1).stdout
        self.assertIn(f"{nodes} failures (wrong result)", text)
        self.assertIn(f"Regressions are certain on {nodes} nodes", text)
        self.assertIn(f"H100 on {nodes} nodes on average\n", text)
        self.assertEqual(fleet.cli("verdict", status=1).stdout, text)

        whole = fleet.json(*gate, "--wait", status=1)
        self.assertEqual(len(whole["comparisons"]), (nodes * GPUS + 1) * BENCHMARKS + 1)
        self.assertEqual(
            (len(whole["failures"]), whole["id"], whole["omitted"]), (nodes, 2, {})
        )
        self.assertEqual(fleet.json("verdict", status=1), whole)
        self.assertEqual(self.call(fleet, "GetVerdict", "id=2")["verdict"], whole)

        summary = self.call(fleet, "GetVerdict", "id=2&summary=true")["verdict"]
        self.assertEqual(len(summary["comparisons"]), 4 * BENCHMARKS + 1)
        self.assertEqual(
            summary["omitted"]["comparisons"], (nodes * GPUS - 3) * BENCHMARKS
        )

        # As earlier releases stored it: in plain parts, and before that whole, in its own row.
        with self.database_of(fleet) as database:
            parts = [
                subprocess.check_output([TOOLS / "zstd", "-d"], input=part)
                for (part,) in database.execute(
                    "SELECT part FROM verdict_parts WHERE verdict = 2 ORDER BY number"
                )
            ]
            self.assertGreater(len(parts), 1)
            database.executemany(
                "UPDATE verdict_parts SET part = ?2 WHERE verdict = 2 AND number = ?1",
                enumerate(parts, 1),
            )
            database.execute("ALTER TABLE verdict_parts DROP COLUMN is_compressed")
            database.execute("PRAGMA user_version = 7")
        self.assertEqual(fleet.json("verdict", 2, status=1), whole)
        with self.database_of(fleet) as database:
            database.execute(
                "UPDATE verdicts SET verdict = ? WHERE id = 2", [b"".join(parts)]
            )
            database.execute("DELETE FROM verdict_parts")
        self.assertEqual(fleet.json("verdict", 2, status=1), whole)
        self.assertIn("This summary", fleet.cli("verdict", 2, status=1).stdout)
        self.assertIn(
            "has lost the parts of verdict 1",
            fleet.cli("verdict", 1, "--format=json", status=2).stderr,
        )

    def test_the_coordinator_sends_only_the_chosen_nodes_trials(self):
        fleet = self.import_fleet(40)
        page = self.call(fleet, "ListTrials", "run=1&nodes=n039")
        self.assertEqual([trial["node"] for trial in page["trials"]], ["n039"] * 3)
        trials = fleet.json("results", 1, "--nodes=n000,n021,n03*")["trials"]
        chosen = [0, 21, *range(30, 40)]
        self.assertEqual(
            [trial["node"] for trial in trials],
            [f"n{node:03}" for node in chosen for _ in range(3)],
        )


if __name__ == "__main__":
    unittest.main()
