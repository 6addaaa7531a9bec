{{- define "bernstein.name" -}}
{{ .Release.Name | trunc 40 | trimSuffix "-" }}
{{- end }}

{{/* Given a list: the chart's context, and the component. */}}
{{- define "bernstein.labels" -}}
app.kubernetes.io/name: bernstein
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "bernstein.address" -}}
{{ .Values.cluster.address | default (printf "%s-trial:7233" (include "bernstein.name" .)) }}
{{- end }}

{{- define "bernstein.gitRemote" -}}
{{ .Values.cluster.gitRemote | default (printf "git://%s-trial/code.git" (include "bernstein.name" .)) }}
{{- end }}

{{- define "bernstein.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with .Values.imagePullSecrets }}
imagePullSecrets: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "bernstein.confined" -}}
securityContext:
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "bernstein.container" -}}
image: {{ required "Set `image` to one that you built from deploy/Dockerfile." .Values.image | quote }}
{{ include "bernstein.confined" . }}
{{- end }}

{{/* How workers and the server reach the cluster. */}}
{{- define "bernstein.env" -}}
- {name: BERNSTEIN_CLUSTER_GIT_REMOTE, value: {{ include "bernstein.gitRemote" . | quote }}}
{{- with .Values.cluster }}
- {name: BERNSTEIN_CLUSTER_NAMESPACE, value: {{ .namespace | quote }}}
- {name: BERNSTEIN_CLUSTER_POOL, value: {{ .pool | quote }}}
- {name: BERNSTEIN_CLUSTER_TLS, value: {{ .tls | quote }}}
- {name: BERNSTEIN_CLUSTER_TLS_SERVER_NAME, value: {{ .tlsServerName | quote }}}
{{- if .tlsSecret }}
- {name: BERNSTEIN_CLUSTER_TLS_CA, value: /secrets/tls/ca.crt}
- {name: BERNSTEIN_CLUSTER_TLS_CERT, value: /secrets/tls/tls.crt}
- {name: BERNSTEIN_CLUSTER_TLS_KEY, value: /secrets/tls/tls.key}
{{- end }}
{{- if .apiKeySecret }}
- name: BERNSTEIN_CLUSTER_API_KEY
  valueFrom: {secretKeyRef: {name: {{ .apiKeySecret | quote }}, key: api-key}}
{{- end }}
{{- if .gitSecret }}
- {name: GIT_CONFIG_COUNT, value: "1"}
- {name: GIT_CONFIG_KEY_0, value: credential.helper}
- {name: GIT_CONFIG_VALUE_0, value: '!f() { test "$1" != get || git credential-store --file /secrets/git/git-credentials get; }; f'}
{{- end }}
{{- end }}
{{- end }}

{{- define "bernstein.mounts" -}}
- {name: data, mountPath: /data}
{{- range $name, $secret := dict "tls" .Values.cluster.tlsSecret "git" .Values.cluster.gitSecret }}
{{- if $secret }}
- {name: {{ $name }}, mountPath: /secrets/{{ $name }}, readOnly: true}
{{- end }}
{{- end }}
{{- end }}

{{- define "bernstein.secrets" -}}
{{- range $name, $secret := dict "tls" .Values.cluster.tlsSecret "git" .Values.cluster.gitSecret }}
{{- if $secret }}
- {name: {{ $name }}, secret: {secretName: {{ $secret | quote }}}}
{{- end }}
{{- end }}
{{- end }}

{{/* Given its size. */}}
{{- define "bernstein.claim" -}}
volumeClaimTemplates:
  - metadata: {name: data}
    spec:
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: {{ . | quote }}}}
{{- end }}
