"""A real kube-apiserver on a real etcd."""

import contextlib
import http.client
import json
import secrets
import ssl
import threading
from pathlib import Path
from select import select

from support import Daemon, eventually, private_address, run, scratch

CONTROLLERS = (
    "daemonset",
    "statefulset",
    "garbagecollector",
    "root-ca-cert-publisher",
    "serviceaccount",
)


class Cluster(contextlib.ExitStack):
    def __init__(self, address: str = "", port: int = 16443, **flags):
        """`flags` are the API server's."""
        super().__init__()
        self.address = address or private_address()
        self.port = port
        self._flags = flags

    def __enter__(self):
        self.folder = self.enter_context(scratch())
        self.kubeconfig = self.folder / "kubeconfig"
        self.ca = self.folder / "server.crt"
        self.env = {"KUBECONFIG": str(self.kubeconfig), "HOME": str(self.folder)}
        self._tokens = {user: secrets.token_hex() for user in ("admin", "roller")}
        self._threads = threading.local()
        try:
            self._start()
        except BaseException:
            self.close()
            raise
        return self

    def _daemon(self, program: str, **flags) -> Daemon:
        words = [f"--{name.replace('_', '-')}={flags[name]}" for name in flags]
        return self.enter_context(
            Daemon(self.folder / f"{Path(program).name}.log", program, *words)
        )

    def _start(self) -> None:
        key = self.folder / "server.key"
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=test"
        name = f"subjectAltName=IP:{self.address}"
        run(
            "openssl",
            *request.split(),
            "-addext",
            name,
            "-keyout",
            key,
            "-out",
            self.ca,
        )
        (self.folder / "tokens").write_text(
            "{admin},admin,1,system:masters\n{roller},roller,2\n".format(**self._tokens)
        )
        self._write_kubeconfig()
        clients, peers = (f"http://{self.address}:{port}" for port in (12379, 12380))
        etcd = self._daemon(
            "etcd",
            data_dir=self.folder / "etcd",
            listen_client_urls=clients,
            advertise_client_urls=clients,
            listen_peer_urls=peers,
            initial_advertise_peer_urls=peers,
            initial_cluster=f"default={peers}",
            unsafe_no_fsync="true",
        )
        server = self._daemon(
            "kube-apiserver",
            etcd_servers=clients,
            bind_address=self.address,
            advertise_address=self.address,
            endpoint_reconciler_type="none",
            secure_port=self.port,
            tls_cert_file=self.ca,
            tls_private_key_file=key,
            token_auth_file=self.folder / "tokens",
            authorization_mode="RBAC",
            service_account_issuer="https://kubernetes.default.svc",
            service_account_key_file=self.ca,
            service_account_signing_key_file=key,
            service_cluster_ip_range="10.0.0.0/24",
            # No kubelet ever says that a node is ready.
            disable_admission_plugins="TaintNodesByCondition",
            **self._flags,
        )

        def ready() -> bool:
            etcd.assert_alive()
            server.assert_alive()
            try:
                return self._exchange("GET", "/readyz")[0] == 200
            except OSError:
                self._threads.connection = None
                return False

        eventually(ready)
        eventually(lambda: self.get("/api/v1/namespaces/default"))

    def _write_kubeconfig(self) -> None:
        """Its contexts are `admin`, and `roller` with no rights until a test grants them."""
        cluster = {
            "server": f"https://{self.address}:{self.port}",
            "certificate-authority": str(self.ca),
        }
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "admin",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [
                {"name": u, "user": {"token": t}} for u, t in self._tokens.items()
            ],
            "contexts": [
                {"name": u, "context": {"cluster": "test", "user": u}}
                for u in self._tokens
            ],
        }
        self.kubeconfig.touch(0o600)
        self.kubeconfig.write_text(json.dumps(config))

    def pod_env(self, user: str) -> dict[str, str]:
        """What a pod has in place of a kubeconfig."""
        account = self.folder / f"{user}-account"
        account.mkdir(exist_ok=True)
        (account / "token").write_text(self._tokens[user])
        (account / "ca.crt").write_text(self.ca.read_text())
        return {
            "KUBERNETES_SERVICE_HOST": self.address,
            "KUBERNETES_SERVICE_PORT": str(self.port),
            "GPUGATE_SERVICE_ACCOUNT": str(account),
        }

    def start_controllers(self, *more: str) -> None:
        """The real ones that turn workloads into pods."""
        self._daemon(
            "kube-controller-manager",
            kubeconfig=self.kubeconfig,
            controllers=",".join(CONTROLLERS + more),
            root_ca_file=self.ca,
            leader_elect="false",
            secure_port=0,
        )

    def _exchange(self, method: str, path: str, body=None) -> tuple[int, bytes]:
        """On a connection that each thread keeps, since the stand-ins call many times a second."""
        connection = getattr(self._threads, "connection", None)
        # One that has something to read between calls was closed by the server as idle.
        if connection and connection.sock and select([connection.sock], [], [], 0)[0]:
            connection.close()
        if not connection:
            context = ssl.create_default_context(cafile=self.ca)
            connection = http.client.HTTPSConnection(
                self.address, self.port, context=context
            )
            self._threads.connection = self.enter_context(
                contextlib.closing(connection)
            )
        kind = "merge-patch+json" if method == "PATCH" else "json"
        headers = {
            "Authorization": f"Bearer {self._tokens['admin']}",
            "Content-Type": f"application/{kind}",
        }
        self._threads.connection.request(
            method, path, body and json.dumps(body), headers
        )
        response = self._threads.connection.getresponse()
        return response.status, response.read()

    def call(self, method: str, path: str, body=None) -> dict | None:
        """None if there is no such object."""
        status, answer = self._exchange(method, path, body)
        assert status < 300 or status == 404, f"{method} {path}: {answer.decode()}"
        return None if status == 404 else json.loads(answer)

    def get(self, path: str) -> dict | None:
        return self.call("GET", path)

    def items(self, path: str) -> dict[str, dict]:
        return {item["metadata"]["name"]: item for item in self.get(path)["items"]}

    def create(self, path: str, name: str, labels=None, **fields) -> None:
        metadata = {"name": name, "labels": labels or {}}
        assert self.call("POST", path, {"metadata": metadata} | fields), path

    def define(
        self, group: str, version: str, kind: str, plural: str, scope: str, schema=None
    ) -> None:
        """Adds another project's kind of resource, which takes any fields unless it has a schema."""
        schema = schema or {
            "type": "object",
            "x-kubernetes-preserve-unknown-fields": True,
        }
        served = {
            "name": version,
            "served": True,
            "storage": True,
            "schema": {"openAPIV3Schema": schema},
        }
        self.create(
            "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
            f"{plural}.{group}",
            spec={
                "group": group,
                "scope": scope,
                "names": {"kind": kind, "plural": plural},
                "versions": [served],
            },
        )
        eventually(lambda: plural in str(self.get(f"/apis/{group}/{version}")))
        eventually(
            lambda: self._exchange("GET", f"/apis/{group}/{version}/{plural}")[0] == 200
        )

    def start_gpu_job(self, node: str) -> None:
        container = {
            "name": "train",
            "image": "train",
            "resources": {"limits": {"nvidia.com/gpu": 1}},
        }
        accounts = "/api/v1/namespaces/default/serviceaccounts"
        if not self.get(f"{accounts}/jobs"):
            self.create(accounts, "jobs")
        self.create(
            "/api/v1/namespaces/default/pods",
            f"train-{node}",
            spec={
                "nodeName": node,
                "serviceAccountName": "jobs",
                "containers": [container],
            },
        )

    def end_gpu_job(self, node: str) -> None:
        path = f"/api/v1/namespaces/default/pods/train-{node}/status"
        assert self.call("PATCH", path, {"status": {"phase": "Succeeded"}})

    def kubectl(self, *words, **options):
        return run(
            "kubectl",
            f"--kubeconfig={self.kubeconfig}",
            *words,
            env=self.env,
            **options,
        )

    def helm(self, *words, **options):
        return run(
            "helm", f"--kubeconfig={self.kubeconfig}", *words, env=self.env, **options
        )
