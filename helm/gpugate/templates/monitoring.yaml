{{- $name := include "gpugate.name" . }}
{{- $labels := include "gpugate.labels" (list . "monitoring") | fromYaml }}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ merge (dict) $labels .Values.serviceMonitor.labels | toJson }}
spec:
  selector:
    matchLabels:
      {{- include "gpugate.selector" (list . "coordinator") | nindent 6 }}
  endpoints:
    # A series' `node` is the one that was measured, not the coordinator's.
    - {port: metrics, interval: {{ .Values.serviceMonitor.interval }}, honorLabels: true}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ merge (dict) $labels .Values.prometheusRule.labels | toJson }}
spec:
  {{- .Files.Get "dashboards/alerts.yaml" | required "the chart has lost its link to dashboards/" | nindent 2 }}
{{- end }}
{{- if .Values.dashboards.enabled }}
{{- range $path, $_ := .Files.Glob "dashboards/*.json" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard-{{ base $path | trimSuffix ".json" | replace "_" "-" }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{ merge (dict) $labels $.Values.dashboards.labels | toJson }}
data:
  # Grafana's sidecar puts every chart's files in one folder.
  gpugate-{{ base $path }}: {{ $.Files.Get $path | toJson }}
{{- else }}
{{- fail "the chart has lost its link to dashboards/" }}
{{- end }}
{{- end }}
