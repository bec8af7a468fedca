"""Stands in for the scheduler and the kubelets of one namespace.

A container is a real process, with its pod's own command, arguments, variables, volumes and probes.
A mount is a folder whose path is put in place of the mount's; a pod's network is a loopback address.
"""

import base64
import collections
import contextlib
import http.client
import re
import socket
from collections.abc import Callable
from pathlib import Path

from cluster import Cluster
from support import Controller, Daemon, private_address


def remap(text: str, mounts: dict[str, Path]) -> str:
    pattern = "|".join(map(re.escape, mounts))
    return re.sub(
        rf"(?<![\w/])({pattern})(?=/|\s|$)", lambda path: str(mounts[path[0]]), text
    )


def port_of(container: dict, name: str) -> int:
    (port,) = [
        port["containerPort"] for port in container["ports"] if port["name"] == name
    ]
    return port


def passes(probe: dict, container: dict, address: str) -> bool:
    try:
        if "tcpSocket" in probe:
            socket.create_connection(
                (address, port_of(container, probe["tcpSocket"]["port"]))
            ).close()
            return True
        connection = http.client.HTTPConnection(
            address, port_of(container, probe["httpGet"]["port"])
        )
        with contextlib.closing(connection):
            connection.request("GET", probe["httpGet"]["path"])
            return connection.getresponse().status == 200
    except OSError:
        return False


class Kubelet(Controller):
    def __init__(
        self,
        cluster: Cluster,
        namespace: str,
        folder: Path,
        image_env: Callable[[str, str], dict],
    ):
        """`image_env` gives the variables that an image has on a node."""
        self.cluster = cluster
        self.api = f"/api/v1/namespaces/{namespace}"
        self.folder = folder
        self.image_env = image_env
        self.addresses = collections.defaultdict(private_address)  # By pod.
        self.running: dict[str, dict[str, Daemon]] = {}  # By pod's UID, and container.

    def __exit__(self, *error):
        try:
            super().__exit__(*error)
        finally:
            for uid in list(self.running):
                self._stop(uid)

    def logs(self) -> str:
        return "\n".join(
            f"{log}:\n{log.read_text()}" for log in self.folder.glob("*/*.log")
        )

    def resolve(self, host_and_port: str) -> str | None:
        """Where a Service leads, if it has a pod."""
        host, port = host_and_port.split(":")
        name, namespace, suffix = host.split(".")
        assert suffix == "svc"
        service = self.cluster.get(f"/api/v1/namespaces/{namespace}/services/{name}")[
            "spec"
        ]
        (target,) = [
            entry["targetPort"]
            for entry in service["ports"]
            if entry["port"] == int(port)
        ]
        for name, pod in self.cluster.items(f"{self.api}/pods").items():
            if service["selector"].items() <= pod["metadata"]["labels"].items():
                return f"{self.addresses[name]}:{port_of(pod['spec']['containers'][0], target)}"
        return None

    def refresh_volumes(self) -> None:
        """As a kubelet does a minute or so after a Secret has changed."""
        with self.lock:
            for pod in self.cluster.items(f"{self.api}/pods").values():
                if pod["metadata"]["uid"] in self.running:
                    self._fill_volumes(pod)

    def reconcile(self) -> None:
        for name, pod in self.cluster.items(f"{self.api}/pods").items():
            path = f"{self.api}/pods/{name}"
            if "deletionTimestamp" in pod["metadata"]:
                self._stop(pod["metadata"]["uid"])
                self.cluster.call("DELETE", f"{path}?gracePeriodSeconds=0")
            elif "nodeName" not in pod["spec"]:
                self.cluster.create(
                    f"{path}/binding", name, target={"name": self._place(pod)}
                )
            elif pod["metadata"]["uid"] not in self.running:
                self._start(pod)
            elif status := self._news(pod):
                self.cluster.call("PATCH", f"{path}/status", {"status": status})

    @staticmethod
    def _place(pod: dict) -> str:
        if affinity := pod["spec"].get("affinity"):
            required = affinity["nodeAffinity"][
                "requiredDuringSchedulingIgnoredDuringExecution"
            ]
            return required["nodeSelectorTerms"][0]["matchFields"][0]["values"][0]
        return "cpu-1"

    def _stop(self, uid: str) -> None:
        for container in self.running.pop(uid, {}).values():
            container.kill()

    def _volume(self, pod: dict, name: str) -> Path:
        (volume,) = [
            volume for volume in pod["spec"]["volumes"] if volume["name"] == name
        ]
        claim = volume.get("persistentVolumeClaim")
        return self.folder / (
            claim["claimName"] if claim else f"{pod['metadata']['uid']}/{name}"
        )

    def _mounts(self, pod: dict, *containers: dict) -> dict[str, Path]:
        return {
            mount["mountPath"]: self._volume(pod, mount["name"])
            for container in containers
            for mount in container["volumeMounts"]
        }

    def _files(self, pod: dict, source: dict) -> dict[str, str]:
        if token := source.get("serviceAccountToken"):
            path = (
                f"{self.api}/serviceaccounts/{pod['spec']['serviceAccountName']}/token"
            )
            request = {"spec": {"expirationSeconds": token["expirationSeconds"]}}
            return {
                token["path"]: self.cluster.call("POST", path, request)["status"][
                    "token"
                ]
            }
        if reference := source.get("secret"):
            secret = self.cluster.get(f"{self.api}/secrets/{reference['name']}")["data"]
            data = {
                key: base64.b64decode(value).decode() for key, value in secret.items()
            }
        elif reference := source.get("configMap"):
            data = self.cluster.get(f"{self.api}/configmaps/{reference['name']}")[
                "data"
            ]
        else:
            return {}
        return {
            item["path"]: data[item["key"]] for item in reference.get("items", [])
        } or data

    def _fill_volumes(self, pod: dict) -> None:
        mounts = self._mounts(pod, *pod["spec"]["containers"])
        for volume in pod["spec"]["volumes"]:
            folder = self._volume(pod, volume["name"])
            folder.mkdir(parents=True, exist_ok=True)
            for source in volume.get("projected", {"sources": [volume]})["sources"]:
                for name, text in self._files(pod, source).items():
                    (folder / ".new").write_text(
                        remap(text, mounts) if name.endswith(".yaml") else text
                    )
                    (folder / ".new").replace(folder / name)

    def _environment(self, pod: dict, container: dict) -> dict[str, str]:
        node = pod["spec"]["nodeName"]
        env = {
            "KUBERNETES_SERVICE_HOST": self.cluster.address,
            "KUBERNETES_SERVICE_PORT": str(self.cluster.port),
        }
        fields = {
            "spec.nodeName": node,
            "status.podIP": self.addresses[pod["metadata"]["name"]],
        }
        for variable in container.get("env", []):
            if source := variable.get("valueFrom"):
                env[variable["name"]] = fields[source["fieldRef"]["fieldPath"]]
            else:
                env[variable["name"]] = variable["value"]
        if service := env.get("GPUGATE_COORDINATOR"):
            # In place of DNS. The certificate must still have the Service's name.
            env["GPUGATE_TLS_SERVER_NAME"] = service.split(":")[0]
            env["GPUGATE_COORDINATOR"] = self.resolve(service)
        return env

    def _start(self, pod: dict) -> None:
        metadata, spec = pod["metadata"], pod["spec"]
        everything = spec.get("initContainers", []) + spec["containers"]
        environments = [self._environment(pod, container) for container in everything]
        if any(None in env.values() for env in environments):
            return
        self._fill_volumes(pod)
        self.running[metadata["uid"]] = started = {}
        for container, env in zip(everything, environments):
            mounts = self._mounts(pod, container)

            def expand(text: str, env=env, mounts=mounts) -> str:
                text = re.sub(
                    r"\$\$|\$\((\w+)\)",
                    lambda m: env.get(m[1], m[0]) if m[1] else "$",
                    text,
                )
                return remap(text, mounts).replace(
                    "0.0.0.0", self.addresses[metadata["name"]]
                )

            started[container["name"]] = process = Daemon(
                self.folder / metadata["uid"] / f"{container['name']}.log",
                *map(expand, container["command"] + container["args"]),
                env=self.image_env(container["image"], spec["nodeName"])
                | {name: expand(value) for name, value in env.items()},
            )
            if container not in spec["containers"]:
                assert process.wait() == 0, process.output()

    def _news(self, pod: dict) -> dict | None:
        """The pod's new status, if it has ended or has become ready."""
        if pod["status"]["phase"] != "Pending":
            return None
        processes = self.running[pod["metadata"]["uid"]]
        address = self.addresses[pod["metadata"]["name"]]
        for container in pod["spec"]["containers"]:
            process = processes[container["name"]]
            if pod["spec"]["restartPolicy"] == "Never":
                status = process.process.poll()
                return (
                    None
                    if status is None
                    else {"phase": "Failed" if status else "Succeeded"}
                )
            process.assert_alive()
            probes = [container[key] for key in container if key.endswith("Probe")]
            if not all(passes(probe, container, address) for probe in probes):
                return None
        ready = {
            "type": "Ready",
            "status": "True",
            "lastTransitionTime": pod["metadata"]["creationTimestamp"],
        }
        return {"phase": "Running", "conditions": [ready]}
