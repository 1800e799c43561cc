{{- define "postern.image" -}}
{{- $image := .Values.image -}}
{{- $repository := required "Set image.repository to where you pushed the image that the Dockerfile builds." $image.repository -}}
{{ ternary (printf "%s:%s" $repository ($image.tag | default .Chart.AppVersion)) (printf "%s@%s" $repository $image.digest) (empty $image.digest) | quote }}
{{- end -}}

{{/* What every pod's spec has. It takes the root and a workload's settings. */}}
{{- define "postern.pod" -}}
{{- $settings := last . -}}
serviceAccountName: {{ include "postern.name" (first .) }}-pods
automountServiceAccountToken: false
# A Service named postern would otherwise set POSTERN_PORT and the like.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
  {{- with $settings.runAs }}
  runAsUser: {{ int . }}
  runAsGroup: {{ int . }}
  fsGroup: {{ int . }}
  fsGroupChangePolicy: OnRootMismatch
  {{- end }}
{{- with (first .).Values.imagePullSecrets }}
imagePullSecrets: {{- toYaml . | nindent 2 }}
{{- end }}
{{- range $field, $value := pick $settings "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- if $value }}
{{ $field }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end -}}

{{/* The next two take a dict of root, name and settings. */}}

{{- define "postern.container" -}}
{{- $values := .root.Values -}}
name: postern
image: {{ include "postern.image" .root }}
imagePullPolicy: {{ $values.image.pullPolicy }}
args: [serve{{ if ne .name "all" }}, {{ .name }}{{ end }}]
env:
  - {name: POSTERN_CONFIG, value: /etc/postern/config/tenants.yaml}
  - {name: POSTERN_HOST, value: "::"}
  - {name: POSTERN_PORT, value: "5219"}
  - {name: POSTERN_PRIVATE_ADDR, value: ":5221"}
  - {name: POSTERN_OPS_ADDR, value: ":9464"}
  - {name: POSTERN_SHUTDOWN_DELAY, value: {{ int $values.shutdown.delaySeconds }}s}
  - {name: POSTERN_SHUTDOWN_GRACE, value: {{ int $values.shutdown.graceSeconds }}s}
  - {name: POSTERN_ADMIN_TOKEN_FILE, value: /etc/postern/secrets/admin-token}
  {{- if eq .name "all" }}
  - {name: POSTERN_DATA_DIR, value: /data}
  {{- else }}
  - {name: POSTERN_DATABASE_URL_FILE, value: /etc/postern/secrets/database-url}
  - {name: POSTERN_NATS_URL_FILE, value: /etc/postern/secrets/nats-url}
  {{- end }}
  {{- if has .name (list "surface" "delegation") }}
  - {name: POSTERN_SERVICE_KEY_FILE, value: /etc/postern/secrets/service-key}
  {{- end }}
  {{- if eq .name "surface" }}
  - {name: POSTERN_DELEGATION_URL, value: "http://{{ include "postern.name" .root }}-delegation:5221"}
  {{- end }}
  {{- if has .name (list "surface" "all") }}
  - {name: POSTERN_PUBLIC_BASE_URL, value: {{ required "Set publicURL to the address that pages and agents use, such as https://agents.example.com." $values.publicURL | quote }}}
  - {name: POSTERN_TRUST_PROXY, value: {{ $values.trustProxy | quote }}}
  {{- end }}
  {{- if and $values.auditKeySecret (has .name (list "audit" "all")) }}
  - {name: POSTERN_AUDIT_KEY_FILE, value: /etc/postern/secrets/audit-key.pem}
  {{- end }}
  {{- if $values.caSecret }}
  - {name: POSTERN_CA_FILE, value: /etc/postern/secrets/ca.crt}
  {{- end }}
  {{- with include "postern.heapLimit" .settings }}
  - {name: GOMEMLIMIT, value: {{ quote . }}}
  {{- end }}
  {{- with .settings.env }}{{ toYaml . | nindent 2 }}{{ end }}
ports:
  - {name: public, containerPort: 5219}
  - {name: private, containerPort: 5221}
  - {name: ops, containerPort: 9464}
livenessProbe: {httpGet: {path: /livez, port: ops}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}
readinessProbe: {httpGet: {path: /readyz, port: ops}, periodSeconds: 5, timeoutSeconds: 4, failureThreshold: 3}
volumeMounts:
  # Whole folders: a subPath would never see a change.
  - {name: config, mountPath: /etc/postern/config, readOnly: true}
  - {name: secrets, mountPath: /etc/postern/secrets, readOnly: true}
  {{- if eq .name "all" }}
  - {name: data, mountPath: /data}
  {{- end }}
  {{- with .settings.volumeMounts }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end -}}

{{- define "postern.volumes" -}}
{{- $values := .root.Values -}}
{{- $name := include "postern.name" .root -}}
- name: config
  configMap: {name: {{ $values.existingConfigMap | default (printf "%s-config" $name) | quote }}}
- name: secrets
  projected:
    defaultMode: 288 # 0440
    sources:
      - secret:
          name: {{ .settings.existingSecret | quote }}
          items:
            - {key: admin-token, path: admin-token}
            {{- if ne .name "all" }}
            - {key: database-url, path: database-url}
            - {key: nats-url, path: nats-url}
            {{- end }}
            {{- if has .name (list "surface" "delegation") }}
            - {key: service-key, path: service-key}
            {{- end }}
      {{- if and $values.auditKeySecret (has .name (list "audit" "all")) }}
      - secret: {name: {{ $values.auditKeySecret | quote }}, items: [{key: audit-key.pem, path: audit-key.pem}]}
      {{- end }}
      {{- with $values.caSecret }}
      - secret: {name: {{ quote . }}, items: [{key: ca.crt, path: ca.crt}]}
      {{- end }}
{{- if eq .name "all" }}
- name: data
  persistentVolumeClaim: {claimName: {{ $values.persistence.existingClaim | default (printf "%s-data" $name) | quote }}}
{{- end }}
{{- with .settings.volumes }}{{ toYaml . | nindent 0 }}{{ end }}
{{- end -}}
