{{- $name := include "gpugate.name" . }}
{{- $self := list . "agent" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "gpugate.metadata" (append $self "agent") | nindent 2 }}
automountServiceAccountToken: false
{{- if or .Values.agent.nodeLabels .Values.agent.yieldToPods }}
{{- $role := printf "%s:%s-agent" .Release.Namespace $name }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $role }}
  labels:
    {{- include "gpugate.labels" $self | nindent 4 }}
rules:
  {{- if .Values.agent.nodeLabels }}
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
  {{- end }}
  {{- if .Values.agent.yieldToPods }}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ quote $role }}
  labels:
    {{- include "gpugate.labels" $self | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}-agent, namespace: {{ quote .Release.Namespace }}}
{{- end }}
