{{- if .Values.server.enabled }}
{{- $name := printf "%s-server" (include "bernstein.name" .) }}
{{- $labels := include "bernstein.labels" (list . "server") }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  selector: {{- $labels | nindent 4 }}
  ports: [{name: http, port: 8052}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  # One repository has one journal, and one coordinator.
  replicas: 1
  serviceName: {{ $name }}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
    spec:
      {{- include "bernstein.pod" . | nindent 6 }}
      terminationGracePeriodSeconds: 60
      initContainers:
        - name: clone
          {{- include "bernstein.container" . | nindent 10 }}
          args:
            - sh
            - -ec
            - |
              git config --global user.name "$2"
              git config --global user.email "$3"
              test -d project/.git || { rm -rf cloning; git clone -- "$1" cloning; mv cloning project; }
            - clone
            - {{ required "server.repository is the project to clone." .Values.server.repository | quote }}
            - {{ quote .Values.server.committer.name }}
            - {{ quote .Values.server.committer.email }}
          env: {{- include "bernstein.env" . | nindent 12 }}
          volumeMounts: {{- include "bernstein.mounts" . | nindent 12 }}
      containers:
        - name: server
          {{- include "bernstein.container" . | nindent 10 }}
          workingDir: /data/project
          args:
            - bernstein
            - serve
            - --host=0.0.0.0
            - {{ printf "--remote=%s" (include "bernstein.address" .) | quote }}
            - --max-agents={{ .Values.server.maxAgents }}
            {{- range concat (list $name (printf "%s.%s.svc" $name .Release.Namespace)) .Values.server.hosts }}
            - {{ printf "--allow-host=%s" . | quote }}
            {{- end }}
          env:
            {{- include "bernstein.env" . | nindent 12 }}
            - name: BERNSTEIN_AUTH_TOKEN
              valueFrom:
                secretKeyRef:
                  name: {{ required "server.tokenSecret names the Secret with the admin's token." .Values.server.tokenSecret | quote }}
                  key: token
          ports: [{name: http, containerPort: 8052}]
          readinessProbe:
            httpGet: {path: /health/ready, port: http, httpHeaders: [{name: Host, value: {{ $name }}}]}
          resources: {{ toJson .Values.server.resources }}
          volumeMounts: {{- include "bernstein.mounts" . | nindent 12 }}
      {{- with include "bernstein.secrets" . }}
      volumes: {{- nindent 8 . }}
      {{- end }}
  {{- include "bernstein.claim" .Values.server.storage | nindent 2 }}
{{- end }}
