"""Stands in for NVIDIA's GPU Operator: its upgrade state machine, with a reboot for a driver pod."""

from itertools import pairwise

from cluster import Cluster
from fleet import OLD, Fleet
from support import Controller

NODES = "/api/v1/nodes"
POLICIES = "/apis/nvidia.com/v1/clusterpolicies"
DRIVERS = "/apis/nvidia.com/v1alpha1/nvidiadrivers"

STATE = "nvidia.com/gpu-driver-upgrade-state"
SKIP = "nvidia.com/gpu-driver-upgrade.skip"
WAS_CORDONED = "nvidia.com/gpu-driver-upgrade.node-initial-state.unschedulable"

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


def is_tainted(node: dict) -> bool:
    return any(
        (taint["key"], taint["effect"]) == ("gpugate/rollout", "NoSchedule")
        for taint in node["spec"].get("taints", [])
    )


class GpuOperator(Controller):
    def __init__(self, cluster: Cluster, fleet: Fleet):
        self.cluster = cluster
        self.machines = fleet.machines
        self.pods = dict.fromkeys(
            fleet.machines, OLD
        )  # The version of each node's driver pod.
        self.stalled: set[str] = set()  # Their new pod is slow to start.
        self.crashing: set[tuple[str, str]] = (
            set()
        )  # Nodes, and a version whose pod fails there.
        # What it saw.
        self.evicted: set[str] = set()
        self.evicted_in_service: set[str] = set()
        self.most_out = 0

    def reconcile(self) -> None:
        # Nodes first: a version is never older than the labels that it is read with.
        nodes = self.cluster.items(NODES)
        drivers = [driver["spec"] for driver in self.cluster.items(DRIVERS).values()]
        (policy,) = self.cluster.items(POLICIES).values()
        self.most_out = max(self.most_out, sum(map(is_tainted, nodes.values())))
        for name, node in nodes.items():
            if drivers:
                self._follow_selectors(name, node, drivers)
            else:
                self._step(name, node, policy["spec"]["driver"]["version"])

    def _evict(self, name: str, node: dict) -> None:
        self.evicted.add(name)
        if not is_tainted(node):
            self.evicted_in_service.add(name)

    def _follow_selectors(self, name: str, node: dict, drivers: list[dict]) -> None:
        """A node that changes owner changes DaemonSet, and that takes no state machine."""
        labels = node["metadata"]["labels"].items()
        (owner,) = [
            driver
            for driver in drivers
            if "nodeSelector" in driver and driver["nodeSelector"].items() <= labels
        ] or [driver for driver in drivers if driver.get("default")]
        if self.pods[name] != owner["version"]:
            self._evict(name, node)
            self.recreate_pod(name, owner["version"])

    def recreate_pod(self, name: str, version: str) -> None:
        self.pods[name] = version
        if (name, version) in self.crashing:
            self.machines[name].stop()
        else:
            self.machines[name].boot(version)

    def _step(self, name: str, node: dict, version: str) -> None:
        labels = node["metadata"]["labels"]
        state = labels.get(STATE, "upgrade-done")
        following = NEXT_STATE.get(state)
        spec, annotations = {}, {}
        match state:
            case "upgrade-done" if self.pods[name] != version:
                following = "upgrade-required"
                if node["spec"].get("unschedulable"):
                    annotations[WAS_CORDONED] = "true"
            case "upgrade-required" if labels.get(SKIP) == "true":
                return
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
