apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "gpugate.metadata" (list . "agent" "agent") | nindent 2 }}
automountServiceAccountToken: false
{{- $rules := list }}
{{- if .Values.agent.nodeLabels }}
  {{- $rules = append $rules (dict "apiGroups" (list "") "resources" (list "nodes") "verbs" (list "get")) }}
{{- end }}
{{- if .Values.agent.yieldToPods }}
  {{- $rules = append $rules (dict "apiGroups" (list "") "resources" (list "pods") "verbs" (list "list")) }}
{{- end }}
{{- with $rules }}
{{- include "gpugate.rights" (list $ "agent" .) }}
{{- end }}
{{- if (.Values.rollout).enabled }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "gpugate.metadata" (list . "coordinator" "coordinator") | nindent 2 }}
automountServiceAccountToken: false
{{- include "gpugate.rights" (list . "coordinator" (include "gpugate.rolloutRules" . | fromYamlArray)) }}
{{- end }}
