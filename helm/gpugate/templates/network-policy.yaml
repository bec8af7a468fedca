{{- with .Values.networkPolicy }}
{{- if .enabled }}
{{- if and $.Values.agent.hostNetwork (not .clients) }}
{{- fail "with agent.hostNetwork, agents call from their nodes' addresses; add those to networkPolicy.clients as an ipBlock" }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "gpugate.metadata" (list $ "coordinator" "coordinator") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "gpugate.selector" (list $ "coordinator") | nindent 6 }}
  # With no egress rule, it calls nobody.
  policyTypes: [Ingress, Egress]
  {{- $database := ($.Values.coordinator.database).url }}
  {{- $egress := list }}
  {{- if or ($.Values.rollout).enabled $.Values.webhooks $database }}
  {{- $ports := list (dict "port" 53 "protocol" "UDP") (dict "port" 53) }}
  {{- if or ($.Values.rollout).enabled $.Values.webhooks }}
  {{- $ports = concat $ports (list (dict "port" 443) (dict "port" 6443)) }}
  {{- end }}
  {{- if $database }}
  {{- $ports = append $ports (dict "port" (regexFind ":[0-9]+" (regexReplaceAll "\\[[^]]*]" $database "") | trimPrefix ":" | default 5432 | int)) }}
  {{- end }}
  {{- $egress = .egress | default (list (dict "ports" $ports)) }}
  {{- end }}
  {{- if $database }}
  {{- $others := dict "matchLabels" (include "gpugate.selector" (list $ "coordinator") | fromYaml) }}
  {{- $egress = append $egress (dict "to" (list (dict "podSelector" $others))) }}
  {{- end }}
  {{- with $egress }}
  egress: {{ toJson . }}
  {{- end }}
  ingress:
    - ports: [{port: grpc}{{ if ($.Values.pages).enabled }}, {port: pages}{{ end }}]
      from:
        {{- range concat (list "agent" "test") (ternary (list) (list "coordinator") (empty $database)) }}
        - podSelector:
            matchLabels:
              {{- include "gpugate.selector" (list $ .) | nindent 14 }}
        {{- end }}
        {{- range .clients }}
        - {{ toJson . }}
        {{- end }}
    - ports: [{port: metrics}]
      from: {{ .scrapers | default (list (dict "namespaceSelector" (dict))) | toJson }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "gpugate.metadata" (list $ "agent" "agent") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "gpugate.selector" (list $ "agent") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    # NCCL's ranks pick their own ports.
    - from:
        - podSelector:
            matchLabels:
              {{- include "gpugate.selector" (list $ "agent") | nindent 14 }}
{{- end }}
{{- end }}
