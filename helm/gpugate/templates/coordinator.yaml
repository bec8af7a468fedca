{{- $name := include "gpugate.name" . }}
{{- $self := list . "coordinator" }}
{{- $config := include "gpugate.coordinatorConfig" . | trim }}
{{- $acts := (.Values.rollout).enabled }}
{{- $webhookFiles := (include "gpugate.webhooks" . | fromJson).sources }}
{{- with .Values.coordinator }}
{{- $database := .database | default dict }}
{{- $replicas := .replicas | default 1 | int }}
{{- if and (or (gt $replicas 1) $database.passwordSecret) (not $database.url) }}
{{- fail "coordinator.replicas above 1, and coordinator.database.passwordSecret, need coordinator.database.url" }}
{{- end }}
{{- if gt $replicas 1 }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "gpugate.metadata" (append $self "coordinator") | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "gpugate.selector" $self | nindent 6 }}
---
{{- end }}
apiVersion: v1
kind: Service
metadata:
  {{- include "gpugate.metadata" (append $self "coordinator") | nindent 2 }}
  {{- with .service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .service.type }}
  selector:
    {{- include "gpugate.selector" $self | nindent 4 }}
  ports:
    - {name: grpc, port: {{ .service.port }}, targetPort: grpc}
    {{- if ($.Values.pages).enabled }}
    - {name: https, port: {{ $.Values.pages.port | default 7422 }}, targetPort: pages}
    {{- end }}
---
# Metrics take no token, so they never share a Service that may face outwards.
apiVersion: v1
kind: Service
metadata:
  {{- include "gpugate.metadata" (append $self "metrics") | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "gpugate.selector" $self | nindent 4 }}
  ports:
    - {name: metrics, port: 7421, targetPort: metrics}
{{- with $config }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "gpugate.metadata" (append $self "coordinator") | nindent 2 }}
data:
  {{- nindent 2 . }}
{{- end }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "gpugate.metadata" (append $self "coordinator") | nindent 2 }}
spec:
  # One leads, and the others pass their callers on to it.
  replicas: {{ $replicas }}
  serviceName: {{ $name }}-metrics
  # In order, a pod that never became ready would hold up the upgrade that mends it.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "gpugate.selector" $self | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "gpugate.labels" $self | nindent 8 }}
        # It holds no GPU, and the GPU Operator's drain would evict it in the middle of a rollout.
        nvidia.com/gpu-driver-upgrade-drain.skip: "true"
      {{- /* Certificates and tokens are read again when they change; these files are not. */}}
      annotations: {{ merge (dict "gpugate/config" (sha256sum $config)) .podAnnotations | toJson }}
    spec:
      {{- include "gpugate.pod" $ | nindent 6 }}
      {{- if $acts }}
      serviceAccountName: {{ $name }}-coordinator
      {{- end }}
      {{- include "gpugate.tolerations" . | nindent 6 }}
      {{- range $key, $value := pick . "nodeSelector" "affinity" "priorityClassName" }}
      {{- with $value }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- if gt $replicas 1 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "gpugate.selector" $self | nindent 14 }}
      {{- end }}
      containers:
        - name: coordinator
          {{- include "gpugate.image" $self | nindent 10 }}
          command: [gpugate-coordinator]
          args:
            - --listen=0.0.0.0:7420
            - --metrics-listen=0.0.0.0:7421
            - --state-dir=/var/lib/gpugate/coordinator
            - --tls-cert=/etc/gpugate/server/tls.crt
            - --tls-key=/etc/gpugate/server/tls.key
            - --tokens=/etc/gpugate/server/tokens
            {{- if or $acts $.Values.webhooks }}
            - --config=/etc/gpugate/config/config.yaml
            {{- end }}
            {{- if $.Values.schedules }}
            - --schedules=/etc/gpugate/config/schedules.yaml
            {{- end }}
            {{- if $.Values.policy }}
            - --policy=/etc/gpugate/config/policy.yaml
            {{- end }}
            {{- if ($.Values.pages).enabled }}
            - --http-listen=0.0.0.0:7422
            - --http-url={{ $.Values.pages.url | default (printf "https://%s-coordinator.%s.svc:%v" $name $.Release.Namespace ($.Values.pages.port | default 7422)) }}
            {{- end }}
            {{- with .retention }}
            - --retention={{ . }}
            {{- end }}
            {{- with .keepSamples }}
            - --keep-samples={{ . }}
            {{- end }}
            {{- with $database.url }}
            - {{ include "gpugate.literal" (printf "--database=%s" .) }}
            - --advertise=$(POD_IP)
            {{- end }}
            {{- if $database.passwordSecret }}
            - --database-password-file=/etc/gpugate/server/database-password
            {{- end }}
            {{- range .extraArgs }}
            - {{ include "gpugate.literal" . }}
            {{- end }}
          env:
            # Not an emptyDir, which a drain refuses.
            - {name: TMPDIR, value: /var/lib/gpugate}
            {{- if $database.url }}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            {{- end }}
            {{- if $acts }}
            - {name: GPUGATE_SERVICE_ACCOUNT, value: /etc/gpugate/kubernetes}
            {{- end }}
          ports:
            - {name: grpc, containerPort: 7420}
            - {name: metrics, containerPort: 7421}
            {{- if ($.Values.pages).enabled }}
            - {name: pages, containerPort: 7422}
            {{- end }}
          # The kubelet's gRPC probe cannot speak TLS. The port opens once the database is ready.
          startupProbe: {tcpSocket: {port: grpc}, periodSeconds: 2, failureThreshold: 300}
          readinessProbe: {tcpSocket: {port: grpc}}
          livenessProbe: {tcpSocket: {port: grpc}, failureThreshold: 6}
          resources: {{ toJson .resources }}
          {{- include "gpugate.container" $ | nindent 10 }}
          volumeMounts:
            - {name: state, mountPath: /var/lib/gpugate}
            - {name: server, mountPath: /etc/gpugate/server, readOnly: true}
            {{- if $config }}
            - {name: config, mountPath: /etc/gpugate/config, readOnly: true}
            {{- end }}
            {{- if $webhookFiles }}
            - {name: webhooks, mountPath: /etc/gpugate/webhooks, readOnly: true}
            {{- end }}
            {{- if $acts }}
            - {name: kubernetes, mountPath: /etc/gpugate/kubernetes, readOnly: true}
            {{- end }}
      volumes:
        - name: server
          projected:
            defaultMode: 0440
            sources:
              - secret:
                  name: {{ $.Values.tls.existingSecret | default (printf "%s-tls" $name) | quote }}
                  items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
              - secret:
                  name: {{ $.Values.tokens.existingSecret | default (printf "%s-tokens" $name) | quote }}
                  items: [{key: tokens, path: tokens}]
              {{- with $database.passwordSecret }}
              - secret:
                  name: {{ quote . }}
                  items: [{key: password, path: database-password}]
              {{- end }}
        {{- if $config }}
        - name: config
          configMap: {name: {{ $name }}-coordinator}
        {{- end }}
        {{- with $webhookFiles }}
        - name: webhooks
          projected: {defaultMode: 0440, sources: {{ toJson . }}}
        {{- end }}
        {{- if $acts }}
        {{- include "gpugate.kubernetesVolume" $ | nindent 8 }}
        {{- end }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ .persistence.size }}}
{{- end }}
