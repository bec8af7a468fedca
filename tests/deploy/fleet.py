"""A real coordinator, and real agents on the replay runner."""

import contextlib
import json
from pathlib import Path

from support import BUILD, Daemon, eventually, private_address, run, scratch

OLD, GOOD, SLOW = "570.172.08", "580.95.05", "580.99.01"
SLOW_GEMM = "events {benchmark: 'gemm/bf16' slowdown: 0.3}"

# Short recordings, each played on both sides of a gate. A rollout's tests use four trials a side, which
# cannot settle a benchmark that drifts with its host, as three kinds do on the H200's.
H100 = "recording: 'h100-b/one-connection'"
H200 = "recording: 'h200-a/eager-loading' " + " ".join(
    f"events {{action: SKIP benchmark: '{kind}'}}"
    for kind in ("launch", "startup", "transfer")
)
# Where scripts/test-real-systems puts the first, on machines that cannot see the repository.
INSTALLED_H100 = "recording: '/opt/gpugate/one-connection'"


def replay(
    folder: Path, node: str, driver: str, recording=H100, events=""
) -> dict[str, str]:
    """Makes `folder` a machine with one GPU, and returns the variables that run on it."""
    script = folder / "script"
    draft = script.with_suffix(".new")
    draft.write_text(f"{recording} gpus: 'GPU-{node}' driver: '{driver}' {events}")
    draft.replace(script)
    return replay_env(script)


def replay_without_gpus(folder: Path, recording=H100) -> dict[str, str]:
    """As a container is that started before the driver was in."""
    (folder / "script").write_text(f"{recording} cuda_error: 'no device was injected'")
    return replay_env(folder / "script")


def replay_env(script: Path) -> dict[str, str]:
    return {
        "GPUGATE_RUNNER": str(BUILD / "test-bin/replay-runner"),
        "GPUGATE_REPLAY": str(script),
    }


class Machine:
    def __init__(self, fleet: "Fleet", name: str, recording: str):
        self.name = name
        self.folder = fleet.folder / name
        self.folder.mkdir()
        self.flags: list[str] = []
        # How it behaves, by driver. None is a machine that does not come back.
        self.events: dict[str, str | None] = {SLOW: SLOW_GEMM}
        self.drivers: list[str] = []  # All that it has had.
        self._fleet = fleet
        self._recording = recording
        self._agent = None

    def stop(self) -> None:
        if self._agent:
            self._agent.kill()

    def boot(self, driver: str) -> None:
        self.stop()
        self.drivers.append(driver)
        if (events := self.events.get(driver, "")) is not None:
            self._agent = Daemon(
                self.folder / "agent.log",
                *(
                    "gpugate-agent",
                    "--node",
                    self.name,
                    "--state-dir",
                    self.folder / "state",
                ),
                *self.flags,
                env=self._fleet.env | self.become(events),
            )

    def become(self, events: str) -> dict[str, str]:
        return replay(self.folder, self.name, self.drivers[-1], self._recording, events)


class Fleet(contextlib.ExitStack):
    """Its nodes are gpu-01, gpu-02 and so on, one for each recording."""

    def __init__(self, recordings: list[str]):
        super().__init__()
        self.folder = self.enter_context(scratch())
        self.address = private_address()
        self.env = {"GPUGATE_COORDINATOR": f"{self.address}:17420"}
        self.coordinator_flags = []
        self.machines = {
            name: Machine(self, name, recording)
            for number, recording in enumerate(recordings, 1)
            for name in [f"gpu-{number:02}"]
        }

    def start(self) -> None:
        self.start_coordinator()
        self.start_agents()

    def start_agents(self) -> None:
        for machine in self.machines.values():
            self.callback(machine.stop)
            machine.boot(OLD)
        eventually(
            lambda: (
                sum(node["online"] for node in self.nodes().values())
                == len(self.machines)
            )
        )

    def start_coordinator(self) -> None:
        self.coordinator = self.enter_context(
            Daemon(
                self.folder / "coordinator.log",
                *("gpugate-coordinator", "--listen", self.env["GPUGATE_COORDINATOR"]),
                *("--metrics-listen", f"{self.address}:17421"),
                *("--state-dir", self.folder / "coordinator"),
                *self.coordinator_flags,
            )
        )

        def serving() -> bool:
            self.coordinator.assert_alive()
            return self.cli("runs", status=None).returncode == 0

        eventually(serving)

    def start_standby(self) -> tuple[Daemon, str]:
        """Another coordinator with the same flags, and its host, on which it has the same ports."""
        host = private_address()
        standby = self.enter_context(
            Daemon(
                self.folder / f"{host}.log",
                *("gpugate-coordinator", "--state-dir", self.folder / host),
                *("--listen", f"{host}:17420", "--metrics-listen", f"{host}:17421"),
                *(
                    str(flag).replace(f"{self.address}:", f"{host}:")
                    for flag in self.coordinator_flags
                ),
            )
        )
        eventually(lambda: "the leader is" in standby.output())
        return standby, host

    def cli(self, *words, status: int | None = 0):
        return run("gpugate", *words, status=status, env=self.env)

    def json(self, *words, status: int = 0) -> dict:
        return json.loads(self.cli(*words, "--format=json", status=status).stdout)

    def start_cli(self, *words) -> Daemon:
        return self.enter_context(
            Daemon(self.folder / "cli.log", "gpugate", *words, env=self.env)
        )

    def nodes(self) -> dict[str, dict]:
        return {node["name"]: node for node in self.json("nodes")["nodes"]}

    def held(self) -> set[str]:
        return {name for name, node in self.nodes().items() if node["held_by"]}

    def on(self, driver: str) -> set[str]:
        return {
            name
            for name, machine in self.machines.items()
            if machine.drivers[-1] == driver
        }

    def touched(self) -> set[str]:
        return {
            name for name, machine in self.machines.items() if machine.drivers != [OLD]
        }


def gpus(*numbers: int) -> set[str]:
    return {f"gpu-{number:02}" for number in numbers}


def nodes_that_are(state: str, rollout: dict) -> set[str]:
    return {
        node["name"]
        for node in rollout["nodes"]
        if node["state"] == f"ROLLOUT_NODE_STATE_{state}"
    }
