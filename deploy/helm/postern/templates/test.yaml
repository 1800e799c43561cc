{{- $test := .Values.test | default dict }}
{{- $workloads := include "postern.workloads" . | fromYaml }}
{{- $settings := $workloads.surface | default $workloads.all }}
{{- $tenants := .Values.config.tenants | default list }}
{{- $id := $test.tenant | default (first $tenants | default dict).id | default "" | trim }}
{{- $origin := $test.origin }}
{{- range $tenants }}
{{- if eq (trim .id) $id }}{{ $origin = coalesce $origin .origin (first (.origins | default list)) }}{{ end }}
{{- end }}
{{- $private := printf "http://%s-private:5221" (include "postern.name" .) }}
apiVersion: v1
kind: Pod
metadata: {{- include "postern.metadata" (list . "test") | nindent 2 }}
  {{- with omit $settings.podLabels "app.kubernetes.io/name" "app.kubernetes.io/instance" "app.kubernetes.io/component" "app.kubernetes.io/managed-by" "helm.sh/chart" }}
  {{- toYaml . | nindent 4 }}
  {{- end }}
  annotations: {{- merge (dict "helm.sh/hook" "test") $settings.podAnnotations | toYaml | nindent 4 }}
spec:
  restartPolicy: Never
  {{- include "postern.pod" (list . $settings) | nindent 2 }}
  containers:
    - name: conformance
      image: {{ include "postern.image" . }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      args:
        - conformance
        - --url={{ $private }}
        - {{ print "--public-url=" ($test.publicURL | default $private) | quote }}
        - {{ print "--tenant=" $id | quote }}
        - {{ print "--origin=" ($origin | default "") | quote }}
      env:
        - {name: POSTERN_KEY_FILE, value: /etc/postern/secrets/key}
      volumeMounts:
        - {name: secrets, mountPath: /etc/postern/secrets, readOnly: true}
      resources: {requests: {cpu: 50m, memory: 64Mi}, limits: {memory: 128Mi}}
      securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
  volumes:
    - name: secrets
      projected:
        defaultMode: 288 # 0440
        sources:
          - secret:
              name: {{ $test.keySecret | default $settings.existingSecret | quote }}
              items: [{key: {{ ternary "admin-token" "key" (empty $test.keySecret) }}, path: key}]
