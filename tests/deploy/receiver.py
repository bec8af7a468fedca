"""Takes webhooks on loopback, the coordinator's or Alertmanager's."""

import contextlib
import dataclasses
import hmac
import http.server
import json
import ssl
import threading
from email.message import Message
from pathlib import Path


@dataclasses.dataclass
class Delivery:
    headers: Message
    body: bytes

    @property
    def json(self) -> dict:
        return json.loads(self.body)

    def is_signed_with(self, secret: str) -> bool:
        digest = hmac.new(secret.encode(), self.body, "sha256").hexdigest()
        return self.headers["X-Gpugate-Signature-256"] == f"sha256={digest}"


class Receiver(contextlib.AbstractContextManager):
    """Answers with `status`, and keeps what it accepted apart from what it refused."""

    def __init__(self, status: int = 200, credentials: Path | None = None):
        self.status = status
        self.deliveries: list[Delivery] = []
        self.refused: list[Delivery] = []
        receiver = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                status = receiver.status
                kept = receiver.deliveries if status == 200 else receiver.refused
                kept.append(Delivery(self.headers, body))
                self.send_response(status)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
        # A caller that does not trust the certificate hangs up.
        self._server.handle_error = lambda *_: None
        origin = "http://127.0.0.1"
        if credentials:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(credentials / "server.crt", credentials / "server.key")
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
            origin = "https://localhost"
        self.url = f"{origin}:{self._server.server_port}/a-secret-path"
        threading.Thread(target=self._server.serve_forever, args=[0.05]).start()

    def __exit__(self, *_):
        self.close()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
