{{/* These take (list $ INDEX WORKLOAD). */}}

{{/* The user's own image, waiting for the agent's word. It mounts no token and no state of the agent's. */}}
{{- define "gpugate.workloadContainer" -}}
{{- $root := first . }}
{{- $agent := $root.Values.agent }}
{{- $name := printf "workload-%d" (index . 1) }}
{{- with last . }}
{{- $resources := deepCopy (.resources | default dict) }}
{{- if $agent.dra }}{{ $resources = merge $resources (dict "claims" (list (dict "name" "gpus"))) }}{{ end -}}
- name: {{ $name }}
  image: {{ quote .image }}
  imagePullPolicy: {{ $root.Values.image.pullPolicy }}
  command: [/var/lib/gpugate-supervisor/bin/gpugate-workload]
  args: [--listen=/run/gpugate-{{ $name }}/socket]
  env:
    - {name: NVIDIA_VISIBLE_DEVICES, value: {{ if or $agent.nri $agent.dra }}void{{ else }}all{{ end }}}
    - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility"}
    # An image refuses to start on a driver that it does not list, which may be the one under test.
    - {name: NVIDIA_DISABLE_REQUIRE, value: "true"}
    - {name: HOME, value: /tmp}
  {{- with .envFrom }}
  envFrom: {{ toJson . }}
  {{- end }}
  resources: {{ toJson $resources }}
  {{- include "gpugate.container" $root | nindent 2 }}
  volumeMounts:
    - {name: supervisor, mountPath: /var/lib/gpugate-supervisor, readOnly: true}
    - {name: stacks, mountPath: /var/lib/gpugate-stacks, readOnly: true}
    - {name: {{ $name }}, mountPath: /run/gpugate-{{ $name }}}
    - {name: {{ $name }}-tmp, mountPath: /tmp}
    - {name: {{ $name }}-shm, mountPath: /dev/shm}
    {{- range $number, $volume := .volumes }}
    - {name: {{ $name }}-{{ $number }}, mountPath: {{ quote .mountPath }}}
    {{- end }}
{{- end }}
{{- end }}

{{- define "gpugate.workloadVolumes" -}}
{{- $name := printf "workload-%d" (index . 1) -}}
- {name: {{ $name }}, emptyDir: {}}
- {name: {{ $name }}-tmp, emptyDir: {}}
- {name: {{ $name }}-shm, emptyDir: {medium: Memory, sizeLimit: {{ (first .).Values.agent.sharedMemory }}}}
{{- range $number, $volume := (last .).volumes }}
- {{ set (omit . "mountPath") "name" (printf "%s-%d" $name $number) | toJson }}
{{- end }}
{{- end }}
