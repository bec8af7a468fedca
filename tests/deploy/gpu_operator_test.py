"""`gpugate rollout` against a real API server, with only the documented rights."""

import json
import unittest

from cluster import Cluster
from fleet import GOOD, H100, H200, OLD, SLOW, Fleet, gpus, nodes_that_are
from gpu_operator_double import (
    DRIVERS,
    GPU_CLUSTERS,
    NODES,
    OWNER,
    POLICIES,
    SKIP,
    STATE,
    TOLERATIONS,
    GpuOperator,
    cluster_policy,
    define_kinds,
    is_tainted,
)
from support import BUILD, REPO, eventually

TWENTY = [H100] * 14 + [H200] * 6
FIRST_WAVE = gpus(1, 2, 15, 16)
NO_LIMITS = {"maxParallelUpgrades": 0, "maxUnavailable": "100%"}
POLICY = f"{POLICIES}/cluster-policy"


class GpuOperatorTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.cluster = cluster = cls.enterClassContext(Cluster())
        define_kinds(cluster)
        cluster.kubectl(
            "create", "-f", REPO / "packaging/rollout/gpu-operator/role.yaml"
        )
        cluster.kubectl(
            "create",
            "clusterrolebinding",
            "roller",
            "--clusterrole=gpugate-rollout",
            "--user=roller",
        )

    def start(self, recordings: list[str], in_pod=False, **limits) -> None:
        """`in_pod` has gpugate call the API server itself, and not through kubectl."""
        for path in (
            NODES,
            POLICIES,
            DRIVERS,
            GPU_CLUSTERS,
            "/api/v1/namespaces/default/pods",
        ):
            self.cluster.call("DELETE", f"{path}?gracePeriodSeconds=0")
        self.fleet = self.enterContext(Fleet(recordings))
        if in_pod:
            self.kube = ()
            self.fleet.env |= self.cluster.pod_env("roller") | {
                "PATH": f"{BUILD / 'bin'}"
            }
        else:
            self.kube = ("--kubeconfig", self.cluster.kubeconfig, "--context=roller")
            self.fleet.env |= self.cluster.env
        self.fleet.start()
        for name in self.fleet.machines:
            self.cluster.create(
                NODES, name, {"nvidia.com/gpu.present": "true", STATE: "upgrade-done"}
            )
        self.policy = cluster_policy(**limits)
        self.cluster.create(POLICIES, "cluster-policy", **self.policy)
        self.operator = self.enterContext(GpuOperator(self.cluster, self.fleet))

    def helm_sets_version(self, version: str) -> None:
        """As the operator's own chart does."""
        chart = self.fleet.folder / "chart"
        (chart / "templates").mkdir(parents=True, exist_ok=True)
        (chart / "Chart.yaml").write_text(
            "{apiVersion: v2, name: operator, version: 1.0.0}"
        )
        self.policy["spec"]["driver"]["version"] = version
        (chart / "templates/policy.yaml").write_text(
            json.dumps(self.policy | {"metadata": {"name": "cluster-policy"}})
        )
        self.cluster.helm("upgrade", "--install", "operator", chart)

    def tearDown(self):
        self.assertEqual(self.operator.evicted_in_service, set())

    def words(self, driver: str, *flags) -> tuple:
        # Controls would more than double the time, and are tested on a fake clock.
        flags += ("--no-controls",)
        return ("rollout", "--driver", driver, "--trials=4", *self.kube, *flags)

    def roll_out(self, driver: str, *flags, status=0) -> dict:
        return self.fleet.json(*self.words(driver, *flags), status=status)

    def take_up(self, action: str, *flags, status=0) -> dict:
        return self.fleet.json("rollout", action, 1, *self.kube, *flags, status=status)

    def refusal(self, driver: str = GOOD, *flags) -> str:
        return self.fleet.cli(*self.words(driver, *flags), status=2).stderr

    def nodes(self, condition) -> set[str]:
        return {
            name for name, node in self.cluster.items(NODES).items() if condition(node)
        }

    def skipped(self) -> set[str]:
        return self.nodes(lambda node: SKIP in node["metadata"]["labels"])

    def owned_by(self, driver: str) -> set[str]:
        return self.nodes(lambda node: node["metadata"]["labels"].get(OWNER) == driver)

    def cordoned(self) -> set[str]:
        return self.nodes(lambda node: node["spec"].get("unschedulable"))

    def reason(self, name: str) -> str:
        return self.cluster.get(f"{NODES}/{name}")["metadata"]["annotations"][
            "gpugate/reason"
        ]

    def patch(self, path: str, **fields) -> None:
        self.assertTrue(self.cluster.call("PATCH", path, fields))

    def add_driver(self, name: str, **spec) -> None:
        self.patch(POLICY, spec={"driver": {"useNvidiaDriverCRD": True}})
        spec = {"tolerations": TOLERATIONS} | spec
        self.cluster.create(
            DRIVERS,
            name,
            apiVersion="nvidia.com/v1alpha1",
            kind="NVIDIADriver",
            spec=spec,
        )

    def assert_left_no_trace(self) -> None:
        self.assertEqual(self.nodes(is_tainted), set())
        self.assertEqual(self.skipped(), set())
        self.assertEqual(
            self.nodes(
                lambda node: "gpugate/" in str(node["metadata"].get("annotations"))
            ),
            set(),
        )
        self.assertEqual(
            self.nodes(
                lambda node: node["metadata"]["labels"][STATE] != "upgrade-done"
            ),
            set(),
        )
        self.assertEqual(self.fleet.held(), set())

    def test_a_good_driver_reaches_every_node_though_the_rollout_is_killed_in_mid_wave(
        self,
    ):
        self.start(TWENTY, **NO_LIMITS)
        everybody = set(self.fleet.machines)
        other_taint = {"key": "team", "value": "ml", "effect": "NoSchedule"}
        self.patch(
            f"{NODES}/gpu-02", spec={"unschedulable": True, "taints": [other_taint]}
        )
        self.operator.stalled = gpus(4)

        first = self.fleet.start_cli(*self.words(GOOD, "--max-unavailable=9"))
        eventually(lambda: first.assert_alive() or "gpu-03" in self.fleet.on(GOOD))
        first.kill()
        self.assertEqual(self.fleet.json("rollout", "status")["batch"]["wave"], 2)
        self.assertEqual(self.nodes(is_tainted), gpus(3, 4, 5, 6, 7, 17, 18))
        # The operator did not see this cordon when the version changed, and will lift it.
        self.patch(f"{NODES}/gpu-20", spec={"unschedulable": True})
        self.operator.stalled = set()

        rollout = self.take_up("resume")
        self.assertEqual(rollout["state"], "ROLLOUT_STATE_DONE")
        self.assertEqual(nodes_that_are("UPGRADED", rollout), everybody)
        for machine in self.fleet.machines.values():
            self.assertEqual(machine.drivers, [OLD, GOOD])
        self.assertTrue(
            all(node["verdict"] and node["pair_verdict"] for node in rollout["nodes"])
        )
        self.assertLessEqual(self.operator.most_out, 9)
        self.assertEqual(self.cordoned(), gpus(2, 20))
        self.assertEqual(
            self.cluster.get(f"{NODES}/gpu-02")["spec"]["taints"], [other_taint]
        )
        self.assert_left_no_trace()

    def test_a_bad_driver_stops_at_the_first_wave_and_its_rollback_returns_that_wave(
        self,
    ):
        self.start(TWENTY, in_pod=True, maxParallelUpgrades=2)
        # No number of failed nodes excuses a model as a whole.
        rollout = self.roll_out(SLOW, "--max-failed-nodes=20", status=1)
        self.assertIn("gemm/bf16/8192 regressed", rollout["reason"])
        self.assertEqual(self.fleet.touched(), FIRST_WAVE)
        self.assertEqual(self.nodes(is_tainted), FIRST_WAVE)
        self.assertEqual(self.cordoned(), set())
        self.assertEqual(self.skipped(), set(self.fleet.machines) - FIRST_WAVE)
        self.assertIn(
            "rollout 1: stopped: gemm/bf16/8192 regressed", self.reason("gpu-15")
        )
        self.assertIn(
            "gemm/bf16/8192",
            self.fleet.cli("verdict", rollout["verdict"], status=1).stdout,
        )
        self.assertIn("rollout 1 has the cluster's ClusterPolicy", self.refusal())

        baseline = rollout["nodes"][0]["baseline_run"]
        rollout = self.take_up("rollback")
        self.assertEqual(rollout["state"], "ROLLOUT_STATE_ROLLED_BACK")
        self.assertEqual(nodes_that_are("RESTORED", rollout), FIRST_WAVE)
        self.assertEqual(
            self.fleet.json("verdict", rollout["nodes"][0]["verdict"])["baseline_runs"],
            [baseline],
        )
        self.assertEqual(self.fleet.on(OLD), set(self.fleet.machines))
        self.assertEqual(self.cluster.get(POLICY)["spec"]["driver"]["version"], OLD)
        self.assert_left_no_trace()
        self.assertEqual(self.operator.evicted, FIRST_WAVE)

    def test_a_node_that_never_comes_back_stops_it(self):
        self.start(TWENTY, in_pod=True, **NO_LIMITS)
        self.fleet.machines["gpu-16"].events[GOOD] = None
        rollout = self.roll_out(GOOD, "--upgrade-timeout=3s", "--no-pairs", status=1)
        self.assertEqual(rollout["state"], "ROLLOUT_STATE_STOPPED")
        self.assertIn(
            f"failed: it was not back with driver {GOOD}", self.reason("gpu-16")
        )
        self.assertEqual(self.nodes(is_tainted), FIRST_WAVE)

        # An abort lets no node take the driver, and returns none to service.
        self.assertEqual(
            self.fleet.json("rollout", "abort", 1)["state"], "ROLLOUT_STATE_ABORTED"
        )
        self.assertEqual(self.nodes(is_tainted), FIRST_WAVE)
        self.assertEqual(self.fleet.held(), FIRST_WAVE)
        self.assertEqual(self.skipped(), set(self.fleet.machines) - FIRST_WAVE)
        self.assertLessEqual(self.fleet.touched(), FIRST_WAVE)

    def test_a_rollback_revives_a_node_whose_driver_pod_failed(self):
        self.start([H100] * 2)
        self.operator.crashing = {("gpu-02", GOOD)}
        self.assertIn(
            "gpu-02: the GPU Operator reports upgrade-failed",
            self.roll_out(GOOD, "--no-pairs", status=1)["reason"],
        )
        self.assertEqual(
            nodes_that_are("RESTORED", self.take_up("rollback")), gpus(1, 2)
        )
        self.assertEqual(self.cordoned(), set())
        self.assert_left_no_trace()

    def test_nodes_that_wait_behind_a_failed_upgrade_are_not_blamed(self):
        self.start([H100] * 5, in_pod=True)
        self.operator.crashing = {("gpu-03", GOOD)}
        flags = (
            "--waves=2,100%",
            "--max-unavailable=3",
            "--max-failed-nodes=1",
            "--no-pairs",
        )
        self.assertIn(
            "no other node while it reports upgrade-failed on gpu-03",
            self.fleet.cli(*self.words(GOOD, *flags), status=2).stderr,
        )
        self.assertEqual(
            nodes_that_are("SET_ASIDE", self.fleet.json("rollout", "status")), gpus(3)
        )

        self.patch(POLICY, spec={"driver": {"upgradePolicy": NO_LIMITS}})
        self.assertEqual(
            nodes_that_are("UPGRADED", self.take_up("resume")), gpus(1, 2, 4, 5)
        )

    def test_helm_can_still_change_the_version_after_a_rollout(self):
        self.start([H100] * 2)
        with self.operator.lock:
            self.cluster.call("DELETE", POLICY)
            self.helm_sets_version(OLD)
        self.addCleanup(self.cluster.helm, "uninstall", "operator")
        self.assertIn(
            f"set driver.version to {GOOD} in the GPU Operator's Helm values",
            self.roll_out(GOOD, "--no-pairs")["reason"],
        )
        for name in self.fleet.machines:
            self.patch(f"{NODES}/{name}", metadata={"labels": {SKIP: "true"}})
        self.helm_sets_version(SLOW)
        self.assertEqual(self.cluster.get(POLICY)["spec"]["driver"]["version"], SLOW)

    def test_a_held_node_that_changes_driver_anyway_stops_it(self):
        self.start([H100] * 4, **NO_LIMITS)
        self.fleet.cli("run", "--nodes=gpu-03", "--suite=full", "--trials=4", "--wait")
        self.operator.stalled = gpus(1)
        driving = self.fleet.start_cli(
            *self.words(GOOD, "--nodes=gpu-0[1-3]", "--no-pairs")
        )
        eventually(lambda: driving.assert_alive() or "gpu-02" in self.fleet.on(GOOD))
        with self.operator.lock:
            self.operator.recreate_pod("gpu-03", GOOD)
        self.assertEqual(driving.wait(), 1)
        self.assertIn(
            f"gpu-03: its driver changed from {OLD} to {GOOD} while it was held",
            driving.output(),
        )

        # It is too late for a fresh baseline, so its earlier run stands in.
        self.operator.stalled = set()
        rollout = self.take_up("resume")
        self.assertEqual(nodes_that_are("UPGRADED", rollout), gpus(1, 2, 3))
        verdict = self.fleet.json("verdict", rollout["nodes"][2]["verdict"])
        self.assertEqual(verdict["baseline_runs"], [1])
        # The node that was not chosen is still kept from the cluster's new version.
        self.assertEqual(self.fleet.on(OLD), gpus(4))
        self.assertEqual(self.skipped(), gpus(4))
        self.assertIn("from gpu-04", rollout["reason"])

    def test_nvidia_drivers_take_nodes_by_label_and_a_job_is_never_ended(self):
        self.start([H100] * 3)
        self.add_driver("old", version=OLD, default=True)
        self.add_driver("new", version=GOOD, nodeSelector={"gpugate/driver": GOOD})
        eventually(lambda: self.owned_by("old") == gpus(1, 2, 3))
        self.cluster.start_gpu_job("gpu-01")

        rollout = self.roll_out(GOOD, "--drain-timeout=1s", "--no-pairs", status=3)
        self.assertEqual(rollout["backend"], "ROLLOUT_BACKEND_NVIDIA_DRIVERS")
        self.assertEqual(nodes_that_are("DEFERRED", rollout), gpus(1))
        self.assertIn(
            "the pod default/train-gpu-01 has GPUs", rollout["nodes"][0]["reason"]
        )
        self.assertEqual(self.fleet.on(GOOD), gpus(2, 3))
        self.assertEqual(self.operator.evicted, gpus(2, 3))
        self.assertEqual(self.owned_by("new"), gpus(2, 3))
        self.assertEqual(self.nodes(is_tainted), set())

        self.take_up("rollback", "--drain-timeout=1h")
        self.assertEqual(self.fleet.on(OLD), gpus(1, 2, 3))
        self.assertEqual(
            self.nodes(lambda node: "gpugate/driver" in node["metadata"]["labels"]),
            set(),
        )
        self.assert_left_no_trace()

    def test_a_dry_run_and_a_refusal_change_nothing(self):
        self.start([H100] * 3)
        # The operator would give the nodes owners, and only gpugate's changes are in question.
        self.enterContext(self.operator.lock)
        self.patch(
            f"{NODES}/gpu-03",
            metadata={"labels": {SKIP: "true", STATE: "upgrade-failed"}},
        )
        self.assertIn(
            "upgrade-failed on gpu-03; repair that, or raise",
            self.refusal(GOOD, "--dry-run"),
        )
        self.patch(f"{NODES}/gpu-03", metadata={"labels": {STATE: "upgrade-done"}})
        self.patch(
            f"{NODES}/gpu-03/status",
            status={"conditions": [{"type": "Ready", "status": "Unknown"}]},
        )
        self.assertIn(
            "only 1 be cordoned or not ready (now: gpu-03)",
            self.refusal(GOOD, "--dry-run"),
        )
        self.patch(POLICY, spec={"driver": {"upgradePolicy": {"maxUnavailable": 2}}})
        before = self.cluster.items(NODES)
        plan = self.roll_out(GOOD, "--dry-run")
        self.assertEqual(nodes_that_are("PENDING", plan), gpus(1, 2))
        self.assertEqual(nodes_that_are("LEFT_OUT", plan), gpus(3))

        self.assertIn("a whole version", self.refusal("580"))
        # As OLM makes it, on OpenShift.
        self.patch(
            POLICY, spec={"driver": dict.fromkeys(("repository", "image", "version"))}
        )
        self.assertIn("has no spec.driver.repository", self.refusal())
        self.patch(POLICY, spec={"driver": {"upgradePolicy": {"autoUpgrade": False}}})
        self.assertIn("autoUpgrade", self.refusal())
        self.add_driver(
            "old", version=OLD, nodeSelector={"nvidia.com/gpu.present": "true"}
        )
        self.assertIn(f"no NVIDIADriver of version {GOOD}", self.refusal())
        self.add_driver(
            "for-a-model", version=GOOD, nodeSelector={"nvidia.com/gpu.product": "B200"}
        )
        self.assertIn(f"no NVIDIADriver of version {GOOD}", self.refusal())
        self.add_driver(
            "new", version=GOOD, nodeSelector={"driver": "new"}, tolerations=[]
        )
        self.assertIn("new and old would both select gpu-01", self.refusal())
        self.patch(f"{DRIVERS}/old", spec={"default": True, "nodeSelector": None})
        self.assertIn("NVIDIADriver new could not start", self.refusal())
        self.patch(POLICY, spec={"daemonsets": None})
        self.assertIn("to its spec.daemonsets.tolerations", self.refusal())
        self.cluster.call("DELETE", POLICY)
        self.cluster.create(
            GPU_CLUSTERS,
            "gpu-cluster",
            apiVersion="nvidia.com/v1alpha1",
            kind="GPUCluster",
            spec={},
        )
        self.assertIn(
            "the pods of the GPUCluster gpu-cluster could not start", self.refusal()
        )

        self.assertEqual(self.cluster.items(NODES), before)
        self.assertEqual(self.fleet.json("rollout", "list"), {"rollouts": []})


if __name__ == "__main__":
    unittest.main()
