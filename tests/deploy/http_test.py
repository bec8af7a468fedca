"""The two things in an agent's pod that speak HTTP: its probes, and its questions to Kubernetes."""

import http.client
import http.server
import socket
import ssl
import threading
import unittest

from support import Daemon, eventually, private_address, run, scratch


class ApiServer(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.tokens.append(self.headers["Authorization"])
        status, body = self.server.answer
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class InClusterApiTest(unittest.TestCase):
    def setUp(self):
        self.account = self.enterContext(scratch()) / "account"
        self.address = private_address()
        run("gpugate", "credentials", "init", self.account, "--host", self.address)
        (self.account / "token").write_text("secret\n")

    def serve(self, address, status=200, body=b'{"metadata": {"labels": {"a": "b"}}}'):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.account / "server.crt", self.account / "server.key")
        self.server = self.enterContext(http.server.HTTPServer((address, 0), ApiServer))
        self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        self.server.answer = status, body
        self.server.tokens = []
        threading.Thread(target=self.server.serve_forever).start()
        self.addCleanup(self.server.shutdown)

    def labels(self, status, **env):
        host, port = self.server.server_address
        env |= {"KUBERNETES_SERVICE_HOST": host, "KUBERNETES_SERVICE_PORT": str(port)}
        flags = "--node=gpu-1", f"--service-account={self.account}"
        return run("gpugate", "kubernetes", "labels", *flags, status=status, env=env)

    def test_the_token_goes_straight_to_the_server_despite_a_proxy(self):
        self.serve(self.address)
        deaf = self.enterContext(socket.socket())
        deaf.bind((self.address, 0))
        proxy = "http://{}:{}".format(*deaf.getsockname())
        self.assertEqual(self.labels(0, https_proxy=proxy).stdout, "a=b\n")
        self.assertEqual(self.server.tokens, ["Bearer secret"])

    def test_a_redirect_is_not_followed(self):
        self.serve(self.address, 302, b"")
        self.assertIn("HTTP status 302", self.labels(2).stderr)
        self.assertEqual(len(self.server.tokens), 1)

    def test_a_refusal_is_quoted(self):
        self.serve(self.address, 403, b'{"message": "nodes is forbidden"}')
        self.assertIn("Kubernetes answered: nodes is forbidden", self.labels(2).stderr)

    def test_a_certificate_for_another_host_gets_no_token(self):
        self.serve(private_address())
        self.assertIn("certificate", self.labels(2).stderr)
        self.assertEqual(self.server.tokens, [])

    def test_only_the_clusters_authority_is_trusted(self):
        self.serve(self.address)
        system = (self.account / "ca.crt").rename(self.account / "system.crt")
        self.assertIn("does not hold the cluster's certificate", self.labels(2).stderr)
        other = self.account / "other"
        run("gpugate", "credentials", "init", other, "--host", self.address)
        (other / "ca.crt").rename(self.account / "ca.crt")
        self.assertIn("cannot reach", self.labels(2, SSL_CERT_FILE=str(system)).stderr)
        self.assertEqual(self.server.tokens, [])


class ProbeTest(unittest.TestCase):
    def test_an_agent_is_live_at_once_and_ready_when_it_has_registered(self):
        folder = self.enterContext(scratch())
        address = private_address()

        def probe(path):
            connection = http.client.HTTPConnection(address, 7422)
            try:
                connection.request("GET", path)
                return connection.getresponse().status
            except ConnectionRefusedError:
                return None
            finally:
                connection.close()

        words = (
            "gpugate-agent",
            f"--coordinator={address}:7420",
            f"--health-listen={address}:7422",
        )
        agent = self.enterContext(
            Daemon(folder / "agent.log", *words, "--state-dir", folder / "agent")
        )
        self.assertEqual(eventually(lambda: probe("/live")), 200)
        self.assertEqual((probe("/ready"), probe("/other")), (503, 404))

        rival = run(*words, "--state-dir", folder / "rival", status=2)
        self.assertIn("cannot listen on --health-listen", rival.stderr)

        self.enterContext(
            Daemon(
                folder / "coordinator.log",
                "gpugate-coordinator",
                f"--listen={address}:7420",
                f"--metrics-listen={address}:7421",
                f"--state-dir={folder / 'coordinator'}",
            )
        )
        eventually(lambda: probe("/ready") == 200)
        agent.process.terminate()
        self.assertEqual(agent.wait(), 0)


if __name__ == "__main__":
    unittest.main()
