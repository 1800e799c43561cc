{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $tester := dict "podSelector" (dict "matchLabels" (include "postern.selector" (list . "test") | fromYaml)) }}
{{- range $name, $_ := set (include "postern.workloads" . | fromYaml) "test" dict }}
{{- $from := dict "public" $policy.publicFrom "ops" $policy.metricsFrom "private" (append ($policy.privateFrom | default list) $tester) }}
{{- if eq $name "test" }}
  {{- $from = dict }}
{{- else if eq $name "router" }}
  {{- $from = pick $from "private" }}
{{- else if ne $name "all" }}
  {{- $peers := list }}
  {{- range ternary (list "router" "surface") (list "router") (eq $name "delegation") }}
    {{- $peers = append $peers (dict "podSelector" (dict "matchLabels" (include "postern.selector" (list $ .) | fromYaml))) }}
  {{- end }}
  {{- $_ := set $from "private" $peers }}
{{- end }}
{{- if eq $name "audit" }}{{ $from = omit $from "public" }}{{ end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "postern.metadata" (list $ $name) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "postern.selector" (list $ $name) | nindent 6 }}
  policyTypes: [Ingress{{ if $policy.egress }}, Egress{{ end }}]
  ingress:
    {{- range $port, $peers := $from }}
    {{- /* To Kubernetes, a rule with no peers admits everyone. */}}
    {{- if $peers }}
    - ports: [{port: {{ get (dict "public" 5219 "private" 5221 "ops" 9464) $port }}}]
      from: {{- toYaml $peers | nindent 8 }}
    {{- end }}
    {{- end }}
  {{- with $policy.egress }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - ports: [{port: 5221}]
      to:
        - podSelector:
            matchLabels: {{- include "postern.release" $ | nindent 14 }}
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
