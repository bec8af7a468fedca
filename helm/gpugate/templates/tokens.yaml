{{- with .Values.tokens }}
{{- if .existingSecret }}
  {{- if or (not .agentSecret) .extra }}
    {{- fail "tokens.existingSecret needs tokens.agentSecret, and takes the place of tokens.extra" }}
  {{- end }}
{{- else if or .agentSecret .viewerSecret }}
  {{- fail "tokens.agentSecret and tokens.viewerSecret need tokens.existingSecret" }}
{{- else }}
{{- $lines := list }}
{{- range $role := list "agent" "operator" "viewer" }}
{{- $old := lookup "v1" "Secret" $.Release.Namespace (printf "%s-%s-token" (include "gpugate.name" $) $role) }}
{{- $token := dig "data" "token" "" $old | b64dec | trim | default (randAlphaNum 43) }}
{{- $lines = append $lines (printf "%s %s sha256:%s" $role $role (sha256sum $token)) }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "gpugate.metadata" (list $ "coordinator" (printf "%s-token" $role)) | nindent 2 }}
data:
  token: {{ b64enc $token }}
---
{{- end }}
{{- range .extra }}
{{- $lines = append $lines (printf "%s %s sha256:%s %s" .name .role .sha256 (.nodes | default "") | trim) }}
{{- end }}
# The coordinator gets only the hashes.
apiVersion: v1
kind: Secret
metadata:
  {{- include "gpugate.metadata" (list $ "coordinator" "tokens") | nindent 2 }}
data:
  tokens: {{ printf "%s\n" (join "\n" $lines) | b64enc }}
{{- end }}
{{- end }}
