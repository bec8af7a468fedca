"""Plays an upgrade under a real Prometheus and Alertmanager, and reads it back from the alerts and dashboards."""

import re
import time
import unittest

from stage import DASHBOARDS, REPOSITORY, TOOLS, Stage, dashboards, run


def machine(node, driver, rest="", gpus=2):
    uuids = [f"GPU-{node}{index}" for index in range(gpus)]
    return f"gpus: {uuids} driver: '{driver}' {rest}"


def slow(benchmark, slowdown):
    return f"events {{ benchmark: '{benchmark}' slowdown: {slowdown} }}"


class UpgradeTest(unittest.TestCase):
    def test_upgrade_raises_alerts_and_fills_the_dashboards(self):
        self.stage = Stage(self.addCleanup, DASHBOARDS / "compose/schedules.yaml")
        self.record_baselines()
        self.upgrade_and_expect_an_alert()
        self.measure_groups()
        self.break_nodes()
        self.roll_out_a_bad_driver()
        self.check_metrics()
        for dashboard in dashboards():
            self.check_dashboard(dashboard)
        self.abort_the_rollout()
        self.stop_the_coordinator()

    def expect_notifications(self, *expected, status="firing"):
        self.stage.wait_for(
            expected, lambda: set(expected) <= set(self.stage.notifications(status))
        )

    def alerts(self):
        """By name and node. Without its wait, the webhook's alert fires for every event."""
        return {
            (alert["labels"]["alertname"], alert["labels"].get("node")): alert
            for alert in self.stage.api("alerts", {})["alerts"]
            if "webhook" not in alert["labels"]
        }

    def record_baselines(self):
        for node in "abc":
            self.stage.start_agent(node, machine(node, "570.1"))
        self.stage.start_agent("d", machine("d", "570.1", slow("nccl", 1)))
        self.stage.wait_until("count(gpugate_baseline_info) == 4")
        self.stage.wait_for("no alerts", lambda: not self.alerts())

    def upgrade_and_expect_an_alert(self):
        self.stage.become("a", machine("a", "580.2", slow("memory/triad", 0.06)))
        self.stage.become("b", machine("b", "580.2"))
        self.stage.wait_until('gpugate_node_outcome{node="b", outcome="pass"} == 1')
        alerts = self.stage.wait_for("an alert", self.alerts)
        self.assertEqual(list(alerts), [("GpugateRegression", "a")])
        alert = alerts["GpugateRegression", "a"]
        self.assertEqual(alert["state"], "firing")
        self.assertEqual(alert["labels"]["benchmark"], "memory/triad")
        self.assertAlmostEqual(float(alert["value"]), 0.06, delta=0.005)
        starters = re.findall(
            r'"created_?[bB]y": *"(.*?)"', self.stage.cli("runs", "--format=json")
        )
        self.assertEqual(set(starters), {"schedule:on-change"})

    def measure_groups(self):
        self.stage.cli("run", "--suite=nccl", "--group=all", "--trials=1", "--wait")
        self.stage.cli("run", "--suite=links", "--wait", statuses=(1,))
        slow_nodes = self.stage.wait_until('gpugate_links_node_state{state="slow"}')
        self.assertEqual([series["metric"]["node"] for series in slow_nodes], ["d"])

    def break_nodes(self):
        wrong_once = "events { action: MISCOMPUTE benchmark: 'fma' attempts: 9 }"
        self.stage.become("c", machine("c", "580.2", wrong_once, gpus=1))
        broken = self.stage.start_agent("e", "cuda_error: 'the driver does not match'")
        self.stage.wait_until('gpugate_node_outcome{node="c", outcome="fail"} == 1')
        self.stage.wait_until('gpugate_node_up{node="e"} == 1')
        broken.terminate()
        expected = {
            ("GpugateRegression", "a"),
            ("GpugateWrongResult", "c"),
            ("GpugateGpuLost", "c"),
            ("GpugateBrokenInstall", "e"),
            ("GpugateAgentSilent", "e"),
        }
        self.expect_notifications(*expected)

    def roll_out_a_bad_driver(self):
        self.stage.wait_until("gpugate_webhook_delivered_events_total > 0")
        self.stage.webhook.status = 503
        script = self.stage.folder / "b/script"
        bad = self.stage.folder / "bad-driver"
        bad.write_text(
            script.read_text().replace("580.2", "590.3") + slow("gemm/bf16", 0.3)
        )
        install = ["/bin/sh", "-c", f"mv {bad} {script}"]
        commands = {name: ["/bin/true"] for name in ("drain", "resume", "rollback")}
        file = self.stage.write("commands", commands | {"upgrade": install})
        self.stage.cli(
            "rollout",
            "--driver=590.3",
            "--nodes=b",
            "--suite=quick",
            "--trials=4",
            f"--commands={file}",
            statuses=(1,),
        )
        self.expect_notifications(
            ("GpugateRolloutStopped", None),
            ("GpugateGateFailed", None),
            ("GpugateWebhookFailing", None),
        )
        stop = self.stage.notifications("firing")["GpugateRolloutStopped", None]
        self.assertEqual(
            stop["annotations"]["summary"], "Rollout 1 of driver 590.3 has stopped"
        )
        self.assertTrue(self.stage.query("gpugate_webhook_queued_events > 0"))
        self.assert_b_is_held_as_failed()

    def assert_b_is_held_as_failed(self):
        """Its schedule's latest verdict is still a pass."""
        (outcome,) = self.stage.query('gpugate_node_outcome{node="b"} == 1')
        self.assertEqual(outcome["metric"]["outcome"], "fail")
        (held,) = self.stage.query("gpugate_rollout_held_node")
        self.assertEqual(
            (held["metric"]["node"], held["metric"]["cause"]), ("b", "failed")
        )

    def abort_the_rollout(self):
        self.stage.cli("rollout", "abort", "1")
        self.expect_notifications(("GpugateNodeHeld", "b"))
        self.expect_notifications(("GpugateRolloutStopped", None), status="resolved")
        self.assert_b_is_held_as_failed()

    def stop_the_coordinator(self):
        self.stage.on_call.deliveries.clear()
        self.stage.coordinator.kill()
        self.expect_notifications(("GpugateCoordinatorDown", None))

    def check_metrics(self):
        page = self.stage.metrics()
        run(TOOLS / "promtool", "check", "metrics", text=page)
        manual = (REPOSITORY / "docs/monitoring.md").read_text()
        for name in re.findall(r"^# TYPE (gpugate_\w+)", page, re.MULTILINE):
            in_any_unit = re.sub(
                "_(bytes_per_second|flop_per_second|seconds)$", "_UNIT", name
            )
            self.assertTrue(f"`{name}`" in manual or f"`{in_any_unit}`" in manual, name)

    def check_dashboard(self, dashboard):
        values = {"__rate_interval": "1m"}

        def filled(text):
            return re.sub(r"\$([a-z_]+)", lambda match: values[match[1]], text)

        # Each variable as Grafana first sets it.
        for variable in dashboard["templating"]["list"][1:]:
            match, label = re.fullmatch(
                r"label_values\((.+), (\w+)\)", variable["query"]
            ).groups()
            options = self.stage.api(
                f"label/{label}/values", {"match[]": filled(match)}
            )
            self.assertTrue(options, variable["query"])
            chosen = variable.get("current", {}).get("value", options[0])
            self.assertIn(chosen, [*options, "$__all"])
            values[variable["name"]] = (
                variable["allValue"] if chosen == "$__all" else chosen
            )

        for annotation in dashboard["annotations"]["list"]:
            self.assertTrue(
                self.stage.query(filled(annotation["expr"])), annotation["name"]
            )
        for panel in dashboard["panels"]:
            for target in panel.get("targets", []):
                with self.subTest(dashboard=dashboard["title"], panel=panel["title"]):
                    self.check_target(panel, target, filled(target["expr"]))

    def check_target(self, panel, target, expression):
        result = self.stage.query(expression)
        self.assertTrue(result, expression)
        if target["range"]:
            # Joins must also hold across the moment of the upgrade.
            now = time.time()
            span = {"query": expression, "start": now - 300, "end": now, "step": 0.5}
            self.assertTrue(self.stage.api("query_range", span)["result"], expression)
        if "vector(0)" in expression:
            self.assertGreater(float(result[0]["value"][1]), 0, expression)
        labels = {label for series in result for label in series["metric"]}
        self.assertLessEqual(
            set(re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))), labels
        )
        for step in panel.get("transformations", []):
            if step["id"] == "groupingToMatrix":
                self.assertLessEqual(
                    {step["options"]["rowField"], step["options"]["columnField"]},
                    labels,
                )


if __name__ == "__main__":
    unittest.main()
