"""The coordinator's webhooks, from its config file to a receiver on loopback."""

import json
import socket
import unittest

from fleet import GOOD, H100, OLD, SLOW_GEMM, Fleet
from receiver import Receiver
from support import eventually, run

MARKUP = "<!channel> *now* <https://example.com|here> & more"


class WebhooksTest(unittest.TestCase):
    def setUp(self):
        self.fleet = self.enterContext(Fleet([H100]))
        self.folder = self.fleet.folder
        self.config = self.folder / "config.yaml"

    def start(self, *webhooks: dict) -> None:
        self.config.write_text(json.dumps({"notify": webhooks}))
        self.fleet.coordinator_flags = ["--config", self.config]
        self.fleet.start()

    def stop_a_rollout(self) -> None:
        """Its upgrade command fails, with words that Slack would obey."""
        commands = {name: ["true"] for name in ("drain", "resume", "rollback")}
        commands["upgrade"] = ["sh", "-c", f"echo '{MARKUP}'; exit 1"]
        (self.folder / "commands.yaml").write_text(json.dumps(commands))
        self.fleet.cli(
            "rollout",
            "--driver",
            GOOD,
            "--suite=quick",
            "--trials=4",
            "--commands",
            self.folder / "commands.yaml",
            status=2,
        )

    def test_a_stop_and_an_end_arrive_signed_in_both_forms_despite_a_receiver_that_hangs(
        self,
    ):
        run("gpugate", "credentials", "init", self.folder / "tls", "--host=localhost")
        plain = self.enterContext(Receiver(credentials=self.folder / "tls"))
        slack = self.enterContext(Receiver())
        hung = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        (self.folder / "key").write_text("a-secret-key\n")
        (self.folder / "url").write_text(f"{slack.url}\r\n")
        self.start(
            {"url": f"http://127.0.0.1:{hung.getsockname()[1]}/"},
            {"url": plain.url, "secret_file": "key", "ca_file": "tls/ca.crt"},
            {"url_file": "url", "format": "slack"},
        )
        self.stop_a_rollout()
        self.fleet.cli("rollout", "abort", 1)
        eventually(lambda: len(plain.deliveries) == len(slack.deliveries) == 2)

        stop, end = (delivery.json for delivery in plain.deliveries)
        self.assertEqual(
            (stop["type"], stop["rollout"], stop["driver"], stop["nodes"]),
            ("EVENT_TYPE_ROLLOUT_STOPPED", 1, GOOD, ["gpu-01"]),
        )
        self.assertIn(MARKUP, stop["reason"])
        self.assertEqual(
            (end["type"], end["state"]),
            ("EVENT_TYPE_ROLLOUT_ENDED", "ROLLOUT_STATE_ABORTED"),
        )
        for delivery in plain.deliveries:
            self.assertTrue(delivery.is_signed_with("a-secret-key"))
            self.assertEqual(
                delivery.headers["X-Gpugate-Delivery"], delivery.json["id"]
            )

        message = slack.deliveries[0].json
        self.assertIn(f"Rollout 1 of driver {GOOD} is stopped", message["text"])
        self.assertIn(
            "&lt;!channel&gt; *now* &lt;https://example.com|here&gt; &amp; more",
            message["text"],
        )
        self.assertIs(message["mrkdwn"], False)

        self.fleet.coordinator.process.terminate()
        self.assertEqual(self.fleet.coordinator.wait(), 0)

    def test_an_event_outlasts_a_failing_receiver_and_a_crash_and_leaks_no_secret(self):
        receiver = self.enterContext(Receiver(status=503))
        run("gpugate", "credentials", "init", self.folder / "tls", "--host=localhost")
        untrusted = self.enterContext(Receiver(credentials=self.folder / "tls"))
        self.start(
            {"name": "chat", "url": receiver.url, "secret": "a-secret-key"},
            {"name": "unknown", "url": untrusted.url},
        )
        self.stop_a_rollout()
        eventually(lambda: len(receiver.refused) >= 2)
        eventually(
            lambda: "cannot tell the webhook unknown" in self.fleet.coordinator.output()
        )
        self.fleet.coordinator.kill()
        self.assertIn(
            "the webhook chat, and will try again: it answered with HTTP status 503",
            self.fleet.coordinator.output(),
        )
        for file in (
            self.fleet.coordinator.log,
            *(self.folder / "coordinator").glob("gpugate.db*"),
        ):
            self.assertNotIn(b"a-secret", file.read_bytes())

        receiver.status = 200
        self.fleet.start_coordinator()
        (delivery,) = eventually(lambda: receiver.deliveries)
        self.assertEqual(delivery.body, receiver.refused[0].body)
        self.assertEqual(untrusted.deliveries, [])

    def test_a_schedules_verdict_is_told_when_it_changes(self):
        receiver = self.enterContext(Receiver())
        self.start({"url": receiver.url})
        self.fleet.cli(
            "schedule", "add", "upgrades", "--on-change", "--trials=4", "gemm/bf16"
        )
        eventually(lambda: self.fleet.json("baseline", "list")["baselines"])
        machine = self.fleet.machines["gpu-01"]
        machine.events[GOOD] = SLOW_GEMM
        for count, driver in enumerate((GOOD, OLD), 1):
            machine.boot(driver)
            eventually(lambda count=count: len(receiver.deliveries) == count)
        failed, passed = (delivery.json for delivery in receiver.deliveries)
        self.assertEqual(
            (failed["outcome"], failed["driver"], failed["schedule"]),
            ("OUTCOME_FAIL", GOOD, "upgrades"),
        )
        self.assertIn(
            f"The verdict on gpu-01, with driver {GOOD}, is now FAIL: gemm/bf16",
            failed["text"],
        )
        self.assertEqual((passed["outcome"], passed["driver"]), ("OUTCOME_PASS", OLD))

    def test_a_bad_config_is_refused_by_line_and_without_its_secrets(self):
        (self.folder / "empty").touch()
        for text, cause in {
            "notfy: []": 'config.yaml:1: unknown key "notfy"',
            "notify:\n- {format: json}": "config.yaml:2: a webhook needs either url or url_file",
            "notify: [{url: 'hooks.test/a-secret'}]": "not one http:// or https:// address",
            "notify: [{url: 'file:///a-secret'}]": "not one http:// or https:// address",
            "notify: [{url: 'http://a', format: teams}]": '"teams" is neither json nor slack',
            "notify: [{url_file: absent}]": "absent",
            "notify: [{url: 'http://a', secret_file: empty}]": "empty is empty",
            "notify: [{url: 'http://a', secret: a-secret, secret_file: b}]": "not both",
            "notify: [{url: 'http://a', ca_file: empty}]": "holds no CERTIFICATE",
            "notify: [{url: 'http://a'}, {url: 'http://a'}]": "an earlier webhook has the same",
        }.items():
            self.config.write_text(text)
            refused = run(
                "gpugate-coordinator",
                "--config",
                self.config,
                "--state-dir",
                self.folder / "unused",
                f"--listen={self.fleet.address}:0",
                status=2,
            )
            self.assertIn(cause, refused.stderr)
            self.assertNotIn("a-secret", refused.stderr)


if __name__ == "__main__":
    unittest.main()
