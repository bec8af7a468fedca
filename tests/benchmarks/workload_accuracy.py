#!/usr/bin/env python3
"""Holds the gate on workloads to its targets, on an idle GPU with PyTorch. Exits with 1 if it misses one.

tests/benchmarks/workload_accuracy.py build/bin/gpugate [--repeats 10] [CASE...]
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
TRAIN = [sys.executable, str(EXAMPLES / "train.py"), "--logits", "logits.npy"]
DECODE = [sys.executable, str(EXAMPLES / "decode.py")]
# The training example, which then holds 15% more GPU memory and alters one of its logits.
SPOILED = f"""
import runpy, sys, time, numpy, torch
sys.path.insert(0, {str(EXAMPLES)!r})
sys.argv = {TRAIN[1:]!r}
runpy.run_path(sys.argv[0])
free, total = torch.cuda.mem_get_info()
with torch.cuda.stream(torch.cuda.Stream()):  # So that no cached block serves.
    more = torch.empty(int(0.15 * (total - free)), dtype=torch.uint8, device="cuda")
time.sleep(0.3)
logits = numpy.load("logits.npy")
logits[17, 4321] += 0.25
numpy.save("logits.npy", logits)
"""


class Bench:
    def __init__(self, gpugate: str, folder: str, repeats: int):
        self.gpugate, self.folder, self.repeats = gpugate, folder, repeats
        self.baselines = set()

    def run(self, *words) -> dict:
        start = time.monotonic()
        finished = subprocess.run(
            [self.gpugate, words[0], "--format=json", *words[1:]],
            capture_output=True,
            text=True,
            check=False,
            cwd=self.folder,
        )
        if finished.returncode == 2:
            sys.exit(finished.stderr)
        report = json.loads(finished.stdout)
        verdict = report.get("verdict", {})
        doubts = {
            one["benchmark"][
                "name"
            ]: f"{one['slowdown']:+.1%} in {one['candidate_trials']}"
            for one in verdict.get("comparisons", [])
            if one["assessment"] in ("ASSESSMENT_REGRESSED", "ASSESSMENT_SUSPECT")
            or one["candidate_trials"] > 5
        }
        print(
            f"{verdict.get('outcome')} in {time.monotonic() - start:.0f} s",
            doubts,
            flush=True,
        )
        return report

    def check(self, name: str, command: list[str]) -> dict:
        words = ["check", "--state-dir=state", f"--name={name}"]
        words += ["--output=logits.npy", "--"] if name == "train" else ["--"]
        if name not in self.baselines:
            self.baselines.add(name)
            self.run(*words, *(TRAIN if name == "train" else DECODE))
        return self.run(*words, *command)["verdict"]

    def outcomes(self, name: str, command: list[str]) -> list[str]:
        return [self.check(name, command)["outcome"] for _ in range(self.repeats)]

    def cost(self) -> bool:
        """A training step takes at most 1.01 times as long as it does alone"""
        command = [*TRAIN, "--steps=60"]
        ratios = []
        for number in range(self.repeats):
            lines = subprocess.check_output(
                command, text=True, cwd=self.folder
            ).splitlines()
            alone = [float(line.split()[2]) for line in lines if "step_time" in line]
            config = {"workloads": [{"name": "cost", "command": command}]}
            Path(self.folder, "cost.yaml").write_text(json.dumps(config))
            (trial,) = self.run("bench", "--config=cost.yaml", "workload/cost")[
                "trials"
            ]
            (watched,) = [
                one["samples"]
                for one in trial["measurements"]
                if one["benchmark"]["name"].endswith("/step_time")
            ]
            ratios.append(statistics.median(watched) / statistics.median(alone[6:]))
            print(f"round {number}: {ratios[-1]:.4f}", flush=True)
        return statistics.median(ratios) <= 1.01

    def train(self) -> bool:
        """Unchanged training passes every time"""
        return set(self.outcomes("train", TRAIN)) == {"OUTCOME_PASS"}

    def decode(self) -> bool:
        """Unchanged decoding never fails"""
        return "OUTCOME_FAIL" not in self.outcomes("decode", DECODE)

    def spoiled(self) -> bool:
        """15% more GPU memory fails, and one altered element is found"""
        verdict = self.check("train", [sys.executable, "-c", SPOILED])
        print(verdict["failures"])
        return "element [17, 4321]" in str(verdict["failures"]) and any(
            one["benchmark"]["name"].endswith("/gpu_memory")
            and one["assessment"] == "ASSESSMENT_REGRESSED"
            for one in verdict["comparisons"]
        )

    def blocking(self) -> bool:
        """CUDA_LAUNCH_BLOCKING=1 fails decoding, and bisect names it"""
        settings = {"CUDA_LAUNCH_BLOCKING": 1, "NCCL_ALGO": "Ring"}
        Path(self.folder, "bad.yaml").write_text(
            json.dumps({"stacks": [{"name": "bad", "settings": settings}]})
        )
        report = self.run(
            "bisect", "--config=bad.yaml", "--good=default", "--bad=bad", "--", *DECODE
        )
        return [one["component"] for one in report["culprits"]] == [
            "CUDA_LAUNCH_BLOCKING"
        ]


def main() -> int:
    cases = ["cost", "train", "spoiled", "decode", "blocking"]
    parser = argparse.ArgumentParser()
    parser.add_argument("gpugate")
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("cases", nargs="*", help=f"Some of {cases}")
    options = parser.parse_intermixed_args()
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(str(Path(options.gpugate).resolve()), folder, options.repeats)
        for case in (getattr(bench, name) for name in options.cases or cases):
            is_met = case()
            print("met:   " if is_met else "MISSED:", case.__doc__, flush=True)
            missed |= not is_met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
