"""The chart on a real API server, in namespaces that enforce the Pod Security level `restricted`."""

import base64
import hashlib
import http.client
import json
import ssl
import unittest
from contextlib import closing
from pathlib import Path

import yaml
from cluster import Cluster
from fleet import GOOD, OLD, replay, replay_without_gpus
from gpu_operator_double import (
    NODES,
    POLICIES,
    cluster_policy,
    define_kinds,
    is_tainted,
)
from kubelet_double import Kubelet
from receiver import Receiver
from support import PATIENCE, REPO, eventually, run, scratch

CHART = REPO / "helm/gpugate"
CLIENT = "nvidia.com/gpu.deploy.client"
WAIT = ("--wait", f"--timeout={PATIENCE}s")

# Two images, as the files that matter in them. A file's text is where it came from.
IMAGES = {
    "cuda:12.6": {
        "cuda/lib64/stubs": ["libcublas.so.12"],
        "cuda/compat": ["libcuda.so.560.35.05"],
        "cuda/lib64": ["libcublas.so.12.6.4.1", "libcublasLt.so.12.6.4.1"],
        "older/lib": ["libcublas.so.11.11.3.6", "libnccl.so.2.23.4"],
    },
    "pytorch:13.0": {
        "venv/lib/python3.12/site-packages/nvidia/cu13/lib": ["libcublas.so.13"],
        "cuda/lib64": ["libcublas.so.13.0.0.19"],
    },
}


class ChartTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.cluster = cluster = cls.enterClassContext(Cluster())
        cluster.define(
            "monitoring.coreos.com",
            "v1",
            "ServiceMonitor",
            "servicemonitors",
            "Namespaced",
        )
        cluster.define(
            "monitoring.coreos.com",
            "v1",
            "PrometheusRule",
            "prometheusrules",
            "Namespaced",
        )
        cluster.start_controllers()
        cluster.create(
            "/apis/node.k8s.io/v1/runtimeclasses", "nvidia", handler="nvidia"
        )

    def setUp(self):
        self.folder = self.enterContext(scratch())
        self.without_gpus = set()
        self.cluster.call("DELETE", NODES)
        self.cluster.create(NODES, "cpu-1")
        for name, product in {"gpu-1": "H100", "gpu-2": "H200"}.items():
            self.cluster.create(
                NODES, name, {CLIENT: "true", "nvidia.com/gpu.product": product}
            )

    def enter_namespace(self, name: str, level: str = "restricted") -> None:
        self.namespace = name
        self.api = f"/api/v1/namespaces/{name}"
        labels = {
            f"pod-security.kubernetes.io/{mode}": level for mode in ("enforce", "warn")
        }
        self.cluster.create("/api/v1/namespaces", name, labels)
        eventually(lambda: self.cluster.get(f"{self.api}/configmaps/kube-root-ca.crt"))
        eventually(lambda: self.cluster.get(f"{self.api}/serviceaccounts/default"))

    def start_kubelet(self) -> None:
        self.kubelet = self.enterContext(
            Kubelet(self.cluster, self.namespace, self.folder / "pods", self.image_env)
        )

    def image_env(self, image: str, node: str) -> dict[str, str]:
        root = self.folder / (image.replace(":", "-") if image in IMAGES else node)
        root.mkdir(exist_ok=True)
        if image not in IMAGES:
            self.assertRegex(image, r"^gpugate-(agent|coordinator):")
            if node in self.without_gpus:
                return replay_without_gpus(root)
            return replay(root, node, OLD)
        for folder, files in IMAGES[image].items():
            (root / folder).mkdir(parents=True, exist_ok=True)
            for file in files:
                (root / folder / file).write_text(folder)
                soname = root / folder / ".".join(file.split(".")[:3])
                if not soname.exists():
                    soname.symlink_to(file)
        path = ":".join(
            f"/{folder}" for folder in IMAGES[image] if "venv" not in folder
        )
        return {
            "IMAGE_ROOT": str(root),
            "LD_LIBRARY_PATH": path,
            "VIRTUAL_ENV": "/venv",
        }

    def helm(self, action: str, *words, values=None, status=0):
        if action in ("install", "upgrade", "template"):
            file = self.folder / "values.yaml"
            file.write_text(yaml.safe_dump(values or {}))
            words = (CHART, "--values", file, *words)
        finished = self.cluster.helm(
            action, "gpugate", *words, "--namespace", self.namespace, status=None
        )
        logs = self.kubelet.logs() if hasattr(self, "kubelet") else ""
        self.assertEqual(finished.returncode, status, finished.stderr + logs)
        return finished

    def secrets(self) -> dict[str, dict[str, str]]:
        return {
            name: {
                key: base64.b64decode(value).decode()
                for key, value in secret["data"].items()
            }
            for name, secret in self.cluster.items(f"{self.api}/secrets").items()
            if not name.startswith("sh.helm")
        }

    def sign_in(self, ca, token) -> None:
        host = f"gpugate-coordinator.{self.namespace}.svc"
        self.client = {
            "GPUGATE_COORDINATOR": self.kubelet.resolve(f"{host}:7420"),
            "GPUGATE_TLS_SERVER_NAME": host,
            "GPUGATE_CA": str(ca),
            "GPUGATE_TOKEN_FILE": str(token),
        }

    def cli(self, *words, status=0, **env):
        return run("gpugate", *words, status=status, env=self.client | env)

    def json(self, *words) -> dict:
        return json.loads(self.cli(*words, "--format=json").stdout)

    def online(self, selector: str = "*") -> dict[str, dict]:
        listed = self.cli("nodes", "--nodes", selector, "--format=json", status=None)
        return {
            node["name"]: node
            for node in json.loads(listed.stdout or "{}").get("nodes", [])
            if node["online"]
        }

    def test_install_upgrade_and_uninstall(self):
        self.enter_namespace("life")
        self.start_kubelet()
        installed = self.helm("install", *WAIT)
        self.assertNotIn("PodSecurity", installed.stderr)
        # The notes' own commands fetch the credentials. There is no kubelet to forward a port.
        commands = [
            line for line in installed.stdout.splitlines() if "get secret" in line
        ]
        run("sh", "-ec", "\n".join(commands), cwd=self.folder, env=self.cluster.env)
        self.sign_in(self.folder / "ca.crt", self.folder / "operator.token")
        self.client["GPUGATE_TLS_SERVER_NAME"] = "localhost"
        self.assertEqual(set(self.online()), {"gpu-1", "gpu-2"})
        self.cli("nodes", status=2, GPUGATE_TOKEN_FILE="")
        self.helm("test")

        self.check_labels_select_nodes()
        self.check_agents_yield_to_pods()
        self.check_agents_leave_for_an_upgrade()
        self.check_least_rights()
        self.check_upgrade()

        self.helm("uninstall", *WAIT)
        eventually(lambda: not self.cluster.items(f"{self.api}/pods"))
        self.assertEqual(list(self.secrets()), ["hook"])  # The user's own.
        self.assertNotIn(
            "gpugate",
            self.cluster.kubectl("get", "clusterroles,clusterrolebindings").stdout,
        )
        self.assertEqual(
            list(self.cluster.items(f"{self.api}/persistentvolumeclaims")),
            ["state-gpugate-coordinator-0"],
        )

    def check_labels_select_nodes(self):
        eventually(lambda: set(self.online("nvidia.com/gpu.product=H200")) == {"gpu-2"})

    def check_agents_yield_to_pods(self):
        self.cluster.start_gpu_job("gpu-1")
        self.cli("run", "memory/copy", "--trials=1")

        def tasks() -> list[dict]:
            return self.json("runs")["runs"][0]["tasks"]

        eventually(
            lambda: "the pod default/train-gpu-1 has GPUs" in tasks()[0]["error"]
        )
        eventually(lambda: [task["trials_done"] for task in tasks()] == [0, 1])
        self.cluster.end_gpu_job("gpu-1")
        eventually(lambda: tasks()[0]["trials_done"] == 1)

    def check_agents_leave_for_an_upgrade(self):
        node = f"{NODES}/gpu-1"
        taints = [{"key": "gpugate/rollout", "value": "1", "effect": "NoSchedule"}]
        paused = {"labels": {CLIENT: "paused-for-driver-upgrade"}}
        self.cluster.call(
            "PATCH", node, {"metadata": paused, "spec": {"taints": taints}}
        )
        eventually(lambda: set(self.online()) == {"gpu-2"})
        self.cluster.call("PATCH", node, {"metadata": {"labels": {CLIENT: "true"}}})
        eventually(lambda: "gpu-1" in self.online())

    def check_least_rights(self):
        role = self.cluster.get(
            "/apis/rbac.authorization.k8s.io/v1/clusterroles/life:gpugate-agent"
        )
        rights = [(rule["verbs"], rule["resources"]) for rule in role["rules"]]
        self.assertEqual(rights, [(["get"], ["nodes"]), (["list"], ["pods"])])
        for name, pod in self.cluster.items(f"{self.api}/pods").items():
            for container in pod["spec"]["containers"]:
                self.assertTrue(container["securityContext"]["readOnlyRootFilesystem"])
                self.assertNotIn("nvidia.com/gpu", str(container["resources"]))
            if "agent" in name:
                self.assertNotRegex(
                    str(pod["spec"]["volumes"]), "gpugate-tls|operator-token"
                )

    def check_upgrade(self):
        receiver = self.enterContext(Receiver())
        self.cluster.create(
            f"{self.api}/secrets",
            "hook",
            stringData={"url": receiver.url, "secret": "a key"},
        )
        before = self.secrets()
        (self.folder / "ci.token").write_text("a-token-of-our-own")
        values = {
            "stacks": [
                {"name": "cuda-12.6", "image": "cuda:12.6"},
                {
                    "name": "torch",
                    "image": "pytorch:13.0",
                    "settings": {"NCCL_BUFFSIZE": 8388608},
                },
            ],
            "workloads": [
                {
                    "name": "train",
                    "image": "pytorch:13.0",
                    "command": [
                        "sh",
                        "-c",
                        'echo "took $STEP in $VIRTUAL_ENV$GPUGATE_TOKEN_FILE."',
                    ],
                    "env": {"STEP": 7},
                    "metrics": [r"step ms took (\d+) in /venv\."],
                    "volumes": [{"mountPath": "/data", "emptyDir": {}}],
                }
            ],
            "schedules": [{"name": "nightly", "cron": "0 3 29 2 *", "trials": 4}],
            "policy": {
                "waivers": [
                    {
                        "benchmark": "startup",
                        "reason": 'a "loader": {{ x }} #1',
                        "expires": "2999-01-31",
                    }
                ]
            },
            "tokens": {
                "extra": [
                    {
                        "name": "ci",
                        "role": "viewer",
                        "sha256": hashlib.sha256(b"a-token-of-our-own").hexdigest(),
                    }
                ]
            },
            "agent": {"extraArgs": ["--label=note=$(NODE_NAME): 'x'"]},
            "coordinator": {"retention": "30d"},
            "webhooks": [{"name": "on-call", "existingSecret": "hook", "signed": True}],
        } | {
            part: {"enabled": True}
            for part in (
                "serviceMonitor",
                "prometheusRule",
                "dashboards",
                "networkPolicy",
                "rollout",
                "pages",
            )
        }
        self.assertNotIn(
            "PodSecurity", self.helm("upgrade", *WAIT, values=values).stderr
        )
        after = self.secrets()
        self.assertEqual(
            {name for name in before if before[name] != after[name]}, {"gpugate-tokens"}
        )

        node = eventually(lambda: self.online("note=*").get("gpu-2"))
        self.assertEqual(node["labels"]["note"], "$(NODE_NAME): 'x'")
        self.check_stacks(
            {stack["name"]: stack for stack in node["inventory"]["stacks"]}
        )
        self.assertEqual(self.json("runs")["runs"][0]["state"], "RUN_STATE_DONE")
        self.assertEqual(
            [entry["name"] for entry in self.json("schedule", "list")["schedules"]],
            ["nightly"],
        )
        self.cli("nodes", GPUGATE_TOKEN_FILE=str(self.folder / "ci.token"))
        self.cli("run", status=2, GPUGATE_TOKEN_FILE=str(self.folder / "ci.token"))
        self.check_a_workload_runs_in_its_own_image()
        self.check_monitoring()
        self.check_pages()
        self.check_the_coordinator_acts_and_tells(receiver)

        # A new name gets a new certificate from the same authority, with no restart.
        self.helm(
            "upgrade", values=values | {"tls": {"extraHosts": ["gpugate.example.com"]}}
        )
        self.kubelet.refresh_volumes()
        eventually(
            lambda: (
                self.cli(
                    "nodes", status=None, GPUGATE_TLS_SERVER_NAME="gpugate.example.com"
                ).returncode
                == 0
            )
        )

    def check_pages(self):
        host = f"gpugate-coordinator.{self.namespace}.svc:7422"
        tls = ssl.create_default_context(cafile=self.folder / "ca.crt")
        tls.check_hostname = False  # The Service's name resolves only in the cluster.

        def get(**headers) -> tuple[int, bytes]:
            address = self.kubelet.resolve(host)
            with closing(http.client.HTTPSConnection(address, context=tls)) as server:
                server.request("GET", "/nodes/gpu-2", headers={"Host": host} | headers)
                answer = server.getresponse()
                return answer.status, answer.read()

        status, page = get(Authorization="Bearer a-token-of-our-own")
        self.assertEqual(status, 200)
        self.assertIn(b"H100", page)
        self.assertNotIn(b"H100", get()[1])

    def check_the_coordinator_acts_and_tells(self, receiver: Receiver):
        """With its pod's own rights and Secrets. The caller has no kubeconfig."""
        define_kinds(self.cluster)
        self.cluster.create(POLICIES, "cluster-policy", **cluster_policy())
        self.cluster.call(
            "PATCH",
            f"{NODES}/gpu-2",
            {"metadata": {"labels": {"nvidia.com/gpu.present": "true"}}},
        )
        self.cli(
            "rollout",
            "--driver",
            GOOD,
            "--nodes=gpu-2",
            "--suite=quick",
            "--trials=4",
            "--detach",
        )
        eventually(lambda: GOOD in str(self.cluster.items(POLICIES)))
        self.assertTrue(is_tainted(self.cluster.get(f"{NODES}/gpu-2")))
        self.cli("rollout", "abort", 1)
        (delivery,) = eventually(lambda: receiver.deliveries)
        self.assertTrue(delivery.is_signed_with("a key"))

    def check_stacks(self, stacks: dict[str, dict]):
        def files(name: str) -> dict[str, str]:
            return {
                file.name: file.read_text()
                for file in Path(stacks[name]["path"]).iterdir()
                if not file.is_symlink()
            }

        self.assertEqual(
            files("cuda-12.6"),
            {
                "libcublas.so.12.6.4.1": "cuda/lib64",
                "libcublasLt.so.12.6.4.1": "cuda/lib64",
                "libnccl.so.2.23.4": "older/lib",
            },
        )
        self.assertEqual(list(files("torch")), ["libcublas.so.13"])
        versions = {
            entry["component"]: entry["version"]["value"]
            for entry in stacks["cuda-12.6"]["libraries"]
            if entry["found_by"] == "stack"
        }
        self.assertEqual((versions["cublas"], versions["nccl"]), ("12.6.4.1", "2.23.4"))
        self.assertEqual(stacks["torch"]["settings"], {"NCCL_BUFFSIZE": "8388608"})

    def check_a_workload_runs_in_its_own_image(self):
        self.cli(
            "run", "--suite=workload-train", "--nodes=gpu-2", "--trials=1", "--wait"
        )
        run_id = self.json("runs")["runs"][0]["id"]
        rows = self.cli("results", run_id, "--format=csv").stdout
        self.assertRegex(rows, r"workload/train/step,.*0\.007")
        for pod in self.cluster.items(f"{self.api}/pods").values():
            for container in pod["spec"]["containers"]:
                if container["name"] == "workload-0":
                    mounts = {mount["name"] for mount in container["volumeMounts"]}
                    self.assertFalse(mounts & {"client", "kubernetes", "state", "tmp"})

    def check_monitoring(self):
        api = f"/apis/monitoring.coreos.com/v1/namespaces/{self.namespace}"
        rules = yaml.safe_load((REPO / "dashboards/alerts.yaml").read_text())
        self.assertEqual(
            self.cluster.get(f"{api}/prometheusrules/gpugate")["spec"], rules
        )
        monitor = self.cluster.get(f"{api}/servicemonitors/gpugate")["spec"]
        service = self.cluster.get(f"{self.api}/services/gpugate-metrics")
        self.assertLessEqual(
            monitor["selector"]["matchLabels"].items(),
            service["metadata"]["labels"].items(),
        )
        self.assertEqual(
            monitor["endpoints"][0]["port"], service["spec"]["ports"][0]["name"]
        )
        maps = self.cluster.items(
            f"{self.api}/configmaps?labelSelector=grafana_dashboard"
        ).values()
        self.assertEqual(
            {name: text for entry in maps for name, text in entry["data"].items()},
            {
                f"gpugate-{file.name}": file.read_text()
                for file in REPO.glob("dashboards/*.json")
            },
        )

    def test_the_users_own_secrets_and_no_rights(self):
        self.enter_namespace("own")
        self.start_kubelet()
        own = self.folder / "credentials"
        run(
            "gpugate",
            "credentials",
            "init",
            own,
            "--host",
            "gpugate-coordinator.own.svc",
        )
        for name, files in {
            "tls": {"tls.crt": "server.crt", "tls.key": "server.key"},
            "ca": {"ca.crt": "ca.crt"},
            "tokens": {"tokens": "tokens"},
            "agent": {"token": "agent.token"},
            "viewer": {"token": "viewer.token"},
        }.items():
            data = {key: (own / file).read_text() for key, file in files.items()}
            self.cluster.create(f"{self.api}/secrets", name, stringData=data)
        values = {
            "tls": {"existingSecret": "tls", "caSecret": "ca"},
            "tokens": {
                "existingSecret": "tokens",
                "agentSecret": "agent",
                "viewerSecret": "viewer",
            },
            "agent": {
                "nodeLabels": False,
                "yieldToPods": False,
                "gpuNodeLabel": "not-yet",
            },
        }
        self.helm("install", *WAIT, values=values)
        self.helm("test", status=1)
        self.assertIn("no agent is online", self.kubelet.logs())

        self.without_gpus = {"gpu-1"}
        self.cluster.call(
            "PATCH", f"{NODES}/gpu-1", {"metadata": {"labels": {"not-yet": "true"}}}
        )
        self.sign_in(own / "ca.crt", own / "operator.token")
        eventually(lambda: set(self.online()) == {"gpu-1"})
        self.helm("test", status=1)
        self.assertIn("no online agent sees a GPU", self.kubelet.logs())
        self.assertEqual(
            set(self.secrets()), {"tls", "ca", "tokens", "agent", "viewer"}
        )
        self.assertNotIn("own:", self.cluster.kubectl("get", "clusterroles").stdout)
        self.helm("uninstall")

    def test_only_the_hosts_network_and_folders_need_more_privilege(self):
        self.enter_namespace("options")

        def warnings(**agent) -> str:
            manifest = self.helm("template", values={"agent": agent}).stdout
            return self.cluster.kubectl(
                "create", "--dry-run=server", "-f", "-", input=manifest
            ).stderr

        self.assertEqual(
            warnings(
                nri=True, rdmaResources={"rdma/hca": 1}, env={"NCCL_DEBUG": "WARN"}
            ),
            "",
        )
        host = warnings(hostNetwork=True, spoolHostPath="/var/lib/gpugate")
        self.assertIn("hostNetwork=true", host)
        self.assertIn("hostPath", host)

    def rendered(self, **values) -> dict[tuple[str, str], dict]:
        """The chart's objects, by kind and name, once the API server has accepted them."""
        manifest = self.helm("template", values=values).stdout
        accepted = self.cluster.kubectl(
            "create", "--dry-run=server", "-f", "-", input=manifest
        )
        self.assertEqual(accepted.stderr, "")
        return {
            (item["kind"], item["metadata"]["name"]): item
            for item in yaml.safe_load_all(manifest)
            if item
        }

    def pod_of(self, kind: str, **values) -> dict:
        (owner,) = [
            item for key, item in self.rendered(**values).items() if key[0] == kind
        ]
        return owner["spec"]["template"]["spec"]

    def test_the_coordinator_neither_stops_a_drain_nor_is_kept_off_a_held_node(self):
        self.enter_namespace("drain")
        pod = self.pod_of("StatefulSet", rollout={"enabled": True})
        self.assertIn(
            {"key": "gpugate/rollout", "operator": "Exists"}, pod["tolerations"]
        )
        self.assertNotIn("emptyDir", str(pod["volumes"]))

    def test_the_coordinator_has_a_rollouts_rights_only_when_asked(self):
        self.enter_namespace("rights")
        role = "ClusterRole", "rights:gpugate-coordinator"
        self.assertNotIn(role, self.rendered())
        self.assertNotRegex(
            str(self.pod_of("StatefulSet")),
            "serviceAccountName|serviceAccountToken|--config",
        )
        documented = yaml.safe_load(
            (REPO / "packaging/rollout/gpu-operator/role.yaml").read_text()
        )
        objects = self.rendered(rollout={"enabled": True})
        self.assertEqual(objects[role]["rules"], documented["rules"])
        config = objects["ConfigMap", "gpugate-coordinator"]["data"]["config.yaml"]
        self.assertEqual(yaml.safe_load(config), {"rollout": {"kubernetes": True}})

    def test_several_coordinators_get_a_budget_and_can_reach_their_database_and_each_other(
        self,
    ):
        self.enter_namespace("several")
        self.assertNotIn(
            ("PodDisruptionBudget", "gpugate-coordinator"), self.rendered()
        )
        url = "postgresql://gpugate@db:6432/gpugate"
        values = {
            "coordinator": {
                "replicas": 3,
                "database": {"url": url, "passwordSecret": "db"},
            },
            "networkPolicy": {"enabled": True},
        }
        self.helm("install", values=values)
        self.addCleanup(self.helm, "uninstall")
        pods = eventually(
            lambda: (
                len(
                    found := [
                        pod
                        for name, pod in self.cluster.items(f"{self.api}/pods").items()
                        if "coordinator" in name
                    ]
                )
                == 3
                and found
            )
        )
        self.assertIn(f"--database={url}", pods[0]["spec"]["containers"][0]["args"])
        budget = self.cluster.get(
            "/apis/policy/v1/namespaces/several/poddisruptionbudgets/gpugate-coordinator"
        )["spec"]
        self.assertLessEqual(
            budget["selector"]["matchLabels"].items(),
            pods[0]["metadata"]["labels"].items(),
        )
        policy = self.cluster.get(
            "/apis/networking.k8s.io/v1/namespaces/several/networkpolicies/gpugate-coordinator"
        )["spec"]
        self.assertEqual(
            {one["port"] for one in policy["egress"][0]["ports"]}, {53, 6432}
        )
        self.assertIn({"podSelector": budget["selector"]}, policy["egress"][1]["to"])
        self.assertIn({"podSelector": budget["selector"]}, policy["ingress"][0]["from"])

    def test_other_clusters_get_their_own_way_to_the_gpus(self):
        self.enter_namespace("others")
        self.assertIn(
            "--require-gpu",
            self.pod_of("DaemonSet", agent={"nri": True})["containers"][0]["args"],
        )
        self.assertFalse(
            {"runAsUser", "runAsGroup", "fsGroup"}
            & set(self.pod_of("DaemonSet", openShift=True)["securityContext"])
        )

        labels = {"resource.kubernetes.io/admin-access": "true"}
        self.cluster.call("PATCH", self.api, {"metadata": {"labels": labels}})
        pod = self.pod_of("DaemonSet", agent={"dra": True})
        self.assertEqual(
            pod["nodeSelector"], {"nvidia.com/gpu.deploy.dra-validator": "true"}
        )
        self.assertEqual(
            pod["containers"][0]["resources"]["claims"], [{"name": "gpus"}]
        )
        self.assertNotIn("runtimeClassName", pod)

    def test_bad_values_are_refused_by_name(self):
        self.namespace = "unused"
        for cause, values in {
            "hostnetwork": {"agent": {"hostnetwork": True}},
            "/stacks/0/name": {"stacks": [{"name": "../etc", "image": "a"}]},
            '"a" is taken': {"stacks": [{"name": "a", "image": "a"}] * 2},
            "/workloads/0": {"workloads": [{"name": "a", "image": "a"}]},
            "/schedules/0": {"schedules": [{"name": "never"}]},
            "tokens.agentSecret": {"tokens": {"existingSecret": "mine"}},
            "/webhooks/0": {"webhooks": [{"name": "nowhere"}]},
            "needs an existingSecret": {
                "webhooks": [{"name": "a", "url": "http://a", "signed": True}]
            },
            "need coordinator.database.url": {"coordinator": {"replicas": 2}},
            "choose one": {"agent": {"dra": True, "nri": True}},
            "ipBlock": {
                "agent": {"hostNetwork": True},
                "networkPolicy": {"enabled": True},
            },
        }.items():
            self.assertIn(cause, self.helm("template", values=values, status=1).stderr)

    def test_it_lints_and_names_this_version(self):
        self.cluster.helm("lint", "--strict", CHART)
        version = yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"]
        self.assertEqual(run("gpugate", "--version").stdout, f"gpugate {version}\n")


if __name__ == "__main__":
    unittest.main()
