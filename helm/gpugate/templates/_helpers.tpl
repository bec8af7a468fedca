{{/* Short enough for every suffix, and for the label that a StatefulSet derives from its name. */}}
{{- define "gpugate.name" -}}
{{- ternary .Release.Name (printf "%s-gpugate" .Release.Name) (contains "gpugate" .Release.Name) | trunc 40 | trimSuffix "-" -}}
{{- end }}

{{/* These take (list $ COMPONENT). */}}
{{- define "gpugate.selector" -}}
app.kubernetes.io/name: gpugate
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "gpugate.labels" -}}
{{ include "gpugate.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "gpugate.image" -}}
{{- $root := first . -}}
{{- with $root.Values.image -}}
image: {{ printf "%s:%s" (list .registry (get $root.Values (last $)).repository | compact | join "/") (.tag | default $root.Chart.AppVersion) | quote }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
{{- end }}

{{/* Takes (list $ COMPONENT NAME-SUFFIX). */}}
{{- define "gpugate.metadata" -}}
name: {{ include "gpugate.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "gpugate.labels" (slice . 0 2) | nindent 2 }}
{{- end }}

{{- define "gpugate.host" -}}
{{ include "gpugate.name" . }}-coordinator.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "gpugate.caSecret" -}}
{{- if .Values.tls.existingSecret -}}
{{ .Values.tls.caSecret | default .Values.tls.existingSecret }}
{{- else -}}
{{ include "gpugate.name" . }}-ca
{{- end }}
{{- end }}

{{/* Kubernetes expands $(NAME) in arguments and variables. A value stays as it was written. */}}
{{- define "gpugate.literal" -}}
{{ toJson . | trimAll "\"" | printf "\"%s\"" | replace "$" "$$" }}
{{- end }}

{{/* What every pod has. It meets the Pod Security level `restricted`. */}}
{{- define "gpugate.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "gpugate.container" -}}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* How a pod calls the coordinator: these variables, and a volume from (list $ TOKEN-SECRET). */}}
{{- define "gpugate.clientEnv" -}}
- {name: GPUGATE_COORDINATOR, value: "{{ include "gpugate.host" . }}:{{ .Values.coordinator.service.port }}"}
- {name: GPUGATE_CA, value: /etc/gpugate/client/ca.crt}
- {name: GPUGATE_TOKEN_FILE, value: /etc/gpugate/client/token}
{{- end }}

{{- define "gpugate.clientVolume" -}}
- name: client
  projected:
    defaultMode: 0440
    sources:
      - secret:
          name: {{ include "gpugate.caSecret" (first .) | quote }}
          items: [{key: ca.crt, path: ca.crt}]
      - secret:
          name: {{ last . | quote }}
          items: [{key: token, path: token}]
{{- end }}

{{- define "gpugate.coordinatorConfig" -}}
{{- with .Values.schedules }}
schedules.yaml: {{ dict "schedules" . | toYaml | quote }}
{{- end }}
{{- with .Values.policy }}
policy.yaml: {{ toYaml . | quote }}
{{- end }}
{{- end }}

{{- define "gpugate.agentConfig" -}}
{{- $stacks := list }}
{{- $taken := list "default" }}
{{- range .Values.stacks }}
  {{- if has .name $taken }}{{ fail (printf "stacks: the name %q is taken" .name) }}{{ end }}
  {{- $taken = append $taken .name }}
  {{- $stacks = append $stacks (set (pick . "name" "settings") "root" (printf "/var/lib/gpugate-stacks/%s" .name)) }}
{{- end -}}
stacks.yaml: {{ dict "stacks" $stacks | toYaml | quote }}
copy-stack.sh: {{ .Files.Get "files/copy-stack.sh" | quote }}
{{- end }}
