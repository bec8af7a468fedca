"""The chart and both images under a real kubelet. The GPU is replayed, and its operator is a stand-in."""

import json
import shutil
import unittest
from pathlib import Path
from types import SimpleNamespace

import yaml
from fleet import GOOD, INSTALLED_H100, OLD, replay, replay_without_gpus
from gpu_operator_double import (
    NODES,
    POLICIES,
    STATE,
    GpuOperator,
    cluster_policy,
    define_kinds,
    is_tainted,
)
from node import NODE, Node
from receiver import Receiver
from support import PATIENCE, REPO, eventually, run, scratch

API = "/api/v1/namespaces/default"
COORDINATOR = "gpugate-coordinator-0"
SPOOL = Path("/var/lib/gpugate")  # On the node, and in the agent's container.


class KubeletTest(unittest.TestCase):
    def test_the_chart(self):
        self.folder = self.enterContext(scratch())
        self.cluster = self.enterContext(Node())
        define_kinds(self.cluster)
        self.label(
            {
                "nvidia.com/gpu.present": "true",
                "nvidia.com/gpu.deploy.client": "true",
                STATE: "upgrade-done",
            }
        )
        self.values = {
            "image": {"registry": "localhost", "tag": "test", "pullPolicy": "Never"}
        }
        for step in (
            self.install,
            self.check_the_images,
            self.check_an_agent_with_no_gpu_measures_its_host_but_fails_helm_test,
            self.check_a_drain_accepts_the_pods,
            self.check_an_nri_agent_starts_again_until_it_has_a_gpu,
            self.check_the_coordinator_rolls_a_driver_out_from_its_pod,
            self.uninstall,
        ):
            print(step.__name__, flush=True)
            try:
                step()
            except AssertionError:
                print(self.cluster.kubectl("describe", "pods").stdout)
                raise

    def label(self, labels: dict) -> None:
        self.cluster.call("PATCH", f"{NODES}/{NODE}", {"metadata": {"labels": labels}})

    def helm(self, action: str, *flags):
        (self.folder / "values.yaml").write_text(yaml.safe_dump(self.values))
        return self.cluster.helm(
            action,
            "gpugate",
            REPO / "helm/gpugate",
            "--values",
            self.folder / "values.yaml",
            f"--timeout={PATIENCE}s",
            *flags,
        )

    def cli(self, *words, status=0):
        env = {
            "GPUGATE_CA": str(self.folder / "ca.crt"),
            "GPUGATE_TOKEN_FILE": str(self.folder / "operator.token"),
        }
        return run(
            "gpugate", *words, "--coordinator=localhost:7420", status=status, env=env
        )

    def json(self, *words) -> dict:
        """Empty while the coordinator is away."""
        return json.loads(self.cli(*words, "--format=json", status=None).stdout or "{}")

    def agent(self) -> dict:
        """The status of the agent's container."""
        pods = self.cluster.items(
            f"{API}/pods?labelSelector=app.kubernetes.io/component=agent"
        )
        statuses = [
            status
            for pod in pods.values()
            for status in pod["status"].get("containerStatuses", [])
        ]
        return next((status for status in statuses if status["name"] == "agent"), {})

    def install(self):
        notes = self.helm("install", "--wait").stdout
        commands = [line for line in notes.splitlines() if "get secret" in line]
        run("sh", "-ec", "\n".join(commands), cwd=self.folder, env=self.cluster.env)

    def check_the_images(self):
        def shell(pod: str, script: str) -> str:
            return self.cluster.kubectl("exec", pod, "--", "sh", "-ec", script).stdout

        self.assertEqual(
            shell("daemonset/gpugate-agent", "id -u; ls -A /usr/local/cuda/"), "65532\n"
        )
        self.assertIn(
            "CERTIFICATE",
            shell(COORDINATOR, "head -1 /etc/ssl/certs/ca-certificates.crt"),
        )
        for pod in (COORDINATOR, "daemonset/gpugate-agent"):
            self.assertIn("Read-only", shell(pod, "! touch /var/tmp/file 2>&1"))

    def check_an_agent_with_no_gpu_measures_its_host_but_fails_helm_test(self):
        eventually(
            lambda: self.json("nodes", "--nodes=nvidia.com/gpu.present=true").get(
                "nodes"
            )
        )
        self.cli("run", "host/gemm", "--trials=1", "--wait")
        self.assertIn("host/gemm/fp64", self.cli("results", 1).stdout)
        self.cli("backup", self.folder / "backup.db")
        self.cluster.helm("test", "gpugate", status=1)
        self.assertIn(
            "no online agent sees a GPU",
            self.cluster.kubectl("logs", "gpugate-test").stdout,
        )
        self.cluster.kubectl("delete", "pod", "gpugate-test")

    def check_a_drain_accepts_the_pods(self):
        drain = self.cluster.kubectl(
            "drain", NODE, "--ignore-daemonsets", "--dry-run=server"
        )
        self.assertIn(f"evicting pod default/{COORDINATOR}", drain.stdout)

    def check_an_nri_agent_starts_again_until_it_has_a_gpu(self):
        SPOOL.mkdir()
        shutil.chown(SPOOL, 65532, 65532)
        replay_without_gpus(SPOOL, INSTALLED_H100)
        self.values["agent"] = {
            "repository": "replaying-agent",
            "nri": True,
            "spoolHostPath": str(SPOOL),
            "extraArgs": ["--inventory-interval=1s"],
            "env": {
                "GPUGATE_RUNNER": "/opt/gpugate/bin/replay-runner",
                "GPUGATE_REPLAY": str(SPOOL / "script"),
            },
        }
        self.helm("upgrade")
        ended = eventually(lambda: self.agent().get("lastState", {}).get("terminated"))
        self.assertIn("no device was injected", ended["message"])
        self.assertFalse(self.agent()["ready"])
        replay(SPOOL, NODE, OLD, INSTALLED_H100)
        eventually(lambda: self.agent()["ready"])
        self.cluster.helm("test", "gpugate")

    def check_the_coordinator_rolls_a_driver_out_from_its_pod(self):
        run("gpugate", "credentials", "init", self.folder / "hook", "--host=localhost")
        receiver = self.enterContext(Receiver(credentials=self.folder / "hook"))
        secret = {
            "url": receiver.url,
            "secret": "a key",
            "ca.crt": (self.folder / "hook/ca.crt").read_text(),
        }
        self.cluster.create(f"{API}/secrets", "hook", stringData=secret)
        self.values["rollout"] = {"enabled": True}
        self.values["webhooks"] = [
            {
                "name": "on-call",
                "existingSecret": "hook",
                "signed": True,
                "caSecret": "hook",
            }
        ]
        self.helm("upgrade", "--wait")
        eventually(
            lambda: any(node["online"] for node in self.json("nodes").get("nodes", []))
        )

        self.cluster.create(POLICIES, "cluster-policy", **cluster_policy())
        machine = SimpleNamespace(
            boot=lambda driver: replay(SPOOL, NODE, driver, INSTALLED_H100)
        )
        with GpuOperator(
            self.cluster, SimpleNamespace(machines={NODE: machine})
        ) as operator:
            operator.stalled = {NODE}
            self.cli("rollout", "--driver", GOOD, "--trials=4", "--detach")
            eventually(lambda: operator.evicted)
            self.assertTrue(is_tainted(self.cluster.get(f"{NODES}/{NODE}")))
            # Its only node is the one that it has taken out of service.
            self.cluster.kubectl("delete", "pod", COORDINATOR)
            operator.stalled = set()
            (delivery,) = eventually(lambda: receiver.deliveries)
        self.assertTrue(delivery.is_signed_with("a key"))
        self.assertEqual(
            (delivery.json["state"], delivery.json["driver"]),
            ("ROLLOUT_STATE_DONE", GOOD),
        )
        self.assertFalse(is_tainted(self.cluster.get(f"{NODES}/{NODE}")))

    def uninstall(self):
        self.cluster.helm("uninstall", "gpugate", "--wait")
        eventually(lambda: not self.cluster.items(f"{API}/pods"))


if __name__ == "__main__":
    unittest.main()
