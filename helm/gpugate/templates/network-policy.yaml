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
  {{- if or ($.Values.rollout).enabled $.Values.webhooks }}
  {{- with .egress }}
  egress: {{ toJson . }}
  {{- else }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53}, {port: 443}, {port: 6443}]
  {{- end }}
  {{- end }}
  ingress:
    - ports: [{port: grpc}{{ if ($.Values.pages).enabled }}, {port: pages}{{ end }}]
      from:
        {{- range list "agent" "test" }}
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
