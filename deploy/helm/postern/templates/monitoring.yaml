{{- $metadata := include "postern.metadata" (list . "monitoring") | fromYaml }}
{{- $_ := merge $metadata.labels .Values.monitoring.labels }}
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  # The alerts look for job="postern".
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "postern.release" . | nindent 6 }}
  endpoints:
    - {port: ops, path: /metrics, interval: 30s}
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- toYaml $metadata | nindent 2 }}
spec: {{- .Files.Get "files/alerts.yml" | replace `job="postern"` (printf `job="postern", namespace=%q` .Release.Namespace) | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "postern.metadata" (list . "dashboard") | nindent 2 }}
    grafana_dashboard: "1"
data:
  postern.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
