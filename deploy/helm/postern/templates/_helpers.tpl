{{/* Short enough for the longest suffix, "-delegation". */}}
{{- define "postern.name" -}}
{{- ternary .Release.Name (printf "%s-postern" .Release.Name) (contains "postern" .Release.Name) | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{- define "postern.release" -}}
app.kubernetes.io/name: postern
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "postern.labels" -}}
{{ include "postern.release" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end -}}

{{/* The next two take the root and a component's name. */}}
{{- define "postern.selector" -}}
{{ include "postern.release" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "postern.metadata" -}}
name: {{ include "postern.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "postern.labels" (first .) | nindent 2 }}
  app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{/* Each Deployment's name and settings, as YAML. */}}
{{- define "postern.workloads" -}}
{{- $all := dict -}}
{{- if eq .Values.layout "single" -}}
  {{- $_ := set $all "all" (mergeOverwrite (deepCopy .Values.defaults) (dict "replicas" 1 "autoscaling" (dict "enabled" false))) -}}
{{- else -}}
  {{- range $name := list "surface" "delegation" "continuity" "audit" "router" -}}
    {{- $_ := set $all $name (mergeOverwrite (deepCopy $.Values.defaults) (get $.Values.services $name | default dict)) -}}
  {{- end -}}
{{- end -}}
{{- toYaml $all -}}
{{- end -}}

{{- define "postern.host" -}}
{{- if eq (toString .Values.trustProxy) "" -}}
  {{- fail "Set trustProxy to the network of your ingress controller's pods, such as 10.0.0.0/8. Without it all agents share one limit on pairing attempts; \"false\" accepts that." -}}
{{- end -}}
{{- (urlParse .Values.publicURL).hostname -}}
{{- end -}}

{{/* Each path prefix of the public side and its Service, as YAML. They lead to the port "public", where no route takes a key. */}}
{{- define "postern.publicPaths" -}}
{{- $name := include "postern.name" . -}}
{{- if eq .Values.layout "single" -}}
/: {{ $name }}-all
{{- else -}}
/: {{ $name }}-surface
/delegation: {{ $name }}-delegation
/pling/continuity: {{ $name }}-continuity
{{- end -}}
{{- end -}}

{{/* Four fifths of a pod's memory limit, unless its settings name GOMEMLIMIT. Left to itself, Go lets garbage grow to the size of the live heap. */}}
{{- define "postern.heapLimit" -}}
{{- $limit := dig "resources" "limits" "memory" "" . | toString -}}
{{- range .env }}{{ if eq .name "GOMEMLIMIT" }}{{ $limit = "" }}{{ end }}{{ end -}}
{{- $unit := regexFind "[kKMGT]i?$" $limit -}}
{{- $bytes := get (dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776) $unit -}}
{{- with divf (mulf (trimSuffix $unit $limit) $bytes 0.8) 1048576 | floor | int }}{{ . }}MiB{{ end -}}
{{- end -}}
