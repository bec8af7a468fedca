#!/usr/bin/env python3
"""The campaign of faults_test.py, on three coordinators that share a PostgreSQL server.

Usage: failover_test.py BUILD_FOLDER [FAULTS [SEED]]
"""

import itertools
import re
import signal
import sys
import time
import unittest

import faults_test
from postgres import PORT, Postgres
from rig import Program, Rig, Wire, wait_for

# The database itself notes every session that changes the fleet's state, and whether it had the lock.
WITNESS = """
CREATE TABLE public.writes (id BIGSERIAL, session TEXT, has_lock BOOLEAN);
CREATE FUNCTION public.witness() RETURNS trigger SECURITY DEFINER LANGUAGE plpgsql AS $$ BEGIN
  INSERT INTO public.writes (session, has_lock) VALUES (pg_backend_pid() || ' ' || pg_postmaster_start_time(),
    EXISTS (SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND granted AND pid = pg_backend_pid()));
  RETURN NULL;
END $$;
""" + "".join(
    f"CREATE TRIGGER witness AFTER INSERT OR UPDATE OR DELETE ON gpugate.{table} EXECUTE FUNCTION public.witness();"
    for table in ("nodes", "runs", "tasks", "trials")
)


def claims_to_lead(program):
    if program.process is None or program.process.poll() is not None:
        return False
    states = re.findall(
        "listening on|no longer leading|standing by",
        program.log.read_text()[program.log_start :],
    )
    return states[-1:] == ["listening on"]


class FailoverRig(Rig):
    def __init__(self, build, folder, nodes, server):
        self.server = server
        super().__init__(build, folder, nodes)

    def start_coordinators(self, folder):
        addresses = [f"{self.server.host}:{17420 + i}" for i in range(3)]
        self.address = ",".join(addresses)
        self.database_wires = {}
        for address in addresses:
            wire = Wire(f"{self.server.host}:{PORT}")
            words = [
                "gpugate-coordinator",
                "--listen",
                address,
                "--metrics-listen",
                "127.0.0.1:0",
                "--leader-timeout",
                "1s",
            ]
            words += ["--database", f"postgresql://gpugate@{wire.address}/gpugate"]
            self.database_wires[Program(self.build, folder / address, words)] = wire
        self.coordinators = list(self.database_wires)

    @property
    def coordinator(self):
        """The leader, once there is one. Any that is down is started, as systemd would."""

        def leader():
            for program in self.coordinators:
                program.start()
            return next(filter(claims_to_lead, self.coordinators), None)

        return wait_for(leader, "a leader")


class FailoverTest(faults_test.FaultsTest):
    def make_rig(self, folder):
        self.server = self.enterContext(Postgres())
        rig = FailoverRig(faults_test.BUILD, folder, faults_test.NODES, self.server)
        self.assertTrue(rig.coordinator)
        self.server.sql(WITNESS)
        return rig

    fault_fill_coordinators_disk = None  # It has nothing there.

    def fault_kill_coordinator(self, _):
        self.rig.coordinator.stop(signal.SIGKILL)

    def fault_kill_any_coordinator(self, _):
        self.random.choice(self.rig.coordinators).stop(signal.SIGKILL)

    def wait_for_successor(self, leader):
        others = [one for one in self.rig.coordinators if one is not leader]
        deadline = time.monotonic() + 3
        while not any(map(claims_to_lead, others)) and time.monotonic() < deadline:
            time.sleep(0.02)

    def fault_freeze_leader(self, _):
        leader = self.rig.coordinator
        leader.process.send_signal(signal.SIGSTOP)
        self.wait_for_successor(leader)
        leader.process.send_signal(signal.SIGCONT)

    def fault_restart_database(self, _):
        self.server.stop(self.random.choice(["fast", "immediate"]))
        self.server.start()

    def fault_cut_database_connection(self, _):
        self.rig.database_wires[self.rig.coordinator].cut()

    def fault_half_open_database_connection(self, _):
        leader = self.rig.coordinator
        self.rig.database_wires[leader].freeze()
        self.wait_for_successor(leader)
        self.rig.database_wires[leader].cut()

    def test_nothing_is_lost_or_doubled(self):
        super().test_nothing_is_lost_or_doubled()
        writes = [
            line.split("|")
            for line in self.server.sql(
                "SELECT session, has_lock FROM writes ORDER BY id"
            ).splitlines()
        ]
        reigns = [
            session
            for session, _ in itertools.groupby(session for session, _ in writes)
        ]
        print(f"{len(writes)} writes by {len(reigns)} leaders in turn")
        self.assertEqual({has_lock for _, has_lock in writes}, {"t"})
        self.assertEqual(len(reigns), len(set(reigns)))
        self.assertGreater(len(reigns), 1)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
