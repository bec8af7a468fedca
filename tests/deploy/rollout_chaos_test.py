"""Rolls a driver out to replayed nodes while it kills processes and gives commands at random.

Usage: rollout_chaos_test.py [--nodes N] [--kills N] [--seed N]

CI runs the default, which is short; the full form is --nodes 64 --kills 200. The seed fixes the
choices, but not where in the rollout each of them lands.
"""

import argparse
import collections
import datetime
import json
import math
import random
import threading
import time

from fleet import GOOD, H100, OLD, SLOW_GEMM, Fleet, nodes_that_are
from site_double import Site
from support import PATIENCE, Daemon


class WatchedSite(Site):
    """Checks the two invariants at each moment when one of them could break."""

    def __init__(self, fleet: Fleet, cap: int, bad: set[str], seed: int):
        super().__init__(fleet)
        self.lock = threading.RLock()
        self.violations: list[str] = []
        self.released: set[str] = set()
        # Each return to service of a node whose driver had changed: node, driver, since, until.
        self.returns: list[tuple[str, str, float, float]] = []
        self.calls = 0
        self._cap, self._bad, self._random = cap, bad, random.Random(seed)
        self._changed: dict[str, float] = {}
        self._installing: set[str] = set()

    def check(self, holds: bool, violation: str) -> None:
        if not holds:
            self.violations.append(violation)

    def drain(self, reason: str, *nodes: str):
        with self.lock:
            self.calls += 1
            super().drain(reason, *nodes)
            self.check(self.most_out <= self._cap, f"{sorted(self.drained)} are out")

    def resume(self, *nodes: str):
        with self.lock:
            self.calls += 1
            for node in set(nodes) - self.released:
                driver = self.machines[node].drivers[-1]
                self.check(
                    node not in self._installing, f"{node} returns in an install"
                )
                self.check(
                    driver == OLD or node not in self._bad, f"{node} returns slow"
                )
                if node in self._changed:
                    self.returns.append(
                        (node, driver, self._changed[node], time.time())
                    )
            super().resume(*nodes)

    def install(self, driver: str, joined: str):
        nodes = set(joined.split(","))
        with self.lock:
            self.calls += 1
            self.check(
                not nodes & self._installing, f"two installs overlap on {joined}"
            )
            self.released -= nodes
            self._installing |= nodes
            takes = self._random.uniform(0, 1)
        time.sleep(takes)  # The window in which a kill leaves this command behind.
        with self.lock:
            for node in sorted(nodes):
                self.check(
                    node in self.drained or node in self.released,
                    f"{node} gets {driver} in service",
                )
                self._changed[node] = time.time()
                self.machines[node].boot(driver)
            self._installing -= nodes


class Chaos:
    def __init__(self, fleet: Fleet, seed: int):
        self.fleet = fleet
        self.random = random.Random(seed)
        names = sorted(fleet.machines)
        # Not in the first wave, where a lone failure is the model's.
        self.bad = set(self.random.sample(names[2:], math.ceil(len(names) / 32)))
        for name in self.bad:
            fleet.machines[name].events[GOOD] = SLOW_GEMM
        self.cap = max(len(names) // 4, len(self.bad) + 3)
        self.site = fleet.enter_context(WatchedSite(fleet, self.cap, self.bad, seed))
        self.site.give_to_coordinator()
        self.clis: list[Daemon] = []
        self.done = collections.Counter()

    def status(self) -> dict:
        """Empty before the first rollout."""
        answer = self.fleet.cli("rollout", "status", "--format=json", status=None)
        return json.loads(answer.stdout or "{}")

    def live_clis(self) -> list[Daemon]:
        self.clis = [cli for cli in self.clis if cli.process.poll() is None]
        return self.clis

    def command(self, *words, acts=True) -> None:
        """In the background, with the CLI or the coordinator as the holder of the lease."""
        if acts and self.random.random() < 0.6:
            words += ("--commands", self.site.file)
        self.done[words[0] if words[0].isalpha() else "start"] += 1
        before = self.status()
        self.clis.append(cli := self.fleet.start_cli("rollout", *words))
        self.wait(lambda: cli.process.poll() is not None or self.status() != before, 5)

    @staticmethod
    def wait(condition, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not condition() and time.monotonic() < deadline:
            time.sleep(0.1)

    def release(self, rollout: dict, nodes: set[str]) -> None:
        with self.site.lock:
            self.site.released |= nodes
        self.command("release", rollout["id"], *sorted(nodes))

    def kill(self) -> None:
        victim = self.random.choices(["coordinator", "cli", "agent"], [2, 4, 4])[0]
        if victim == "cli" and not self.live_clis():
            victim = "agent"
        if victim == "coordinator":
            self.fleet.coordinator.kill()
            self.fleet.start_coordinator()
        elif victim == "cli":
            self.clis[-1].kill()
        else:
            with self.site.lock:
                # Those that are out are the ones that are being worked on.
                names = sorted(self.site.drained) * 8 + sorted(self.fleet.machines)
                machine = self.fleet.machines[self.random.choice(names)]
                machine.boot(machine.drivers.pop())
        self.done[f"kill {victim}"] += 1

    def meddle(self, rollout: dict) -> None:
        verbs = {"pause": 8, "resume": 8, "release": 2, "rollback": 2, "abort": 1}
        verb = self.random.choices(list(verbs), list(verbs.values()))[0]
        if verb != "release":
            self.command(verb, rollout["id"], acts=verb in {"resume", "rollback"})
        elif set_aside := nodes_that_are("SET_ASIDE", rollout):
            self.command("pause", rollout["id"], acts=False)
            self.release(rollout, {min(set_aside)})

    def supervise(self, rollout: dict, may_end: bool) -> bool:
        """Does what a patient operator would. Returns whether the rollout has reached its end."""
        state = rollout.get("state", "ROLLED_BACK").removeprefix("ROLLOUT_STATE_")
        lease = rollout.get("lease")
        if (
            lease
            and not lease["lapsed"]
            and (lease["by_coordinator"] or self.live_clis())
        ):
            return False
        nodes = rollout.get("nodes", [])
        out = {node["name"] for node in nodes if node["service"] != "SERVICE_IN"}
        set_aside = nodes_that_are("SET_ASIDE", rollout) if nodes else set()
        if state == "ROLLED_BACK" and not out:
            self.command(
                *("--driver", GOOD, "--trials=4", "--suite=quick"),
                *(
                    f"--max-unavailable={self.cap}",
                    f"--max-failed-nodes={len(self.bad)}",
                ),
                *("--drain-timeout=1m", "--upgrade-timeout=1m"),
            )
        elif state in {"DONE", "ROLLED_BACK"} and out - set_aside:
            self.command("release", rollout["id"], *sorted(out - set_aside))
        elif state == "DONE" and may_end and set_aside <= self.bad:
            return True
        elif state == "ABORTED" or (state == "DONE" and not may_end):
            self.command("rollback", rollout["id"])
        else:
            self.command("resume", rollout["id"], *sorted(set_aside - self.bad))
        return False

    def run(self, kills: int) -> dict:
        for _ in range(kills):
            self.supervise(self.status(), may_end=False)
            # Some kills fall just after the site was told something, and the rest anywhere.
            calls = self.site.calls
            self.wait(lambda c=calls: self.site.calls > c, self.random.uniform(0.2, 3))
            self.kill()
            if self.random.random() < 0.25 and (rollout := self.status()):
                self.meddle(rollout)
            assert not self.site.violations, self.site.violations
        calls, moved = self.site.calls, time.monotonic()
        while not self.supervise(rollout := self.status(), may_end=True):
            if self.site.calls > calls and not rollout.get("reason"):
                calls, moved = self.site.calls, time.monotonic()
            assert time.monotonic() - moved < PATIENCE, self.fleet.cli(
                "rollout", "status"
            ).stdout
            assert not self.site.violations, self.site.violations
            time.sleep(0.3)
        return rollout

    def check_returns(self) -> None:
        """Each return to service followed a pass of that node, on that driver, since it got it."""
        passes = self.fleet.json("verdicts", "--outcome=pass", "--limit=100000")[
            "verdicts"
        ]
        for node, driver, since, until in self.site.returns:
            assert any(
                node in verdict["nodes"].split(",")
                and f"driver={driver}" in verdict["candidate"]
                and int(since)
                <= datetime.datetime.fromisoformat(verdict["create_time"]).timestamp()
                <= until
                for verdict in passes
            ), f"{node} returned to service on {driver} without a pass"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=6)
    parser.add_argument("--kills", type=int, default=10)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("-v", action="store_true", help="ignored")
    options = parser.parse_args()
    with Fleet([H100] * options.nodes) as fleet:
        chaos = Chaos(fleet, options.seed)
        fleet.start()
        try:
            rollout = chaos.run(options.kills)
        finally:
            print(dict(sorted(chaos.done.items())))
        site = chaos.site
        assert not site.violations, site.violations
        chaos.check_returns()
        assert site.returns
        assert fleet.on(OLD) <= site.released, fleet.on(OLD)
        assert set(site.drained) == chaos.bad - site.released, site.drained
        assert nodes_that_are("SET_ASIDE", rollout) == set(site.drained)
        print(
            f"Rollout {rollout['id']} is done. {len(site.returns)} returns to service each followed"
            f" a pass, and at most {site.most_out} of the {chaos.cap} allowed were out."
        )


if __name__ == "__main__":
    main()
