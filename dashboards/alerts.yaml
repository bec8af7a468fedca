# Prometheus alert rules. docs/monitoring.md has the runbook, under each alert's name.
# They depend on no job name or other label of the scrape configuration.
groups:
  - name: gpugate
    rules:
      # The verdict has already allowed for noise, so there is nothing to wait for.
      - alert: GpugateRegression
        expr: topk by (node) (1, gpugate_node_regression_ratio)
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.node }} takes {{ $value | humanizePercentage }} longer than its baseline on
            {{ $labels.benchmark }}
          runbook: docs/monitoring.md#gpugateregression
          page: &node_page >-
            {{ with query "gpugate_pages_info" }}{{ . | first | label "url" }}/nodes/{{ $labels.node }}{{ end }}

      # A crash, a hang, a missed floor, a slower transport, or a benchmark that no longer runs.
      - alert: GpugateVerdictFailed
        expr: >-
          gpugate_node_outcome{outcome="fail"} == 1 unless on (node)
          (gpugate_node_regression_ratio or gpugate_wrong_results > 0 or gpugate_gpu_lost
          or gpugate_rollout_held_node{cause="failed"})
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.node }} failed its latest verdict"
          runbook: docs/monitoring.md#gpugateverdictfailed
          page: *node_page

      - alert: GpugateWrongResult
        expr: gpugate_wrong_results > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.node }} computed wrong results on the stack {{ $labels.stack }}"
          runbook: docs/monitoring.md#gpugatewrongresult
          page: *node_page

      # A node has no GPUs for a while during a driver upgrade, and no working CUDA.
      - alert: GpugateGpuLost
        expr: gpugate_gpu_lost == 1
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.node }} has lost {{ $labels.UUID }}"
          runbook: docs/monitoring.md#gpugategpulost
          page: *node_page

      - alert: GpugateBrokenInstall
        expr: >-
          max by (node) (gpugate_node_cuda_broken == 1 or gpugate_doctor_finding{severity="error"})
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: CUDA, or something that is installed, does not work on {{ $labels.node }}
          runbook: docs/monitoring.md#gpugatebrokeninstall
          page: *node_page

      # Long enough for a reboot.
      - alert: GpugateAgentSilent
        expr: gpugate_node_up == 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: The agent of {{ $labels.node }} is not connected
          runbook: docs/monitoring.md#gpugateagentsilent
          page: *node_page

      # A weekly schedule, and a day for busy GPUs.
      - alert: GpugateResultsStale
        expr: gpugate_node_unmeasured_seconds > 8 * 24 * 3600
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.node }} has not been measured for {{ $value | humanizeDuration }}"
          runbook: docs/monitoring.md#gpugateresultsstale
          page: *node_page

      - alert: GpugateRolloutStopped
        expr: gpugate_rollout_state{state="stopped"} == 1
        labels:
          severity: critical
        annotations:
          summary: Rollout {{ $labels.rollout }} of driver {{ $labels.driver }} has stopped
          runbook: docs/monitoring.md#gpugaterolloutstopped
          page: &rollout_page >-
            {{ with query "gpugate_pages_info" }}{{ . | first | label "url" }}/rollouts/{{ $labels.rollout }}{{ end }}

      # A step's time-outs are an hour unless somebody raised them.
      - alert: GpugateRolloutStalled
        expr: >-
          time() - gpugate_rollout_step_timestamp_seconds > 3 * 3600
          and on (rollout) gpugate_rollout_state{state="running"} == 1
        labels:
          severity: warning
        annotations:
          summary: >-
            Rollout {{ $labels.rollout }} has been at the step {{ $labels.step }} for
            {{ $value | humanizeDuration }}
          runbook: docs/monitoring.md#gpugaterolloutstalled
          page: *rollout_page

      # A stopped rollout has one alert for all of its nodes. A rollback takes a moment to reach one.
      - alert: GpugateNodeHeld
        expr: >-
          gpugate_rollout_held_node{cause!="upgrading"}
          unless on (rollout) gpugate_rollout_state{state="stopped"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Rollout {{ $labels.rollout }} has left {{ $labels.node }} out of service
          runbook: docs/monitoring.md#gpugatenodeheld
          page: *rollout_page

      # Whoever asked has the answer already, and a later gate may be about something else.
      - alert: GpugateGateFailed
        expr: time() - gpugate_failed_gate_timestamp_seconds < 3600
        labels:
          severity: info
        annotations:
          summary: A gate failed; see gpugate verdict {{ $labels.verdict }}
          runbook: docs/monitoring.md#gpugategatefailed
          page: >-
            {{ with query "gpugate_pages_info" }}{{ . | first | label "url" }}/verdicts/{{ $labels.verdict }}{{ end }}

      - alert: GpugateWebhookFailing
        expr: >-
          max by (webhook) (gpugate_webhook_queued_events > 0
          or increase(gpugate_webhook_dropped_events_total[1h]) > 0)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The webhook {{ $labels.webhook }} is not taking its events
          runbook: docs/monitoring.md#gpugatewebhookfailing

      - alert: GpugateCertificateExpiring
        expr: gpugate_certificate_expiry_timestamp_seconds - time() < 30 * 86400
        labels:
          severity: warning
        annotations:
          summary: The coordinator's certificate has under 30 days left; see gpugate credentials renew
          runbook: docs/monitoring.md#gpugatecertificateexpiring

      # A target that was a coordinator and does not answer; or failing that, no coordinator at all.
      - alert: GpugateCoordinatorDown
        expr: >-
          (up == 0 and on (job, instance) last_over_time(gpugate_start_time_seconds[1d]))
          or on () absent(gpugate_start_time_seconds)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Prometheus cannot scrape the gpugate coordinator
          runbook: docs/monitoring.md#gpugatecoordinatordown
