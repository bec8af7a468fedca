# For `promtool test rules`. Each case has a healthy series too, which must stay quiet.
rule_files: [../../dashboards/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a regression names the node's worst benchmark at once, and ends with a better verdict
    interval: 1m
    input_series:
      - {series: 'gpugate_node_regression_ratio{node="a",benchmark="memory/copy"}', values: _ 0.06 stale}
      - {series: 'gpugate_node_regression_ratio{node="a",benchmark="fma/fp32"}', values: _ 0.04 stale}
      - {series: 'gpugate_slowdown_ratio{node="b",benchmark="launch/async"}', values: 0.4x2}
      - {series: 'gpugate_pages_info{url="https://head:7422"}', values: 1x2}
    alert_rule_test:
      - {alertname: GpugateRegression, eval_time: 0m}
      - alertname: GpugateRegression
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, node: a, benchmark: memory/copy}
            exp_annotations:
              summary: a takes 6% longer than its baseline on memory/copy
              runbook: docs/monitoring.md#gpugateregression
              page: https://head:7422/nodes/a
      - {alertname: GpugateRegression, eval_time: 2m}

  - name: a failed verdict fires unless another alert has its cause
    interval: 1m
    input_series:
      - {series: 'gpugate_node_outcome{node="a",outcome="fail"}', values: "1"}
      - {series: 'gpugate_wrong_results{node="a"}', values: "0"}
      - {series: 'gpugate_node_outcome{node="b",outcome="fail"}', values: "1"}
      - {series: 'gpugate_node_regression_ratio{node="b"}', values: "0.06"}
      - {series: 'gpugate_node_outcome{node="c",outcome="fail"}', values: "0"}
      - {series: 'gpugate_node_outcome{node="d",outcome="fail"}', values: "1"}
      - {series: 'gpugate_rollout_held_node{node="d",cause="failed"}', values: "1"}
    alert_rule_test:
      - alertname: GpugateVerdictFailed
        eval_time: 0m
        exp_alerts:
          - exp_labels: {severity: warning, node: a, outcome: fail}
            exp_annotations:
              summary: a failed its latest verdict
              runbook: docs/monitoring.md#gpugateverdictfailed
              page: ""

  - name: a wrong result fires at once
    interval: 1m
    input_series:
      - {series: 'gpugate_wrong_results{node="a",stack="default"}', values: 0 1}
      - {series: 'gpugate_wrong_results{node="b",stack="default"}', values: 0 0}
    alert_rule_test:
      - {alertname: GpugateWrongResult, eval_time: 0m}
      - alertname: GpugateWrongResult
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, node: a, stack: default}
            exp_annotations:
              summary: a computed wrong results on the stack default
              runbook: docs/monitoring.md#gpugatewrongresult
              page: ""

  - name: a GPU is lost unless it comes back, as it does after an upgrade
    interval: 1m
    input_series:
      - {series: 'gpugate_gpu_lost{node="a",UUID="GPU-a"}', values: 1x15}
      - {series: 'gpugate_gpu_lost{node="b",UUID="GPU-b"}', values: 1x10 stale}
    alert_rule_test:
      - {alertname: GpugateGpuLost, eval_time: 14m}
      - alertname: GpugateGpuLost
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, node: a, UUID: GPU-a}
            exp_annotations:
              summary: a has lost GPU-a
              runbook: docs/monitoring.md#gpugategpulost
              page: ""

  - name: a broken install is one alert a node, and warnings do not count
    interval: 1m
    input_series:
      - {series: 'gpugate_node_cuda_broken{node="a"}', values: 1x15}
      - {series: 'gpugate_doctor_finding{node="a",finding="x",severity="error"}', values: 1x15}
      - {series: 'gpugate_doctor_finding{node="b",finding="x",severity="error"}', values: 1x15}
      - {series: 'gpugate_node_cuda_broken{node="c"}', values: 0x15}
      - {series: 'gpugate_doctor_finding{node="c",finding="y",severity="warning"}', values: 1x15}
    alert_rule_test:
      - {alertname: GpugateBrokenInstall, eval_time: 14m}
      - alertname: GpugateBrokenInstall
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, node: a}
            exp_annotations:
              summary: CUDA, or something that is installed, does not work on a
              runbook: docs/monitoring.md#gpugatebrokeninstall
              page: ""
          - exp_labels: {severity: critical, node: b}
            exp_annotations:
              summary: CUDA, or something that is installed, does not work on b
              runbook: docs/monitoring.md#gpugatebrokeninstall
              page: ""

  - name: an agent is silent for longer than a reboot
    interval: 1m
    input_series:
      - {series: 'gpugate_node_up{node="a"}', values: 0x30}
      - {series: 'gpugate_node_up{node="b"}', values: 0x20 1x9}
    alert_rule_test:
      - {alertname: GpugateAgentSilent, eval_time: 29m}
      - alertname: GpugateAgentSilent
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, node: a}
            exp_annotations:
              summary: The agent of a is not connected
              runbook: docs/monitoring.md#gpugateagentsilent
              page: ""

  - name: results are stale after eight days
    interval: 1m
    input_series:
      - {series: 'gpugate_node_unmeasured_seconds{node="a"}', values: "777600"}
      - {series: 'gpugate_node_unmeasured_seconds{node="b"}', values: "604800"}
    alert_rule_test:
      - alertname: GpugateResultsStale
        eval_time: 0m
        exp_alerts:
          - exp_labels: {severity: warning, node: a}
            exp_annotations:
              summary: a has not been measured for 9d 0h 0m 0s
              runbook: docs/monitoring.md#gpugateresultsstale
              page: ""

  - name: a stopped rollout fires once for all of its nodes, and after an abort each node fires
    interval: 1m
    input_series:
      - {series: 'gpugate_rollout_state{rollout="1",driver="580",state="stopped"}', values: 0 1x9 0x9}
      - {series: 'gpugate_rollout_held_node{rollout="1",node="a",cause="failed"}', values: _ 1x19}
      - {series: 'gpugate_rollout_state{rollout="2",driver="590",state="stopped"}', values: 0x20}
      - {series: 'gpugate_rollout_held_node{rollout="2",node="b",cause="upgrading"}', values: 1x20}
    alert_rule_test:
      - {alertname: GpugateRolloutStopped, eval_time: 0m}
      - alertname: GpugateRolloutStopped
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, rollout: "1", driver: "580", state: stopped}
            exp_annotations:
              summary: Rollout 1 of driver 580 has stopped
              runbook: docs/monitoring.md#gpugaterolloutstopped
              page: ""
      - {alertname: GpugateNodeHeld, eval_time: 10m}
      - {alertname: GpugateRolloutStopped, eval_time: 11m}
      - alertname: GpugateNodeHeld
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, rollout: "1", node: a, cause: failed}
            exp_annotations:
              summary: Rollout 1 has left a out of service
              runbook: docs/monitoring.md#gpugatenodeheld
              page: ""

  - name: only a running rollout can stall
    interval: 1m
    input_series:
      - {series: 'gpugate_pages_info{url="https://head:7422"}', values: 1x300}
      - {series: 'gpugate_rollout_state{rollout="1",state="running"}', values: 1x240}
      - {series: 'gpugate_rollout_step_timestamp_seconds{rollout="1",step="drain"}', values: 0x240}
      - {series: 'gpugate_rollout_state{rollout="2",state="running"}', values: 0x240}
      - {series: 'gpugate_rollout_step_timestamp_seconds{rollout="2",step="gate"}', values: 0x240}
    alert_rule_test:
      - {alertname: GpugateRolloutStalled, eval_time: 3h}
      - alertname: GpugateRolloutStalled
        eval_time: 4h
        exp_alerts:
          - exp_labels: {severity: warning, rollout: "1", step: drain}
            exp_annotations:
              summary: Rollout 1 has been at the step drain for 4h 0m 0s
              runbook: docs/monitoring.md#gpugaterolloutstalled
              page: https://head:7422/rollouts/1

  - name: a failed gate is news for an hour
    interval: 1m
    input_series:
      - {series: 'gpugate_pages_info{url="https://head:7422"}', values: 1x300}
      - {series: 'gpugate_failed_gate_timestamp_seconds{verdict="7"}', values: 0x60}
    alert_rule_test:
      - alertname: GpugateGateFailed
        eval_time: 59m
        exp_alerts:
          - exp_labels: {severity: info, verdict: "7"}
            exp_annotations:
              summary: A gate failed; see gpugate verdict 7
              runbook: docs/monitoring.md#gpugategatefailed
              page: https://head:7422/verdicts/7
      - {alertname: GpugateGateFailed, eval_time: 60m}

  - name: a webhook fires when its events wait or are dropped, and not for a short outage
    interval: 1m
    input_series:
      - {series: 'gpugate_webhook_queued_events{webhook="down"}', values: 1x20}
      - {series: 'gpugate_webhook_queued_events{webhook="back"}', values: 1x9 0x10}
      - {series: 'gpugate_webhook_dropped_events_total{webhook="back"}', values: 3x20}
      - {series: 'gpugate_webhook_dropped_events_total{webhook="rejects"}', values: 0 1x19}
    alert_rule_test:
      - {alertname: GpugateWebhookFailing, eval_time: 14m}
      - alertname: GpugateWebhookFailing
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, webhook: down}
            exp_annotations:
              summary: The webhook down is not taking its events
              runbook: docs/monitoring.md#gpugatewebhookfailing
          - exp_labels: {severity: warning, webhook: rejects}
            exp_annotations:
              summary: The webhook rejects is not taking its events
              runbook: docs/monitoring.md#gpugatewebhookfailing

  - name: a certificate that ends in 30 days and a minute, and is then renewed
    interval: 1m
    input_series:
      - {series: gpugate_certificate_expiry_timestamp_seconds, values: 2592060x2 99999999}
    alert_rule_test:
      - {alertname: GpugateCertificateExpiring, eval_time: 1m}
      - alertname: GpugateCertificateExpiring
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The coordinator's certificate has under 30 days left; see gpugate credentials renew
              runbook: docs/monitoring.md#gpugatecertificateexpiring
      - {alertname: GpugateCertificateExpiring, eval_time: 3m}

  - name: one coordinator of two stops answering, and other targets do not count
    interval: 1m
    input_series:
      - {series: 'up{job="any",instance="a"}', values: 1 0x9}
      - {series: 'gpugate_start_time_seconds{job="any",instance="a"}', values: 1 stale}
      - {series: 'up{job="any",instance="b"}', values: 1x10}
      - {series: 'gpugate_start_time_seconds{job="any",instance="b"}', values: 1x10}
      - {series: 'up{job="other",instance="c"}', values: 0x10}
    alert_rule_test:
      - {alertname: GpugateCoordinatorDown, eval_time: 5m}
      - alertname: GpugateCoordinatorDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: any, instance: a}
            exp_annotations: &down
              summary: Prometheus cannot scrape the gpugate coordinator
              runbook: docs/monitoring.md#gpugatecoordinatordown

  - name: the coordinator is no longer even a target
    interval: 1m
    input_series:
      - {series: 'gpugate_start_time_seconds{job="any",instance="a"}', values: 1 stale}
    alert_rule_test:
      - alertname: GpugateCoordinatorDown
        eval_time: 6m
        exp_alerts:
          - {exp_labels: {severity: critical}, exp_annotations: *down}
