"""Users' own programs under gpugate, with small programs and no GPU."""

import array
import json
import os
import shutil
import signal
import struct
import sys
import unittest
from pathlib import Path

from fleet import H100, Fleet
from support import BUILD, Daemon, eventually, run, scratch

# These programs end at once, so their wall time and memory are all noise.
ONLY_PRINTED = "tolerances: [{benchmark: '*/wall_time', tolerance: 100000%}, {benchmark: '*/host_memory', tolerance: 1000%}]\n"
STEPS = 'echo "gpugate: step 900 ms"; for i in $(seq 120); do echo "gpugate: step ${STEP:-100} ms"; done'


def is_gone(pid_file: Path) -> bool:
    stat = Path("/proc", pid_file.read_text().strip(), "stat")
    try:
        return stat.read_text().rpartition(") ")[2].startswith("Z")
    except OSError:
        return True


def short_name(result: dict) -> str:
    return result["benchmark"]["name"].split("/", 2)[2]


def regressed(report: dict) -> set[str]:
    return {
        short_name(one)
        for one in report["verdict"]["comparisons"]
        if one["assessment"] == "ASSESSMENT_REGRESSED"
    }


def results_of(trial: dict) -> dict[str, dict]:
    return {short_name(result): result for result in trial["measurements"]}


class OnOneMachine(unittest.TestCase):
    def setUp(self):
        self.folder = self.enterContext(scratch())
        self.policy = self.folder / "policy.yaml"
        self.policy.write_text(ONLY_PRINTED)
        self.env = {"XDG_STATE_HOME": str(self.folder / "state")}

    def cli(self, *words, status: int, **env):
        return run(
            "gpugate",
            words[0],
            "--policy",
            self.policy,
            *words[1:],
            status=status,
            env=self.env | env,
            cwd=self.folder,
        )

    def check(self, script: str, *flags, status=0, **env) -> dict:
        return json.loads(
            self.cli(
                "check",
                "--format=json",
                *flags,
                "--",
                "sh",
                "-c",
                script,
                status=status,
                **env,
            ).stdout
        )

    def failure(self, script: str, *flags, **env) -> dict:
        (failure,) = self.check(script, *flags, status=1, **env)["verdict"]["failures"]
        return failure


class MetricsTest(OnOneMachine):
    def test_records_passes_in_five_trials_and_fails_in_three(self):
        first = self.check(STEPS)
        self.assertTrue(first["baseline_recorded"])
        results = results_of(first["trials"][0])
        self.assertEqual(
            set(results),
            {
                "wall_time",
                "host_memory",
                "gpu_memory",
                "step",
                "step/first",
                "step/p99",
            },
        )
        self.assertEqual(
            (set(results["step"]["samples"]), results["step/first"]["samples"]),
            ({0.1}, [0.9]),
        )
        passed = self.check(STEPS, STEP="103")["verdict"]
        self.assertEqual(
            {
                one["candidate_trials"]
                for one in passed["comparisons"]
                if short_name(one) == "step"
            },
            {5},
        )
        self.assertIn("used no GPU", str(passed["caveats"]))
        failed = self.check(STEPS, status=1, STEP="110")
        self.assertEqual(
            (regressed(failed), len(failed["verdict"]["candidate_runs"])), ({"step"}, 1)
        )

    def test_a_slow_tail_fails_though_the_median_stays(self):
        script = (
            STEPS + '; for i in 1 2 3; do echo "gpugate: step ${TAIL:-100} ms"; done'
        )
        self.check(script)
        self.assertEqual(
            regressed(self.check(script, status=1, TAIL="300")), {"step/p99"}
        )

    def test_samples_come_from_lines_as_programs_print_them(self):
        script = r"""printf '[rank0]: \033[32mgpugate: rate 8,120 tokens/s\033[0m\r\n' >&2; printf '10%%\r took 1.5e3ms\rgpugate: loss=-0.25'
            echo; echo 'gpugate: rate fast'; printf 'benchmark,unit,value\nserve,req/s,40\n' >r.csv"""
        (trial, *_) = self.check(
            script, "--metric", r"took ms took (\S+)ms", "--results", "r.csv"
        )["trials"]
        printed = {
            name: result["samples"]
            for name, result in results_of(trial).items()
            if "_" not in name
        }
        self.assertEqual(
            printed, {"rate": [8120], "took": [1.5], "loss": [-0.25], "serve": [40]}
        )
        self.assertIn('"gpugate: rate fast"', str(trial["notes"]))

    def test_a_loss_is_judged_by_difference_either_way(self):
        script = 'echo "gpugate: loss $LOSS"; echo "gpugate: errors ${ERRORS:-0}"'
        self.check(script, LOSS="-2")
        self.check(script, LOSS="-2.01")
        for loss in ("-2.5", "0"):
            self.assertEqual(
                regressed(self.check(script, status=1, LOSS=loss)), {"loss"}
            )
        self.assertEqual(
            regressed(self.check(script, status=1, LOSS="-2", ERRORS="1")), {"errors"}
        )
        self.policy.write_text(
            ONLY_PRINTED + "answers: [{benchmark: '*/loss', difference: 0.001}]"
        )
        self.assertEqual(
            regressed(self.check(script, status=1, LOSS="-2.01")), {"loss"}
        )
        self.assertEqual(self.failure(script, LOSS="nan")["kind"], "wrong_result")

    def test_noise_gets_more_trials_and_then_advice_but_no_failure(self):
        script = 'echo >>count; echo "gpugate: token $((100 + $(wc -l <count) * 7 % 5 * 12)) ms"'
        self.check(script)
        verdict = self.check(script, status=3)["verdict"]
        self.assertEqual(
            max(one["candidate_trials"] for one in verdict["comparisons"]), 33
        )
        self.assertRegex(
            verdict["advice"][0],
            r"smallest change that 33 trials could show is \+\d+.*set a tolerance of \d+%",
        )
        self.policy.write_text(ONLY_PRINTED + "workload_budget: 1s")
        self.check("sleep 0.25; " + script, "--name=slow", "--trials=3")
        verdict = self.check("sleep 0.25; " + script, "--name=slow", status=3)[
            "verdict"
        ]
        self.assertEqual(
            max(one["candidate_trials"] for one in verdict["comparisons"]), 5
        )

    def test_host_memory_counts_the_whole_tree(self):
        hold = f"{sys.executable} -c 'import os, time; x = b\"x\" * (100 << 20); time.sleep(0.4)'"
        (trial, *_) = self.check(f"{hold} & (setsid {hold} &); wait", "--trials=3")[
            "trials"
        ]
        self.assertGreater(results_of(trial)["host_memory"]["samples"][0], 200 << 20)

    def test_wall_time_allows_for_cudas_start_up_only_if_the_program_times_itself(self):
        shutil.copy(BUILD / "tests/libcudnn.so.9", self.folder / "libcuda.so.1")
        with_cuda = (
            f"{sys.executable} -S -c 'import ctypes; ctypes.CDLL(\"./libcuda.so.1\")'"
        )
        timed = "echo 'gpugate: step 1 ms'"
        for script, is_wider in {
            with_cuda: False,
            timed: False,
            f"{with_cuda}; {timed}": True,
        }.items():
            wall_time = results_of(self.check(script, "--trials=3")["trials"][0])[
                "wall_time"
            ]
            self.assertEqual(
                wall_time["benchmark"]["tolerance"] > 0.05, is_wider, script
            )

    def test_a_metric_that_is_no_longer_printed_is_no_pass(self):
        script = 'test -n "$QUIET" || echo "gpugate: step 1 s"'
        self.check(script)
        self.check(script, status=3, QUIET="1")
        self.assertIn(
            "matched no line",
            self.failure("true", "--metric", r"step s took (\d+)")["message"],
        )


class FailuresTest(OnOneMachine):
    def test_each_ending_is_a_failure_with_the_end_of_the_output(self):
        for script, kind, message in [
            (
                "seq 100000; printf 'no \\033[2J\\377 GPU' >&2; exit 3",
                "error",
                r"exited with status 3; .* 100000 \| no \\x1b\[2J\\xff GPU",
            ),
            ("kill -SEGV $$", "crash", "killed by signal 11"),
            (
                "echo waiting; sleep 600",
                "hang",
                "timed out after 300ms; its output ended: waiting",
            ),
        ]:
            with self.subTest(kind):
                self.env["XDG_STATE_HOME"] += "-" + kind
                failure = self.failure(
                    script, "--timeout=300ms" if kind == "hang" else "--trials=3"
                )
                self.assertEqual(failure["kind"], kind)
                self.assertRegex(failure["message"], message)

    def test_secrets_are_masked_wherever_they_would_be_stored(self):
        script = (
            'echo "$HF_TOKEN $2 https://me:opensesame@example.org tokens=8120"; exit 1'
        )
        self.cli(
            "check",
            "--",
            "sh",
            "-c",
            script,
            "-",
            "--api-key",
            "swordfish",
            status=1,
            HF_TOKEN="hunter22",
        )
        stored = b"".join(
            file.read_bytes()
            for file in (self.folder / "state").rglob("*")
            if file.is_file()
        )
        self.assertIn(b"*** *** https://me:***@example.org tokens=8120", stored)
        for secret in (b"hunter22", b"swordfish", b"opensesame"):
            self.assertNotIn(secret, stored)

    def test_no_process_outlives_the_command_a_cancel_or_gpugates_death(self):
        escape = "setsid sh -c 'echo $$ >pid.new; mv pid.new pid; exec sleep 600' & until test -e pid; do sleep 0.01; done"
        pid = self.folder / "pid"
        self.check("rm -f pid; " + escape, "--trials=3")
        self.assertTrue(is_gone(pid))
        for ending in (signal.SIGINT, signal.SIGKILL):
            pid.unlink()
            words = [
                "gpugate",
                "check",
                "--",
                "sh",
                "-c",
                f"cd {self.folder}; {escape}; wait",
            ]
            with Daemon(self.folder / "log", *words, env=self.env) as check:
                eventually(pid.exists)
                check.process.send_signal(ending)
                check.wait()
                eventually(lambda: is_gone(pid))

    def test_mistakes_are_refused_at_once(self):
        for words, cause in [
            (["--", "no-such-program"], "on PATH"),
            (["--"], "a command must follow --"),
            (["--output", "x.npy"], "need a command after --"),
            (["--metric", "step s", "--", "true"], "is not NAME UNIT REGEX"),
            (["--metric", r"step s \d+", "--", "true"], "needs one group"),
            (["--metric", "step s ((", "--", "true"], "is no regular expression"),
            (["--name", "a/b", "--", "true"], "the workload name"),
            (["--suite", "full", "--", "true"], "give one or the other"),
        ]:
            with self.subTest(words):
                self.assertIn(cause, self.cli("check", *words, status=2).stderr)

    def test_the_commands_words_reach_it_as_they_are(self):
        words = ["", "[a,b]", "--help", "--", "a b", "--format=json"]
        self.cli(
            "check",
            "--",
            "sh",
            "-c",
            'printf "%s\\n" "$@" >words',
            "-",
            *words,
            status=0,
        )
        self.assertEqual((self.folder / "words").read_text().split("\n")[:-1], words)


def npy(values, shape) -> bytes:
    header = (
        f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}, }}".ljust(
            117
        ).encode()
        + b"\n"
    )
    return (
        b"\x93NUMPY\1\0"
        + struct.pack("<H", len(header))
        + header
        + array.array("f", values).tobytes()
    )


def safetensors(**tensors) -> bytes:
    """In bfloat16, which is the top half of a float."""
    header, data = {"__metadata__": {"process": os.urandom(4).hex()}}, b""
    for name, values in tensors.items():
        stored = array.array("H", array.array("f", values).tobytes())[1::2].tobytes()
        header[name] = {
            "dtype": "BF16",
            "shape": [len(values)],
            "data_offsets": [len(data), len(data) + len(stored)],
        }
        data += stored
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


class OutputsTest(OnOneMachine):
    VALUES = tuple((i * 37 % 101) / 16 for i in range(300_000))

    def judge(self, name: str, *versions: bytes, status=0) -> dict | None:
        """The program writes each of the versions in turn."""
        for number, contents in enumerate(versions):
            (self.folder / f"version-{number}").write_bytes(contents)
        script = f"echo >>count; cp version-$(($(wc -l <count) % $VERSIONS)) {name}"
        report = self.check(
            script, "--output", name, status=status, VERSIONS=str(len(versions))
        )
        return report["verdict"]["answers"][0] if "verdict" in report else None

    def altered(self, index: int, value: float, noise=0.0) -> bytes:
        values = [
            one + noise * (i * 7919 % 13 - 6) for i, one in enumerate(self.VALUES)
        ]
        values[index] = value
        return npy(values, (500, 600))

    def test_one_altered_element_is_found_and_sized(self):
        original = npy(self.VALUES, (500, 600))
        self.judge("logits.npy", original)
        self.assertEqual(
            self.judge("logits.npy", original)["finding"], "FINDING_IDENTICAL"
        )
        index = 417 * 600 + 33
        altered = self.altered(index, self.VALUES[index] - 2**-10)
        self.assertIn(
            "element [417, 33] of the file differs by -0.0009766",
            self.judge("logits.npy", altered, status=1)["message"],
        )
        self.assertIn(
            "element [0, 7] of the file is NaN",
            self.judge("logits.npy", self.altered(7, float("inf")), status=1)[
                "message"
            ],
        )
        self.assertIn(
            "F32 [600, 500] where",
            self.judge("logits.npy", npy(self.VALUES, (600, 500)), status=1)["message"],
        )
        self.policy.write_text(ONLY_PRINTED + "answers: [{error: 0.01%}]")
        self.assertEqual(
            self.judge("logits.npy", altered)["finding"], "FINDING_CHANGED"
        )
        self.judge("logits.npy", self.altered(7, float("nan")), status=1)

    def test_the_baselines_own_differences_are_allowed_and_no_more(self):
        self.judge("out.npy", *(self.altered(0, 0, noise) for noise in (0, 1e-5, 2e-5)))
        self.assertEqual(
            self.judge("out.npy", self.altered(0, 0, 3e-5))["finding"],
            "FINDING_CHANGED",
        )
        self.assertIn(
            "many elements differ",
            self.judge("out.npy", self.altered(0, 0, 1e-2), status=1)["message"],
        )
        self.assertIn(
            "element [2, 0] of the file",
            self.judge("out.npy", self.altered(1200, 50, 1e-5), status=1)["message"],
        )

    def test_a_tensor_is_named_and_metadata_does_not_count(self):
        self.judge("w.safetensors", safetensors(big=self.VALUES, bias=[1, 2, 3]))
        self.assertEqual(
            self.judge("w.safetensors", safetensors(bias=[1, 2, 3], big=self.VALUES))[
                "finding"
            ],
            "FINDING_IDENTICAL",
        )
        found = self.judge(
            "w.safetensors", safetensors(big=self.VALUES, bias=[1, 2.5, 3]), status=1
        )
        self.assertIn("element [1] of bias differs by +0.5", found["message"])

    def test_text_is_its_numbers_and_words_and_anything_else_its_bytes(self):
        self.judge("loss.csv", b"step,loss\n1,0.5\n2,0.25\n")
        self.assertEqual(
            self.judge("loss.csv", b"\xef\xbb\xbfstep, loss\r\n1, 0.50\r\n2, 2.5e-1")[
                "finding"
            ],
            "FINDING_IDENTICAL",
        )
        self.assertIn(
            "element [3] of the file differs by +0.01",
            self.judge("loss.csv", b"step,loss\n1,0.5\n2,0.26\n", status=1)["message"],
        )
        self.judge("loss.csv", b"step,gain\n1,0.5\n2,0.25\n", status=1)
        self.judge("image.bin", bytes(9000))
        self.assertIn(
            "element [8000] of the file",
            self.judge("image.bin", bytes(8000) + b"\1" + bytes(999), status=1)[
                "message"
            ],
        )

    def test_an_output_that_never_had_one_form_is_no_pass(self):
        script = 'echo "id x$$ value $VALUE" > out.txt'
        self.check(script, "--output=out.txt", VALUE="1.5")
        report = self.check(script, "--output=out.txt", status=3, VALUE="nan")
        (gap,) = report["verdict"]["missing_evidence"]
        self.assertEqual(gap["kind"], "unsteady_output")

    def test_a_file_that_is_stale_or_cut_short_is_a_failure_and_is_left_alone(self):
        (self.folder / "old.npy").write_bytes(npy([1, 2], (3,)))
        self.assertIn(
            "did not write old.npy",
            self.failure("true", "--output", "old.npy")["message"],
        )
        self.assertIn(
            "is cut short",
            self.failure("cp old.npy new.npy", "--output", "new.npy")["message"],
        )


class StacksTest(OnOneMachine):
    """The program asks for its own copy of a library by its full path, as PyTorch does."""

    def setUp(self):
        super().setUp()
        for stack, speed in (("own", 100), ("old", 100), ("new", 150)):
            (self.folder / stack).mkdir()
            library = (
                (BUILD / "tests/libcudnn.so.9")
                .read_bytes()
                .replace(b"speed 000", b"speed %d" % speed)
            )
            (self.folder / stack / "libcudnn.so.9").write_bytes(library)
        (self.folder / "load.py").write_text(
            "import ctypes, os, time\n"
            "speed = ctypes.CDLL(os.path.abspath('own/libcudnn.so.9')).Speed\n"
            "speed.restype = ctypes.c_char_p\n"
            "print('gpugate: step', speed().split()[1].decode(), 'ms')\n"
            "time.sleep(float(os.environ.get('LINGER', 0)))\n"
        )
        self.command = ["--", sys.executable, "-S", "load.py"]

    def test_a_stack_applies_and_its_library_is_named(self):
        report = json.loads(
            self.cli(
                "check", "--format=json", "--against", "./new", *self.command, status=1
            ).stdout
        )
        self.assertEqual(regressed(report), {"step"})
        loaded = {
            trial["stack"]["name"]: trial["loaded_files"] for trial in report["trials"]
        }
        self.assertEqual(
            loaded,
            {
                "default": [f"{self.folder}/own/libcudnn.so.9"],
                "folder-new": [f"{self.folder}/new/libcudnn.so.9"],
            },
        )
        report = json.loads(
            self.cli(
                "bisect",
                "--format=json",
                "--good=./old",
                "--bad=./new",
                *self.command,
                status=1,
            ).stdout
        )
        self.assertEqual(
            [culprit["component"] for culprit in report["culprits"]], ["cudnn"]
        )

    def test_two_builds_of_one_version_differ(self):
        library = self.folder / "old/libcudnn.so.9"
        head, note, tail = library.read_bytes().partition(b"\3\0\0\0GNU\0")
        library.write_bytes(head + note + b"\x12\x34\x56\x78" + tail[4:])
        passed = self.cli("check", "--against", "./old", *self.command, status=0)
        self.assertRegex(passed.stdout, r"/cudnn +build \w+ -> build 12345678")

    def test_a_trial_that_escaped_its_stack_is_no_evidence(self):
        refused = self.cli(
            "check",
            "--against",
            "./new",
            "--",
            "env",
            "-u",
            "LD_AUDIT",
            *self.command[1:],
            status=2,
            LINGER="1",
        )
        self.assertIn("own/libcudnn.so.9 was loaded, but the stack has", refused.stderr)

    def test_bisect_names_a_setting(self):
        config = self.folder / "stacks.yaml"
        config.write_text(
            f"stacks: [{{name: bad, root: {self.folder}/old, "
            "settings: {CUDA_LAUNCH_BLOCKING: 1, NCCL_ALGO: Ring}}]"
        )
        command = [
            "--",
            "sh",
            "-c",
            'echo "gpugate: token $((100 + 100 * ${CUDA_LAUNCH_BLOCKING:-0})) ms"',
            "-",
            "--token=swordfish",
        ]
        text = self.cli(
            "bisect",
            "--good=default",
            "--bad=bad",
            "--config",
            config,
            *command,
            status=1,
        ).stdout
        self.assertTrue(text.startswith("FAIL: CUDA_LAUNCH_BLOCKING is to blame"), text)
        self.assertNotIn("swordfish", text)


class FleetTest(unittest.TestCase):
    def start(self, nodes: int, *workloads: dict, events="", flags=()):
        self.fleet = self.enterContext(Fleet([H100] * nodes))
        for name, machine in self.fleet.machines.items():
            own = [
                {"directory": str(machine.folder), "env": {"NODE": name}} | one
                for one in workloads
            ]
            (machine.folder / "config.yaml").write_text(json.dumps({"workloads": own}))
            machine.flags = ["--config", machine.folder / "config.yaml", *flags]
            machine.events["570.172.08"] = events
        self.fleet.env["MASTER_ADDR"] = self.fleet.address
        self.fleet.start()
        self.suite = self.fleet.folder / "suite.yaml"
        self.suite.write_text("name: mine\ninclude: workload\n")

    def measure(self, *flags, status=0) -> list[dict]:
        self.fleet.cli("run", "--suite", self.suite, "--wait", *flags, status=status)
        return self.fleet.json("results")["trials"]

    def test_a_gpu_whose_output_differs_from_its_peers_is_named(self):
        script = 'test "$CUDA_VISIBLE_DEVICES" = "$(cat ../odd)" && echo 1 2 4 >out.txt || echo 1 2 3 >out.txt'
        self.start(
            2,
            {
                "name": "sum",
                "scope": "gpu",
                "command": ["sh", "-c", script],
                "outputs": ["out.txt"],
            },
            events="gpus: 'GPU-b'",
        )
        (self.fleet.folder / "odd").write_text("GPU-gpu-02")
        self.measure("--trials=3")
        self.measure("--trials=3")
        (failure,) = self.fleet.json(
            "gate", "--baseline=run=1", "--candidate=run=2", status=1
        )["failures"]
        self.assertEqual(
            (failure["kind"], failure["subject"]["gpus"]),
            ("odd_output", ["GPU-gpu-02"]),
        )
        self.assertIn(
            "workload/sum/wall_time",
            self.fleet.cli("history", "workload/sum/wall_time").stdout,
        )

    def test_a_group_gets_torchruns_variables_and_one_failed_rank_fails_it(self):
        script = (
            'echo "$RANK $WORLD_SIZE $LOCAL_RANK $NODE $MASTER_ADDR:$MASTER_PORT" >>../ranks; '
            'test $RANK != 0 || echo "gpugate: rate 5 it/s"; test ! -e ../fail-$RANK'
        )
        self.start(
            2,
            {"name": "ddp", "scope": "group", "command": ["sh", "-c", script]},
            events="gpus: 'GPU-b'",
        )
        (trial,) = self.measure("--group=all", "--trials=1")
        self.assertEqual(
            (
                results_of(trial)["rate"]["samples"],
                len(results_of(trial)["rate"]["gpus"]),
            ),
            ([5], 4),
        )
        ranks, masters = zip(
            *sorted(
                line.rsplit(" ", 1)
                for line in (self.fleet.folder / "ranks").read_text().splitlines()
            )
        )
        self.assertEqual(
            ranks, ("0 4 0 gpu-01", "1 4 1 gpu-01", "2 4 0 gpu-02", "3 4 1 gpu-02")
        )
        (master,) = set(masters)
        self.assertRegex(master, rf"^{self.fleet.address}:\d+$")
        (self.fleet.folder / "fail-3").touch()
        (trial,) = self.measure("--group=all", "--trials=1", status=1)
        self.assertIn("exited with status 1", results_of(trial)["wall_time"]["message"])

    def test_only_the_nodes_own_config_defines_a_workload(self):
        self.start(1, {"name": "mine", "command": ["true"]})
        self.suite.write_text("name: theirs\ninclude: workload/reboot\n")
        self.assertIn(
            "no workload of this node's config",
            self.fleet.cli("run", "--suite", self.suite, "--wait", status=2).stderr,
        )
        self.fleet.cli("run", "--suite=all", "--trials=1", "--wait")
        self.assertNotIn("workload/", self.fleet.cli("results").stdout)

    def test_a_workload_cannot_read_the_agents_token(self):
        secrets = self.enterContext(scratch())
        (secrets / "token").write_text("a" * 64)
        (secrets / "beside").write_text("readable")
        script = f"cat {secrets}/beside >seen; cat {secrets}/token >>seen; ln {secrets}/token link; cat link >>seen; true"
        self.start(
            1,
            {"name": "spy", "command": ["sh", "-c", script]},
            flags=["--token-file", secrets / "token"],
        )
        self.fleet.cli(
            "run", "--suite", self.suite, "--wait", "--trials=1", status=None
        )
        (trial,) = self.fleet.json("results")["trials"]
        seen = self.fleet.machines["gpu-01"].folder / "seen"
        if "no Landlock" in results_of(trial)["wall_time"]["message"]:
            self.assertFalse(seen.exists())
        else:
            self.assertEqual(seen.read_text(), "readable")

    def test_a_listening_supervisor_runs_it_in_its_own_surroundings_until_a_cancel(
        self,
    ):
        folder = self.enterContext(scratch())
        self.enterContext(
            Daemon(
                folder / "log",
                "gpugate-workload",
                "--listen",
                folder / "socket",
                env={"STEP": "7"},
            )
        )
        script = f'echo "gpugate: step $STEP s"; test ! -e {folder}/hang || {{ echo $$ >pid.new; mv pid.new pid; sleep 600; }}'
        self.start(
            1,
            {
                "name": "boxed",
                "command": ["sh", "-c", script],
                "socket": str(folder / "socket"),
            },
        )
        (trial,) = self.measure("--trials=1")
        self.assertEqual(results_of(trial)["step"]["samples"], [7])
        (folder / "hang").touch()
        self.fleet.cli("run", "--suite", self.suite)
        pid = self.fleet.machines["gpu-01"].folder / "pid"
        eventually(pid.exists)
        self.fleet.cli("cancel", "2")
        eventually(lambda: is_gone(pid))


if __name__ == "__main__":
    unittest.main()
