# Every option that needs no custom resource.
image: {digest: "sha256:0000000000000000000000000000000000000000000000000000000000000000"}
imagePullSecrets: [{name: registry}]
auditKeySecret: audit-key
caSecret: authority
defaults:
  autoscaling: {enabled: true}
  maxUnavailable: 50%
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: [{key: dedicated, operator: Exists}]
  affinity:
    nodeAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - {weight: 1, preference: {matchExpressions: [{key: pool, operator: Exists}]}}
  priorityClassName: system-cluster-critical
  podAnnotations: {example.com/owner: agents}
  podLabels: {team: agents}
  env: [{name: POSTERN_LOG_LEVEL, value: debug}]
  volumes: [{name: scratch, emptyDir: {}}]
  volumeMounts: [{name: scratch, mountPath: /scratch}]
services:
  audit: {existingSecret: postern-audit, replicas: 3, autoscaling: {enabled: false}}
persistence: {storageClass: fast}
networkPolicy:
  privateFrom: []
  egress: [{ports: [{port: 5432}, {port: 4222}]}]
monitoring: {dashboard: true}
