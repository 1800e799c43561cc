{{- range $name, $settings := include "postern.workloads" . | fromYaml }}
{{- $this := list $ $name }}
{{- $parts := ternary "postern.router" "postern" (eq $name "router") }}
{{- $context := dict "root" $ "name" $name "settings" $settings }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "postern.metadata" $this | nindent 2 }}
spec:
  {{- if not $settings.autoscaling.enabled }}
  replicas: {{ int $settings.replicas }}
  {{- end }}
  {{- if eq $name "all" }}
  # Only one process can have the data folder.
  strategy: {type: Recreate}
  {{- else }}
  strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
  minReadySeconds: 5
  {{- end }}
  selector:
    matchLabels: {{- include "postern.selector" $this | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "postern.selector" $this | fromYaml) $settings.podLabels | toYaml | nindent 8 }}
      {{- $annotations := deepCopy $settings.podAnnotations }}
      {{- if eq $name "router" }}
      {{- $_ := set $annotations "checksum/routes" (include "postern.router.routes" $ | sha256sum) }}
      {{- end }}
      {{- with $annotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "postern.pod" (list $ $settings) | nindent 6 }}
      # The last ten are for the last audit events and telemetry.
      terminationGracePeriodSeconds: {{ add $.Values.shutdown.delaySeconds $.Values.shutdown.graceSeconds 10 }}
      containers:
        - {{ include (print $parts ".container") $context | indent 10 | trim }}
          resources: {{- toYaml $settings.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes: {{- include (print $parts ".volumes") $context | nindent 8 }}
      {{- if and $settings.spreadOver (ne $name "all") }}
      topologySpreadConstraints:
        {{- range $settings.spreadOver }}
        - topologyKey: {{ quote . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "postern.selector" $this | nindent 14 }}
        {{- end }}
      {{- end }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "postern.metadata" (list . "pods") | nindent 2 }}
automountServiceAccountToken: false
