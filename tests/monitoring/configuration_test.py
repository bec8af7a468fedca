"""The files in dashboards/, as far as they can be checked without Grafana or Docker."""

import itertools
import re
import unittest
from pathlib import Path

import yaml
from stage import BUILD, DASHBOARDS, REPOSITORY, TOOLS, alert_rules, dashboards, run

CASES = Path(__file__).with_name("alert_cases.yaml")


class AlertsTest(unittest.TestCase):
    def test_cases_pass(self):
        run(TOOLS / "promtool", "test", "rules", CASES)

    def test_each_alert_has_a_case_that_fires_and_a_runbook_entry(self):
        fired = {
            check["alertname"]
            for case in yaml.safe_load(CASES.read_text())["tests"]
            for check in case["alert_rule_test"]
            if check.get("exp_alerts")
        }
        self.assertEqual(fired, {rule["alert"] for rule in alert_rules()})
        for rule in alert_rules():
            page, anchor = rule["annotations"]["runbook"].split("#")
            self.assertEqual(anchor, rule["alert"].lower())
            self.assertIn(f"### {rule['alert']}\n", (REPOSITORY / page).read_text())


class DashboardsTest(unittest.TestCase):
    def test_links_lead_to_dashboards_that_exist(self):
        uids = {dashboard["uid"] for dashboard in dashboards()}
        self.assertEqual(len(uids), 4)
        self.assertLessEqual(set(re.findall(r"/d/([\w-]+)", str(dashboards()))), uids)

    def test_panels_use_the_chosen_data_source_and_do_not_overlap(self):
        for dashboard in dashboards():
            cells = []
            for panel in dashboard["panels"]:
                x, y, width, height = (panel["gridPos"][key] for key in "xywh")
                cells += itertools.product(range(x, x + width), range(y, y + height))
                for target in panel.get("targets", []):
                    self.assertEqual(target["datasource"]["uid"], "${datasource}")
            self.assertEqual(len(cells), len(set(cells)), dashboard["title"])


class ComposeTest(unittest.TestCase):
    def test_mounted_files_exist_and_the_coordinator_has_its_flags(self):
        services = yaml.safe_load((DASHBOARDS / "compose.yaml").read_text())["services"]
        for service in services.values():
            for volume in service["volumes"]:
                if volume.startswith("."):
                    self.assertTrue(
                        (DASHBOARDS / volume.split(":")[0]).exists(), volume
                    )
        usage = run(BUILD / "bin/gpugate-coordinator", "--help")
        for flag in services["coordinator"]["command"]:
            self.assertIn(flag.split("=")[0] + " ", usage)


if __name__ == "__main__":
    unittest.main()
