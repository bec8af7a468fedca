"""A one-node cluster with a real kubelet, scheduler and containerd. See in-private-node."""

import json
import os
from pathlib import Path

from cluster import Cluster
from support import eventually, run

WORK = Path(os.environ["GPUGATE_WORK"])
NODE = "gpu-01"
ADDRESS = "10.0.0.1"  # On loopback, in a network namespace that holds nothing else.

CONTAINERD = """
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/base:1"
disable_cgroup = true
disable_apparmor = true
disable_hugetlb_controller = true
restrict_oom_score_adj = true
cni.conf_dir = "{folder}/cni"
containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"
containerd.runtimes.nvidia.runtime_type = "io.containerd.runc.v2"
"""

KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "address": ADDRESS,
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
    # It must change nothing of the machine's, and evict nothing for the machine's sake.
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "protectKernelDefaults": True,
    "makeIPTablesUtilChains": False,
    "oomScoreAdj": 0,
    "failSwapOn": False,
    "resolvConf": "",
    "imageGCHighThresholdPercent": 100,
    "evictionHard": {"nodefs.available": "1%"},
    "localStorageCapacityIsolation": False,
    "featureGates": {"KubeletInUserNamespace": True},
}


class Node(Cluster):
    def __init__(self):
        super().__init__(
            address=ADDRESS,
            port=443,
            kubelet_preferred_address_types="InternalIP",
            feature_gates="MutatingAdmissionPolicy=true",
            runtime_config="admissionregistration.k8s.io/v1beta1=true",
        )

    def _start(self) -> None:
        super()._start()
        self._put_pods_on_the_nodes_network()
        self._start_containerd()
        self.start_controllers("persistentvolume-binder")
        self._daemon(
            "kube-scheduler",
            kubeconfig=self.kubeconfig,
            leader_elect="false",
            secure_port=0,
        )
        (self.folder / "kubelet.json").write_text(json.dumps(KUBELET))
        kubelet = self._daemon(
            os.environ["GPUGATE_KUBELET"],
            config=self.folder / "kubelet.json",
            node_ip=ADDRESS,
            kubeconfig=self.kubeconfig,
        )
        eventually(lambda: kubelet.assert_alive() or self.get(f"/api/v1/nodes/{NODE}"))
        self.kubectl("wait", "--for=condition=Ready", "--timeout=3m", f"node/{NODE}")
        self.create("/apis/node.k8s.io/v1/runtimeclasses", "nvidia", handler="nvidia")
        self._offer_a_volume()

    def _put_pods_on_the_nodes_network(self) -> None:
        """There is no CNI plugin. The API server makes the change, so the chart stays as it ships."""
        api = "/apis/admissionregistration.k8s.io/v1beta1/mutatingadmissionpolic"
        pods = {
            "apiGroups": [""],
            "apiVersions": ["v1"],
            "operations": ["CREATE"],
            "resources": ["pods"],
        }
        change = {"expression": "Object{spec: Object.spec{hostNetwork: true}}"}
        policy = {
            "matchConstraints": {"resourceRules": [pods]},
            "reinvocationPolicy": "Never",
            "mutations": [
                {"patchType": "ApplyConfiguration", "applyConfiguration": change}
            ],
        }
        self.create(f"{api}ies", "host-network", spec=policy)
        self.create(
            f"{api}ybindings", "host-network", spec={"policyName": "host-network"}
        )

    def _start_containerd(self) -> None:
        (self.folder / "cni").mkdir()
        network = {
            "cniVersion": "0.4.0",
            "name": "lo",
            "plugins": [{"type": "loopback"}],
        }
        (self.folder / "cni/lo.conflist").write_text(json.dumps(network))
        config = self.folder / "containerd.toml"
        config.write_text(CONTAINERD.format(folder=self.folder))
        containerd = self._daemon("containerd", config=config)
        eventually(
            lambda: (
                containerd.assert_alive()
                or run("ctr", "version", status=None).returncode == 0
            )
        )
        for image in (WORK / "images").glob("*.tar"):
            run("ctr", "--namespace=k8s.io", "images", "import", image)

    def _offer_a_volume(self) -> None:
        """Root's own, so that only the pod's fsGroup lets the coordinator in."""
        Path("/var/lib/volume").mkdir(0o700)
        here = {"key": "kubernetes.io/hostname", "operator": "In", "values": [NODE]}
        self.create(
            "/api/v1/persistentvolumes",
            "state",
            spec={
                "capacity": {"storage": "10Gi"},
                "accessModes": ["ReadWriteOnce"],
                "local": {"path": "/var/lib/volume"},
                "nodeAffinity": {
                    "required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}
                },
            },
        )
