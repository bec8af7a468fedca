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

      # A crash, a hang, a missed floor, a slower transport, or a benchmark that no longer runs.
      - alert: GpugateVerdictFailed
        expr: >-
          gpugate_node_outcome{outcome="fail"} == 1 unless on (node)
          (gpugate_node_regression_ratio or gpugate_wrong_results > 0 or gpugate_gpu_lost)
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.node }} failed its latest verdict"
          runbook: docs/monitoring.md#gpugateverdictfailed

      - alert: GpugateWrongResult
        expr: gpugate_wrong_results > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.node }} computed wrong results on the stack {{ $labels.stack }}"
          runbook: docs/monitoring.md#gpugatewrongresult

      # A node has no GPUs for a while during a driver upgrade, and no working CUDA.
      - alert: GpugateGpuLost
        expr: gpugate_gpu_lost == 1
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.node }} has lost {{ $labels.UUID }}"
          runbook: docs/monitoring.md#gpugategpulost

      - alert: GpugateBrokenInstall
        expr: >-
          max by (node) (gpugate_node_cuda_broken == 1 or gpugate_doctor_finding{severity="error"})
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: CUDA, or something that is installed, does not work on {{ $labels.node }}
          runbook: docs/monitoring.md#gpugatebrokeninstall

      # Long enough for a reboot.
      - alert: GpugateAgentSilent
        expr: gpugate_node_up == 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: The agent of {{ $labels.node }} is not connected
          runbook: docs/monitoring.md#gpugateagentsilent

      # A weekly schedule, and a day for busy GPUs.
      - alert: GpugateResultsStale
        expr: gpugate_node_unmeasured_seconds > 8 * 24 * 3600
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.node }} has not been measured for {{ $value | humanizeDuration }}"
          runbook: docs/monitoring.md#gpugateresultsstale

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
