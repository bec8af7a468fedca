#!/usr/bin/env python3
"""Breaks a working fleet at random, and counts the results that were lost or stored twice.

Usage: faults_test.py BUILD_FOLDER [FAULTS [SEED]]
The seed decides the faults and their order; what each of them interrupts is up to the machine.
"""

import collections
import contextlib
import os
import random
import re
import shutil
import signal
import sys
import tempfile
import time
import unittest
from pathlib import Path

from rig import Rig, wait_for

BUILD = Path(sys.argv[1]).resolve()
FAULTS = int(sys.argv[2]) if len(sys.argv) > 2 else 60
SEED = int(sys.argv[3]) if len(sys.argv) > 3 else 1

# The last two also lose their disks and have twins, so their spools promise nothing.
NODES = ["a", "b", "c", "d"]
KEEP_THEIR_DISKS = NODES[:2]
FINAL = {"RUN_STATE_DONE", "RUN_STATE_INCOMPLETE"}
# A measurement's message, which the replay runner makes unique.
STAMP = re.compile(rb'" ([0-9a-f]{32})')


class FaultsTest(unittest.TestCase):
    def setUp(self):
        # In a shell's background job it is ignored, which the programs would inherit.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        self.rig = self.make_rig(Path(self.enterContext(tempfile.TemporaryDirectory())))
        self.addCleanup(
            lambda: [one.stop(signal.SIGKILL) for one in self.rig.programs()]
        )
        self.random = random.Random(SEED)
        self.repairs = collections.deque()
        # The stamps of results that were once on an agent's disk, or that the coordinator showed.
        self.promised = set()
        wait_for(self.all_are_online, "the agents")

    def make_rig(self, folder):
        return Rig(BUILD, folder, NODES)

    def all_are_online(self):
        nodes = (self.rig.ask("nodes") or {}).get("nodes", [])
        return [node["name"] for node in nodes if node["online"]] == NODES

    # Each fault returns its repair, which is made a little later.

    def fault_kill_coordinator(self, _):
        self.rig.coordinator.stop(signal.SIGKILL)
        return self.rig.coordinator.start

    def fault_kill_agent(self, node):
        self.rig.agents[node].stop(signal.SIGKILL)
        self.read_spools()
        return self.rig.agents[node].start

    def fault_terminate(self, node):
        program = self.random.choice([self.rig.agents[node], self.rig.coordinator])
        how = self.random.choice([signal.SIGTERM, signal.SIGINT])
        # One that has only just started has no handler yet.
        self.assertIn(
            program.stop(how), [None, 0, -how], program.log.read_text()[-2000:]
        )
        return program.start

    def fault_kill_runner(self, node):
        for runner in self.rig.agents[node].children():
            with contextlib.suppress(ProcessLookupError):
                os.kill(runner, signal.SIGKILL)
        return self.rig.agents[node].start

    def fault_reboot(self, node):
        self.rig.wires[node].freeze()
        repair = self.fault_kill_agent(node)
        if node not in KEEP_THEIR_DISKS:
            shutil.rmtree(self.rig.agents[node].state / "spool", ignore_errors=True)
        return repair

    def fault_cut_connection(self, node):
        self.rig.wires[node].cut()

    def fault_half_open_connection(self, node):
        self.rig.wires[node].freeze()

    def fault_fill_coordinators_disk(self, _):
        self.rig.coordinator.set_disk_full(True)
        return lambda: (
            self.rig.coordinator.set_disk_full(False),
            self.rig.coordinator.start(),
        )

    def fault_fill_agents_disk(self, node):
        self.rig.agents[node].set_disk_full(True)
        return lambda: (
            self.rig.agents[node].set_disk_full(False),
            self.rig.agents[node].start(),
        )

    def fault_second_agent_with_the_name(self, _):
        twin = self.rig.twins[self.random.choice(NODES[2:])]
        twin.start()
        return lambda: twin.stop(signal.SIGKILL)

    def fault_wrong_clock(self, node):
        program = self.random.choice([self.rig.agents[node], self.rig.coordinator])
        program.set_clock_error(self.random.choice([-400, -1, 0, 1, 400]) * 86_400)

    def read_spools(self):
        for node in KEEP_THEIR_DISKS:
            for file in self.rig.agents[node].state.glob("spool/*.trial"):
                with contextlib.suppress(OSError):
                    self.promised |= {
                        stamp.decode() for stamp in STAMP.findall(file.read_bytes())
                    }

    def stamps_of(self, trials):
        results = [one for trial in trials for one in trial["measurements"]]
        return [one["message"] for one in results if one["status"] == "STATUS_OK"]

    def keep_it_busy(self):
        if not (answer := self.rig.ask("runs")):
            return
        unfinished = [run for run in answer["runs"] if run["state"] not in FINAL]
        for run in unfinished[-1:]:
            results = self.rig.ask("results", str(run["id"])) or {"trials": []}
            self.promised |= set(self.stamps_of(results["trials"]))
        if len(unfinished) < 3:
            self.rig.ask("run", "memory", "--trials", "12", "--nodes", "*")
            self.rig.ask(
                "run", "nccl", "--trials", "2", "--nodes", "*", "--group", "pairs"
            )

    def repair(self, leave=0):
        while len(self.repairs) > leave:
            (self.repairs.popleft() or int)()

    def let_results_through(self):
        """Restarts the agents that have backed off, since faults would otherwise hit an idle fleet."""
        self.repair()
        self.rig.coordinator.start()
        nodes = wait_for(lambda: self.rig.ask("nodes"), "the coordinator")["nodes"]
        for node in nodes:
            if not node["online"]:
                self.fault_kill_agent(node["name"])()

    def break_things(self):
        faults = [
            name
            for name in dir(self)
            if name.startswith("fault_") and getattr(self, name)
        ]
        # Every kind comes in every so many, so that a short test has them all.
        order = []
        while len(order) < FAULTS:
            order += self.random.sample(faults, len(faults))
        for number, fault in enumerate(order[:FAULTS]):
            rounds, within = divmod(number, len(faults))
            # A restart would hide an agent that never comes back by itself.
            if within == 0 and rounds % 5 == 4:
                self.settle()
            elif within == 0:
                self.let_results_through()
            if number % 3 == 0:
                self.keep_it_busy()
            self.repairs.append(getattr(self, fault)(self.random.choice(NODES)))
            time.sleep(self.random.uniform(0, 0.3))
            self.read_spools()
            self.repair(leave=self.random.randrange(2))

    def settle(self):
        self.repair()
        for wire in self.rig.wires.values():
            # Left alone, a half-open connection takes half a minute to be noticed.
            if FAULTS < 1000:
                wire.cut()
        for program in [*self.rig.coordinators, *self.rig.agents.values()]:
            program.start()

        def finished_runs():
            runs = (self.rig.ask("runs", "--limit", "1000000") or {}).get("runs", [])
            return runs if all(run["state"] in FINAL for run in runs) else None

        wait_for(self.all_are_online, "the agents to come back")
        spools = [agent.state / "spool" for agent in self.rig.agents.values()]
        wait_for(
            lambda: not any(any(s.glob("*.trial")) for s in spools),
            "the spools to drain",
        )
        return wait_for(finished_runs, "every run to end")

    def test_nothing_is_lost_or_doubled(self):
        self.break_things()
        try:
            runs = self.settle()
        except AssertionError:
            print(self.rig.ask("runs", "--limit", "5"))
            for program in [*self.rig.agents.values(), *self.rig.coordinators]:
                print(program.log, program.log.read_text()[-1500:], sep="\n")
            raise
        stored = collections.Counter()
        gaps = []
        for run in runs:
            trials = self.rig.ask("results", str(run["id"]))["trials"]
            stored.update(self.stamps_of(trials))
            for task in run["tasks"]:
                own = [
                    t
                    for t in trials
                    if task["node"] in [t["node"], *(r["node"] for r in t["ranks"])]
                ]
                numbers = sorted(trial["number"] for trial in own)
                done = task["state"] == "RUN_STATE_DONE"
                if len(numbers) != task["trials_done"] or (
                    done and numbers != list(range(1, run["spec"]["trials"] + 1))
                ):
                    gaps.append((run["id"], task, numbers))
        lost = self.promised - stored.keys()
        doubled = [stamp for stamp, count in stored.items() if count > 1]
        tasks = collections.Counter(
            re.sub(r"GPU-.|^. ?:?", "", task["error"]) or "done"
            for run in runs
            for task in run["tasks"]
        )
        print(
            f"{FAULTS} faults, {len(runs)} runs, {len(stored)} results, {len(self.promised)} of them"
        )
        print(
            f"seen on the way: {len(lost)} lost, {len(doubled)} doubled. Tasks: {dict(tasks)}"
        )
        self.assertEqual((lost, doubled, gaps), (set(), [], []))
        self.assertGreater(len(self.promised), 0)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
