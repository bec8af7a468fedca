{{- $name := include "gpugate.name" . }}
{{- $self := list . "agent" }}
{{- $stacks := .Values.stacks }}
{{- $workloads := .Values.workloads | default list }}
{{- $configured := or $stacks $workloads }}
{{- $config := include "gpugate.agentConfig" . }}
{{- with .Values.agent }}
{{- $asksKubernetes := or .nodeLabels .yieldToPods }}
{{- $annotations := dict "gpugate/config" (sha256sum $config) "kubectl.kubernetes.io/default-container" "agent" }}
{{- if .nri }}
  {{- $_ := set $annotations "nvidia.cdi.k8s.io/container.agent" "management.nvidia.com/gpu=all" }}
  {{- range $index, $workload := $workloads }}
    {{- $_ := set $annotations (printf "nvidia.cdi.k8s.io/container.workload-%d" $index) "management.nvidia.com/gpu=all" }}
  {{- end }}
{{- end }}
{{- $nodeSelector := deepCopy (.nodeSelector | default dict) }}
{{- with include "gpugate.gpuNodeLabel" . }}
  {{- $_ := set $nodeSelector . "true" }}
{{- end }}
{{- $resources := deepCopy (.resources | default dict) }}
{{- with .rdmaResources }}
  {{- $resources = merge $resources (dict "limits" .) }}
{{- end }}
{{- if .dra }}
{{- if .nri }}{{ fail "agent.dra and agent.nri are two ways to get the GPUs; choose one" }}{{ end }}
{{- $resources = merge $resources (dict "claims" (list (dict "name" "gpus"))) }}
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  {{- include "gpugate.metadata" (append $self "agent") | nindent 2 }}
spec:
  spec:
    devices:
      requests:
        # Admin access sees every GPU, and reserves none.
        - name: gpus
          exactly: {deviceClassName: gpu.nvidia.com, allocationMode: All, adminAccess: true}
---
{{- end }}
{{- if $configured }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "gpugate.metadata" (append $self "agent") | nindent 2 }}
data:
  {{- $config | nindent 2 }}
---
{{- end }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "gpugate.metadata" (append $self "agent") | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "gpugate.selector" $self | nindent 6 }}
  # No workload depends on an agent, and a run goes on from its missing trials.
  updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 25%}}
  template:
    metadata:
      labels:
        {{- include "gpugate.labels" $self | nindent 8 }}
      annotations: {{ merge $annotations .podAnnotations | toJson }}
    spec:
      {{- include "gpugate.pod" $ | nindent 6 }}
      serviceAccountName: {{ $name }}-agent
      nodeSelector: {{ toJson $nodeSelector }}
      {{- include "gpugate.tolerations" . | nindent 6 }}
      {{- range $key, $value := pick . "affinity" "priorityClassName" }}
      {{- with $value }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- if .dra }}
      resourceClaims: [{name: gpus, resourceClaimTemplateName: {{ $name }}-agent}]
      {{- else if and .runtimeClassName (not .nri) }}
      runtimeClassName: {{ quote .runtimeClassName }}
      {{- end }}
      {{- if .hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- if $configured }}
      initContainers:
        {{- range $index, $stack := $stacks }}
        - name: stack-{{ $index }}
          image: {{ quote .image }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          command: [/bin/sh, /etc/gpugate/config/copy-stack.sh]
          args:
            - /var/lib/gpugate-stacks/{{ .name }}
            {{- range .paths }}
            - {{ include "gpugate.literal" . }}
            {{- end }}
          env:
            # Neither the node's driver in the image, nor the image's demands on that driver.
            - {name: NVIDIA_VISIBLE_DEVICES, value: void}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          {{- include "gpugate.container" $ | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/gpugate/config, readOnly: true}
            - {name: stacks, mountPath: /var/lib/gpugate-stacks}
        {{- end }}
        {{- if $workloads }}
        - name: supervisor
          {{- include "gpugate.image" $self | nindent 10 }}
          command: [/bin/sh, /etc/gpugate/config/copy-supervisor.sh]
          args: [/var/lib/gpugate-supervisor]
          env:
            - {name: NVIDIA_VISIBLE_DEVICES, value: void}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          {{- include "gpugate.container" $ | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/gpugate/config, readOnly: true}
            - {name: supervisor, mountPath: /var/lib/gpugate-supervisor}
        {{- end }}
      {{- end }}
      containers:
        - name: agent
          {{- include "gpugate.image" $self | nindent 10 }}
          command: [gpugate-agent]
          args:
            - --node=$(NODE_NAME)
            - --state-dir=/var/lib/gpugate/agent
            - --health-listen=0.0.0.0:{{ .healthPort }}
            {{- if .nri }}
            # The pod may start before the driver is in, and only a new container gets the GPUs.
            - --require-gpu
            {{- end }}
            {{- if .nodeLabels }}
            - --labels-file=/run/gpugate/labels
            {{- end }}
            {{- if .yieldToPods }}
            - --free-command=gpugate kubernetes free --service-account /etc/gpugate/kubernetes
            {{- end }}
            {{- if $configured }}
            - --config=/etc/gpugate/config/agent.yaml
            {{- end }}
            {{- range .extraArgs }}
            - {{ include "gpugate.literal" . }}
            {{- end }}
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            {{- include "gpugate.clientEnv" $ | nindent 12 }}
            # Every GPU, with none reserved.
            - {name: NVIDIA_VISIBLE_DEVICES, value: {{ if or .nri .dra }}void{{ else }}all{{ end }}}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility"}
            - {name: HOME, value: /tmp}
            {{- if $workloads }}
            # Other pods cannot look this one's name up.
            - {name: MASTER_ADDR, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            {{- end }}
            {{- range $key, $value := .env }}
            - {name: {{ quote $key }}, value: {{ include "gpugate.literal" $value }}}
            {{- end }}
          ports:
            - {name: health, containerPort: {{ .healthPort }}}
          startupProbe: {httpGet: {path: /live, port: health}, periodSeconds: 2, failureThreshold: 150}
          readinessProbe: {httpGet: {path: /ready, port: health}}
          livenessProbe: {httpGet: {path: /live, port: health}, timeoutSeconds: 5, failureThreshold: 6}
          resources: {{ toJson $resources }}
          {{- include "gpugate.container" $ | nindent 10 }}
          volumeMounts:
            - {name: state, mountPath: /var/lib/gpugate}
            - {name: tmp, mountPath: /tmp}
            - {name: shm, mountPath: /dev/shm}
            - {name: client, mountPath: /etc/gpugate/client, readOnly: true}
            {{- if .nodeLabels }}
            - {name: labels, mountPath: /run/gpugate, readOnly: true}
            {{- end }}
            {{- if .yieldToPods }}
            - {name: kubernetes, mountPath: /etc/gpugate/kubernetes, readOnly: true}
            {{- end }}
            {{- if $configured }}
            - {name: config, mountPath: /etc/gpugate/config, readOnly: true}
            - {name: stacks, mountPath: /var/lib/gpugate-stacks, readOnly: true}
            {{- end }}
            {{- range $index, $workload := $workloads }}
            - {name: workload-{{ $index }}, mountPath: /run/gpugate-workload-{{ $index }}}
            {{- end }}
        {{- range $index, $workload := $workloads }}
        {{- include "gpugate.workloadContainer" (list $ $index $workload) | nindent 8 }}
        {{- end }}
        {{- if .nodeLabels }}
        # A pod is told its own labels, but not its node's.
        - name: labels
          {{- include "gpugate.image" $self | nindent 10 }}
          command: [gpugate, kubernetes, labels]
          args: [--keep-file=/run/gpugate/labels, --service-account=/etc/gpugate/kubernetes]
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: NVIDIA_VISIBLE_DEVICES, value: void}
          resources:
            requests: {cpu: 5m, memory: 32Mi}
          {{- include "gpugate.container" $ | nindent 10 }}
          volumeMounts:
            - {name: labels, mountPath: /run/gpugate}
            - {name: kubernetes, mountPath: /etc/gpugate/kubernetes, readOnly: true}
        {{- end }}
      volumes:
        {{- with .spoolHostPath }}
        # The kubelet would create a missing one for root alone.
        - {name: state, hostPath: {path: {{ quote . }}, type: Directory}}
        {{- else }}
        - {name: state, emptyDir: {}}
        {{- end }}
        - {name: tmp, emptyDir: {}}
        - {name: shm, emptyDir: {medium: Memory, sizeLimit: {{ .sharedMemory }}}}
        {{- include "gpugate.clientVolume" (list $ ($.Values.tokens.agentSecret | default (printf "%s-agent-token" $name))) | nindent 8 }}
        {{- if .nodeLabels }}
        - {name: labels, emptyDir: {}}
        {{- end }}
        {{- if $asksKubernetes }}
        {{- include "gpugate.kubernetesVolume" $ | nindent 8 }}
        {{- end }}
        {{- if $configured }}
        - name: config
          configMap: {name: {{ $name }}-agent}
        - {name: stacks, emptyDir: {}}
        {{- end }}
        {{- if $workloads }}
        - {name: supervisor, emptyDir: {}}
        {{- end }}
        {{- range $index, $workload := $workloads }}
        {{- include "gpugate.workloadVolumes" (list $ $index $workload) | nindent 8 }}
        {{- end }}
{{- end }}
