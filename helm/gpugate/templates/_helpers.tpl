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
  {{- /* OpenShift refuses ids outside the namespace's range, and fills these in itself. */}}
  {{- if not (or .Values.openShift (.Capabilities.APIVersions.Has "security.openshift.io/v1")) }}
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  {{- end }}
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

{{/* Mounted by hand, so that only the containers that ask Kubernetes have a token. */}}
{{- define "gpugate.kubernetesVolume" -}}
- name: kubernetes
  projected:
    defaultMode: 0440
    sources:
      - serviceAccountToken: {path: token, expirationSeconds: 3600}
      - configMap:
          name: kube-root-ca.crt
          items: [{key: ca.crt, path: ca.crt}]
{{- end }}

{{/* Takes the pod's values. Nodes that a rollout has taken out of service still run gpugate. */}}
{{- define "gpugate.tolerations" -}}
tolerations: {{ append (.tolerations | default list) (dict "key" "gpugate/rollout" "operator" "Exists") | toJson }}
{{- end }}

{{/* Takes (list $ COMPONENT RULES), and grants the rules to the component's service account. */}}
{{- define "gpugate.rights" -}}
{{- $root := first . }}
{{- $account := printf "%s-%s" (include "gpugate.name" $root) (index . 1) }}
{{- $role := printf "%s:%s" $root.Release.Namespace $account | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
  labels:
    {{- include "gpugate.labels" (slice . 0 2) | nindent 4 }}
rules: {{ last . | toJson }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role }}
  labels:
    {{- include "gpugate.labels" (slice . 0 2) | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ $account }}, namespace: {{ quote $root.Release.Namespace }}}
{{- end }}

{{/* As in packaging/rollout/gpu-operator/role.yaml. */}}
{{- define "gpugate.rolloutRules" -}}
- {apiGroups: [""], resources: [nodes], verbs: [get, list, update]}
- {apiGroups: [""], resources: [pods], verbs: [list]}
- {apiGroups: [nvidia.com], resources: [clusterpolicies], verbs: [list, update]}
- {apiGroups: [nvidia.com], resources: [nvidiadrivers, gpuclusters], verbs: [list]}
{{- end }}

{{/* The webhooks' entries for the config file, and the sources of the volume that has their files. */}}
{{- define "gpugate.webhooks" -}}
{{- $notify := list }}
{{- $sources := list }}
{{- $taken := list }}
{{- range $webhook := .Values.webhooks }}
  {{- if has .name $taken }}{{ fail (printf "webhooks: the name %q is taken" .name) }}{{ end }}
  {{- $taken = append $taken .name }}
  {{- if and .signed (not .existingSecret) }}
    {{- fail (printf "webhooks: %s is signed, so it needs an existingSecret with the key `secret`" .name) }}
  {{- end }}
  {{- $entry := pick . "name" "format" "url" }}
  {{- $files := dict }}
  {{- if not .url }}{{ $_ := set $files "url_file" (list .existingSecret "url") }}{{ end }}
  {{- if .signed }}{{ $_ := set $files "secret_file" (list .existingSecret "secret") }}{{ end }}
  {{- if .caSecret }}{{ $_ := set $files "ca_file" (list .caSecret "ca.crt") }}{{ end }}
  {{- range $setting, $from := $files }}
    {{- $path := printf "%s.%s" $webhook.name (last $from) }}
    {{- $_ := set $entry $setting (print "/etc/gpugate/webhooks/" $path) }}
    {{- $items := list (dict "key" (last $from) "path" $path) }}
    {{- $sources = append $sources (dict "secret" (dict "name" (first $from) "items" $items)) }}
  {{- end }}
  {{- $notify = append $notify $entry }}
{{- end }}
{{- dict "notify" $notify "sources" $sources | toJson }}
{{- end }}

{{- define "gpugate.coordinatorConfig" -}}
{{- $config := dict }}
{{- with (include "gpugate.webhooks" . | fromJson).notify }}{{ $_ := set $config "notify" . }}{{ end }}
{{- if (.Values.rollout).enabled }}{{ $_ := set $config "rollout" (dict "kubernetes" true) }}{{ end }}
{{- with $config }}
config.yaml: {{ toYaml . | quote }}
{{- end }}
{{- with .Values.schedules }}
schedules.yaml: {{ dict "schedules" . | toYaml | quote }}
{{- end }}
{{- with .Values.policy }}
policy.yaml: {{ toYaml . | quote }}
{{- end }}
{{- end }}

{{/* Takes the agent's values. A GPUCluster has no label for clients, but pauses its validator with them. */}}
{{- define "gpugate.gpuNodeLabel" -}}
{{- if and .dra (eq .gpuNodeLabel "nvidia.com/gpu.deploy.client") -}}
nvidia.com/gpu.deploy.dra-validator
{{- else -}}
{{ .gpuNodeLabel }}
{{- end }}
{{- end }}

{{- define "gpugate.agentConfig" -}}
{{- $stacks := list }}
{{- $taken := list "default" }}
{{- range .Values.stacks }}
  {{- if has .name $taken }}{{ fail (printf "stacks: the name %q is taken" .name) }}{{ end }}
  {{- $taken = append $taken .name }}
  {{- $stacks = append $stacks (set (pick . "name" "settings") "root" (printf "/var/lib/gpugate-stacks/%s" .name)) }}
{{- end }}
{{- $workloads := list }}
{{- $taken = list }}
{{- range $index, $workload := .Values.workloads }}
  {{- if has .name $taken }}{{ fail (printf "workloads: the name %q is taken" .name) }}{{ end }}
  {{- $taken = append $taken .name }}
  {{- $entry := omit . "image" "envFrom" "resources" "volumes" }}
  {{- $workloads = append $workloads (set $entry "socket" (printf "/run/gpugate-workload-%d/socket" $index)) }}
{{- end -}}
agent.yaml: {{ dict "stacks" $stacks "workloads" $workloads | toYaml | quote }}
copy-supervisor.sh: {{ .Files.Get "files/copy-supervisor.sh" | quote }}
copy-stack.sh: {{ .Files.Get "files/copy-stack.sh" | quote }}
{{- end }}
