{{- if not .Values.tls.existingSecret }}
{{- $name := include "gpugate.name" . }}
{{- $service := printf "%s-coordinator" $name }}
{{- /* localhost is for kubectl port-forward. */}}
{{- $hosts := concat (list $service (printf "%s.%s" $service .Release.Namespace) (include "gpugate.host" .) "localhost" "127.0.0.1") .Values.tls.extraHosts }}
{{- $addresses := list }}
{{- $names := list }}
{{- range $hosts }}
  {{- if regexMatch "^[0-9.]+$|:" . }}{{ $addresses = append $addresses . }}{{ else }}{{ $names = append $names . }}{{ end }}
{{- end }}

{{- /* The authority is made once. It signs again only when the certificate is to say something else. */}}
{{- $issuedFor := printf "%s for %v days" (join "," $hosts) .Values.tls.days }}
{{- $old := lookup "v1" "Secret" .Release.Namespace (printf "%s-tls" $name) }}
{{- $data := $old.data }}
{{- if ne $issuedFor (dig "metadata" "annotations" "gpugate/issued-for" "" $old) }}
  {{- $ca := "" }}
  {{- if $data }}
    {{- $ca = buildCustomCert (get $data "ca.crt") (get $data "ca.key") }}
  {{- else }}
    {{- $ca = genCAWithKey (printf "%s authority" $name) 36500 (genPrivateKey "ecdsa") }}
  {{- end }}
  {{- $server := genSignedCertWithKey $service $addresses $names (int .Values.tls.days) $ca (genPrivateKey "ecdsa") }}
  {{- $data = dict "ca.crt" (b64enc $ca.Cert) "ca.key" (b64enc $ca.Key) "tls.crt" (b64enc $server.Cert) "tls.key" (b64enc $server.Key) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "gpugate.metadata" (list . "coordinator" "tls") | nindent 2 }}
  annotations:
    gpugate/issued-for: {{ quote $issuedFor }}
type: kubernetes.io/tls
data:
  {{- toYaml $data | nindent 2 }}
---
# Apart from the keys, because a node can read the whole of any Secret that its pods use.
apiVersion: v1
kind: Secret
metadata:
  {{- include "gpugate.metadata" (list . "coordinator" "ca") | nindent 2 }}
data:
  ca.crt: {{ get $data "ca.crt" }}
{{- else if .Values.tls.extraHosts }}
{{- fail "tls.extraHosts cannot change the certificate of tls.existingSecret" }}
{{- end }}
