{{- $labels := include "bernstein.labels" (list . "worker") -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "bernstein.name" . }}-worker
  labels: {{- $labels | nindent 4 }}
spec:
  replicas: {{ .Values.worker.replicas }}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
    spec:
      {{- include "bernstein.pod" . | nindent 6 }}
      terminationGracePeriodSeconds: {{ add .Values.worker.drainSeconds 15 }}
      nodeSelector: {{ toJson .Values.worker.nodeSelector }}
      tolerations: {{ toJson .Values.worker.tolerations }}
      containers:
        - name: worker
          {{- include "bernstein.container" . | nindent 10 }}
          args:
            - bernstein
            - worker
            - {{ printf "--remote=%s" (include "bernstein.address" .) | quote }}
            - --slots={{ .Values.worker.slots }}
            - --drain={{ .Values.worker.drainSeconds }}
            {{- range .Values.worker.agents }}
            - {{ printf "--agent=%s" . | quote }}
            {{- end }}
          env: {{- include "bernstein.env" . | nindent 12 }}
          {{- with .Values.worker.keysSecret }}
          envFrom: [{secretRef: {name: {{ quote . }}}}]
          {{- end }}
          resources: {{ toJson .Values.worker.resources }}
          volumeMounts: {{- include "bernstein.mounts" . | nindent 12 }}
      volumes:
        - {name: data, emptyDir: {}}
        {{- include "bernstein.secrets" . | nindent 8 }}
