"""The CPack archive, unpacked somewhere else and used with nothing of the build."""

import os
import re
import shlex
import tarfile
import unittest
from xml.etree import ElementTree

from fleet import OLD, SLOW_GEMM, replay
from support import BUILD, TOOLS, Daemon, eventually, private_address, run, scratch


@unittest.skipUnless(
    (BUILD / "lib/gpugate").is_dir(), "this build does not bundle its libraries"
)
class ArchiveTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = cls.enterClassContext(scratch())
        run(
            os.environ["GPUGATE_CPACK"],
            "--config",
            BUILD / "CPackConfig.cmake",
            "-B",
            folder,
        )
        (file,) = folder.glob("gpugate-*-linux-*.tar.gz")
        with tarfile.open(file) as archive:
            # This filter refuses a link that leads out of the archive.
            archive.extractall(folder / "moved here", filter="data")
            cls.owners = {member.uid for member in archive}
        (cls.root,) = (folder / "moved here").iterdir()

    def setUp(self):
        self.folder = self.enterContext(scratch())
        self.env = {"PATH": f"{self.root}/bin:/usr/bin:/bin", "HOME": str(self.folder)}

    def run_here(self, *words, status=0, **env):
        return run(*words, status=status, env=self.env | env, cwd=self.folder)

    def test_it_holds_five_programs_that_need_only_glibc(self):
        programs = sorted((self.root / "bin").iterdir())
        names = [
            "gpugate",
            "gpugate-agent",
            "gpugate-coordinator",
            "gpugate-runner",
            "gpugate-workload",
        ]
        self.assertEqual([program.name for program in programs], names)
        self.assertEqual(self.owners, {0})
        for program in programs:
            loaded = self.run_here(program, LD_TRACE_LOADED_OBJECTS="1").stdout
            self.assertIn(f"libstdc++.so.6 => {self.root}", loaded)
            for name, path in re.findall(r"(\S+) => (.*)", loaded):
                if not path.startswith(str(self.root)):
                    self.assertRegex(name, r"^lib(c|m|dl|rt|pthread|resolv|util)\.so")

    def test_its_own_runner_measures(self):
        table = self.run_here("gpugate", "bench", "host/gemm", "--trials=1").stdout
        self.assertRegex(table, r"host/gemm/fp64.*FLOP/s")

    def test_check_passes_and_then_catches_a_slowdown(self):
        machine = replay(self.folder, "here", OLD)
        self.run_here("gpugate", "check", **machine)
        self.assertIn("PASS", self.run_here("gpugate", "check", **machine).stdout)
        replay(self.folder, "here", OLD, events=SLOW_GEMM)
        self.assertIn(
            "FAIL: gemm/bf16/8192",
            self.run_here("gpugate", "check", status=1, **machine).stdout,
        )

    def test_the_ci_recipe_is_green_only_on_a_pass(self):
        config = self.folder / "stacks.yaml"
        config.write_text("stacks: [{name: next, settings: {NCCL_ALGO: Ring}}]")
        recipe = (
            self.root / "share/gpugate/ci/gate-stack",
            "default",
            "next",
            "--config",
            config,
        )
        machine = replay(self.folder, "here", OLD)
        self.assertIn("PASS", self.run_here(*recipe, **machine).stdout)
        replay(
            self.folder,
            "here",
            OLD,
            events="events {action: MISCOMPUTE benchmark: 'fma'}",
        )
        self.assertIn("FAIL", self.run_here(*recipe, status=1, **machine).stdout)
        self.assertTrue(
            ElementTree.parse(self.folder / "gpugate.xml").findall(".//failure")
        )
        self.assertIn(
            "could not", self.run_here(*recipe[:3], status=2, **machine).stdout
        )

    def test_the_units_commands_start_a_secured_fleet(self):
        address = private_address()
        etc = self.folder / "etc"
        self.run_here("gpugate", "credentials", "init", etc, "--host", address)

        def start(program: str, flags: str, **env) -> dict[str, str]:
            unit = (self.root / f"share/gpugate/systemd/{program}.service").read_text()
            places = {
                "\\\n": "",
                "/etc/gpugate": etc,
                "%S": self.folder,
                "0.0.0.0": address,
            }
            places |= {
                "/opt/gpugate": shlex.quote(str(self.root)),
                "$GPUGATE_FLAGS": flags,
            }
            for old, new in places.items():
                unit = unit.replace(old, str(new))
            settings = dict(re.findall(r"(?m)^(\w+)=(.*)", unit))
            env |= dict(
                word.split("=") for word in settings.get("Environment", "").split()
            )
            words = shlex.split(settings["ExecStart"])
            self.enterContext(
                Daemon(self.folder / f"{program}.log", *words, env=self.env | env)
            )
            return env

        start("gpugate-coordinator", f"--metrics-listen {address}:7421")
        client = start(
            "gpugate-agent", "--node gpu-1", GPUGATE_COORDINATOR=f"{address}:7420"
        )
        client["GPUGATE_TOKEN_FILE"] = str(etc / "viewer.token")
        eventually(
            lambda: (
                "gpu-1"
                in self.run_here("gpugate", "nodes", status=None, **client).stdout
            )
        )

    def test_bash_completes_commands_flags_and_choices(self):
        def complete(*words: str) -> list[str]:
            script = 'source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _gpugate "$1"; echo "${COMPREPLY[@]}"'
            file = self.root / "share/bash-completion/completions/gpugate"
            return self.run_here("bash", "-c", script, file, *words).stdout.split()

        self.assertEqual(complete("gpugate", "rol"), ["rollout"])
        self.assertEqual(complete("gpugate", "rollout", "re"), ["resume", "release"])
        self.assertEqual(
            complete("gpugate", "rollout", "--dry-run", "--max-u"),
            ["--max-unavailable"],
        )
        self.assertEqual(
            complete("gpugate", "rollout", "status", "--format", ""),
            ["table", "json", "markdown", "junit", "html"],
        )
        self.assertEqual(complete("gpugate", "gate", "--format", "=", "ju"), ["junit"])
        self.assertEqual(complete("gpugate", "gate", "--policy", ""), [])
        self.assertEqual(complete("gpugate-agent", "--state"), ["--state-dir"])

    def test_its_chart_has_the_dashboards(self):
        chart = self.root / "share/gpugate/helm/gpugate"
        offline = ("--kubeconfig=/dev/null", "--set=dashboards.enabled=true")
        self.assertIn(
            "gpugate-dashboard-",
            self.run_here(TOOLS / "helm", "template", chart, *offline).stdout,
        )


if __name__ == "__main__":
    unittest.main()
