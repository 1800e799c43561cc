{{- range $name, $_ := omit (include "postern.workloads" . | fromYaml) "router" }}
---
apiVersion: v1
kind: Service
metadata: {{- include "postern.metadata" (list $ $name) | nindent 2 }}
spec:
  selector: {{- include "postern.selector" (list $ $name) | nindent 4 }}
  ports:
    - {name: public, port: 5219, targetPort: public}
    - {name: private, port: 5221, targetPort: private}
    - {name: ops, port: 9464, targetPort: ops}
{{- end }}
---
# The one address for back ends and the console, in either layout.
apiVersion: v1
kind: Service
metadata: {{- include "postern.metadata" (list . "private") | nindent 2 }}
spec:
  selector: {{- include "postern.selector" (list . (ternary "all" "router" (eq .Values.layout "single"))) | nindent 4 }}
  ports:
    - {name: private, port: 5221, targetPort: private}
