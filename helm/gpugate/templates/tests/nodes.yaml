{{- $secret := ternary (printf "%s-viewer-token" (include "gpugate.name" .)) .Values.tokens.viewerSecret (empty .Values.tokens.existingSecret) }}
{{- if $secret }}
# Passes if the coordinator answers a viewer over TLS, and an agent is online and sees a GPU.
apiVersion: v1
kind: Pod
metadata:
  {{- include "gpugate.metadata" (list . "test" "test") | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  {{- include "gpugate.pod" . | nindent 2 }}
  restartPolicy: Never
  {{- with .Values.coordinator.tolerations }}
  tolerations: {{ toJson . }}
  {{- end }}
  containers:
    - name: test
      {{- include "gpugate.image" (list . "coordinator") | nindent 6 }}
      command: [/bin/sh, -ec]
      args:
        - |
          gpugate nodes
          gpugate nodes --format json | grep -q '"online": true' || { echo "no agent is online"; exit 1; }
          # A node's GPUs come before its `online`.
          gpugate nodes --format json | grep -Eo '"uuid":|"online": [a-z]+' | tr -d '\n' |
            grep -q '"uuid":"online": true' || { echo "no online agent sees a GPU"; exit 1; }
      env:
        {{- include "gpugate.clientEnv" . | nindent 8 }}
      resources:
        requests: {cpu: 10m, memory: 64Mi}
      {{- include "gpugate.container" . | nindent 6 }}
      volumeMounts:
        - {name: client, mountPath: /etc/gpugate/client, readOnly: true}
  volumes:
    {{- include "gpugate.clientVolume" (list . $secret) | nindent 4 }}
{{- end }}
