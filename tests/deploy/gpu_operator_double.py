"""Stands in for NVIDIA's GPU Operator 26.7, with a reboot for a driver pod.

It has the upgrade state machine with its limits, and the controller that gives each node to an
NVIDIADriver, which wakes only for the changes that the real one watches.
"""

import collections
import math
from itertools import pairwise

from cluster import Cluster
from fleet import OLD, Fleet
from support import Controller

NODES = "/api/v1/nodes"
POLICIES = "/apis/nvidia.com/v1/clusterpolicies"
DRIVERS = "/apis/nvidia.com/v1alpha1/nvidiadrivers"
GPU_CLUSTERS = "/apis/nvidia.com/v1alpha1/gpuclusters"

STATE = "nvidia.com/gpu-driver-upgrade-state"
SKIP = "nvidia.com/gpu-driver-upgrade.skip"
OWNER = "nvidia.com/gpu-operator.driver.owner"
WAS_CORDONED = "nvidia.com/gpu-driver-upgrade.node-initial-state.unschedulable"

TOLERATIONS = [{"key": "gpugate/rollout", "operator": "Exists"}]

NEXT_STATE = dict(
    pairwise(
        [
            "upgrade-required",
            "cordon-required",
            "wait-for-jobs-required",
            "pod-deletion-required",
            "drain-required",
            "pod-restart-required",
            "validation-required",
            "uncordon-required",
            "upgrade-done",
        ]
    )
)


def define_kinds(cluster: Cluster) -> None:
    """With the defaults and the rule that a rollout can run into."""

    def fields(**properties) -> dict:
        return {
            "type": "object",
            "x-kubernetes-preserve-unknown-fields": True,
            "properties": properties,
        }

    limits = fields(
        maxParallelUpgrades={"type": "integer", "default": 1},
        maxUnavailable={"x-kubernetes-int-or-string": True, "default": "25%"},
    )
    policy = fields(spec=fields(driver=fields(upgradePolicy=limits)))
    driver = fields(
        default={"type": "boolean", "default": False},
        nodeSelector={"type": "object", "additionalProperties": {"type": "string"}},
    )
    driver["x-kubernetes-validations"] = [
        {
            "rule": "!self.default || !has(self.nodeSelector) || self.nodeSelector.size() == 0"
        }
    ]
    cluster.define(
        "nvidia.com", "v1", "ClusterPolicy", "clusterpolicies", "Cluster", policy
    )
    cluster.define(
        "nvidia.com",
        "v1alpha1",
        "NVIDIADriver",
        "nvidiadrivers",
        "Cluster",
        fields(spec=driver),
    )
    cluster.define("nvidia.com", "v1alpha1", "GPUCluster", "gpuclusters", "Cluster")


def cluster_policy(**limits) -> dict:
    """The fields of one that is ready for a rollout."""
    driver = {
        "repository": "example.com/nvidia",
        "image": "driver",
        "version": OLD,
        "upgradePolicy": {"autoUpgrade": True} | limits,
    }
    return {
        "apiVersion": "nvidia.com/v1",
        "kind": "ClusterPolicy",
        "spec": {"daemonsets": {"tolerations": TOLERATIONS}, "driver": driver},
    }


def is_tainted(node: dict) -> bool:
    return any(
        (taint["key"], taint["effect"]) == ("gpugate/rollout", "NoSchedule")
        for taint in node["spec"].get("taints", [])
    )


def is_unavailable(node: dict) -> bool:
    return node["spec"].get("unschedulable", False) or any(
        condition["type"] == "Ready" and condition["status"] != "True"
        for condition in node["status"].get("conditions", [])
    )


def free_slots(nodes: dict[str, dict], limits: dict) -> int:
    """How many more nodes may start to upgrade. A failed upgrade is still in progress."""
    states = collections.Counter(
        node["metadata"]["labels"][STATE] for node in nodes.values()
    )
    in_progress = len(nodes) - states["upgrade-done"] - states["upgrade-required"]
    most = limits["maxUnavailable"]
    if isinstance(most, str):
        most = math.ceil(int(most.removesuffix("%")) * len(nodes) / 100)
    unavailable = sum(map(is_unavailable, nodes.values())) + states["cordon-required"]
    parallel = limits["maxParallelUpgrades"]
    return min(parallel - in_progress if parallel else len(nodes), most - unavailable)


class GpuOperator(Controller):
    def __init__(self, cluster: Cluster, fleet: Fleet):
        self.cluster = cluster
        self.machines = fleet.machines
        # The version of each node's driver pod.
        self.pods = dict.fromkeys(fleet.machines, OLD)
        self.stalled: set[str] = set()  # Their new pod is slow to start.
        # Nodes, and a version whose pod fails there.
        self.crashing: set[tuple[str, str]] = set()
        # What it saw.
        self.evicted: set[str] = set()
        self.evicted_in_service: set[str] = set()
        self.most_out = 0
        self._slots = 0
        self._watched = None

    def reconcile(self) -> None:
        # Nodes first: a version is never older than the labels that it is read with.
        nodes = self.cluster.items(NODES)
        self.most_out = max(self.most_out, sum(map(is_tainted, nodes.values())))
        policies = list(self.cluster.items(POLICIES).values())
        driver = policies[0]["spec"]["driver"] if policies else None
        if not driver or driver.get("useNvidiaDriverCRD"):
            self._follow_owners(nodes, self.cluster.items(DRIVERS))
        elif driver.get("version"):
            # Otherwise the image is the one that OLM gave the operator, and never changes.
            if not (driver.get("repository") and driver.get("image")):
                return
            self._slots = free_slots(nodes, driver["upgradePolicy"])
            for name, node in nodes.items():
                self._step(name, node, driver["version"])

    def _evict(self, name: str, node: dict) -> None:
        self.evicted.add(name)
        if not is_tainted(node):
            self.evicted_in_service.add(name)

    def _follow_owners(self, nodes: dict[str, dict], drivers: dict[str, dict]) -> None:
        """A node that changes owner changes DaemonSet, and that takes no state machine."""
        watched = {
            name: driver["metadata"]["generation"] for name, driver in drivers.items()
        }
        for name, node in nodes.items():
            labels = node["metadata"]["labels"]
            spec = drivers.get(labels.get(OWNER), {}).get("spec", {})
            watched["node", name] = [
                labels.get(key) for key in (OWNER, *spec.get("nodeSelector", {}))
            ]
            if spec and self.pods[name] != spec["version"]:
                self._evict(name, node)
                self.recreate_pod(name, spec["version"])
        if watched != self._watched:
            self._watched = watched
            self._assign_owners(nodes, drivers)

    def _assign_owners(self, nodes: dict[str, dict], drivers: dict[str, dict]) -> None:
        specs = {name: driver["spec"] for name, driver in drivers.items()}
        owners = {
            name: [
                owner
                for owner, spec in specs.items()
                if not spec["default"]
                and spec.get("nodeSelector", {}).items()
                <= node["metadata"]["labels"].items()
            ]
            or [owner for owner, spec in specs.items() if spec["default"]]
            or [None]
            for name, node in nodes.items()
        }
        # One conflict leaves every node as it is.
        if all(len(found) == 1 for found in owners.values()):
            for name, (owner,) in owners.items():
                if nodes[name]["metadata"]["labels"].get(OWNER) != owner:
                    self.cluster.call(
                        "PATCH",
                        f"{NODES}/{name}",
                        {"metadata": {"labels": {OWNER: owner}}},
                    )

    def recreate_pod(self, name: str, version: str) -> None:
        self.pods[name] = version
        if (name, version) in self.crashing:
            self.machines[name].stop()
        else:
            self.machines[name].boot(version)

    def _step(self, name: str, node: dict, version: str) -> None:
        labels = node["metadata"]["labels"]
        state = labels[STATE]
        following = NEXT_STATE.get(state)
        spec, annotations = {}, {}
        cordoned = node["spec"].get("unschedulable")
        match state:
            case "upgrade-done" if self.pods[name] != version:
                following = "upgrade-required"
                if cordoned:
                    annotations[WAS_CORDONED] = "true"
            case "upgrade-required":
                if labels.get(SKIP) == "true" or (self._slots <= 0 and not cordoned):
                    return
                self._slots -= 1
            case "cordon-required":
                spec["unschedulable"] = True
            case "pod-deletion-required":
                self._evict(name, node)
            case "pod-restart-required" if name in self.stalled:
                return
            case "pod-restart-required" if self.pods[name] != version:
                self.recreate_pod(name, version)
                return
            case "pod-restart-required" if (name, version) in self.crashing:
                following = "upgrade-failed"
            case "validation-required" if WAS_CORDONED in node["metadata"].get(
                "annotations", {}
            ):
                following = "upgrade-done"
                annotations[WAS_CORDONED] = None
            case "uncordon-required":
                spec["unschedulable"] = None
        if following:
            metadata = {"labels": {STATE: following}, "annotations": annotations}
            self.cluster.call(
                "PATCH", f"{NODES}/{name}", {"metadata": metadata, "spec": spec}
            )
