{{- /* Temporal's development server and a git daemon, for whichever of the two was not given. */}}
{{- if not (and .Values.cluster.address .Values.cluster.gitRemote) }}
{{- $name := printf "%s-trial" (include "bernstein.name" .) }}
{{- $labels := include "bernstein.labels" (list . "trial") }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  selector: {{- $labels | nindent 4 }}
  ports: [{name: temporal, port: 7233}, {name: git, port: 9418}]
---
# Neither asks who is calling, so only this release's pods may.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- $labels | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: bernstein
              app.kubernetes.io/instance: {{ quote .Release.Name }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  replicas: 1
  serviceName: {{ $name }}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
    spec:
      {{- include "bernstein.pod" . | nindent 6 }}
      containers:
        {{- if not .Values.cluster.address }}
        - name: temporal
          image: {{ quote .Values.trial.temporalImage }}
          {{- include "bernstein.confined" . | nindent 10 }}
          args: [server, start-dev, --headless, --ip=0.0.0.0, --db-filename=/data/temporal.db, {{ printf "--namespace=%s" .Values.cluster.namespace | quote }}]
          readinessProbe: {tcpSocket: {port: 7233}}
          volumeMounts: [{name: data, mountPath: /data}]
        {{- end }}
        {{- if not .Values.cluster.gitRemote }}
        - name: git
          {{- include "bernstein.container" . | nindent 10 }}
          args:
            - sh
            - -ec
            - git init -q --bare code.git; exec git daemon --base-path=/data --export-all --enable=receive-pack --reuseaddr
          volumeMounts: [{name: data, mountPath: /data}]
        {{- end }}
  {{- include "bernstein.claim" .Values.trial.storage | nindent 2 }}
{{- end }}
