# split: a Deployment for each of the four services, on your PostgreSQL and NATS.
# single: one pod with all four, SQLite and an embedded NATS server, on a volume. See values-single.yaml.
layout: split

image:
  # Required: where you pushed the image that the Dockerfile builds.
  repository: ""
  # The default is the chart's appVersion.
  tag: ""
  # sha256:…, which wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Required: the address that pages and agents use, such as https://agents.example.com. Its host is the Ingress's or HTTPRoute's.
publicURL: ""
# The networks of the proxies whose X-Forwarded-For is believed, such as 10.0.0.0/8, or "false". Required with an Ingress or HTTPRoute.
trustProxy: ""

# The tenants file. Running pods take up a change without a restart. Tenants can also be stored through the API: see docs/tenants.md.
config:
  # Required, even if it is []. A tenant that leaves this list loses its tokens for good.
  # tenants: []
  limits: {}
# A ConfigMap of your own with the key tenants.yaml, in place of config.
existingConfigMap: ""

# A Secret whose key audit-key.pem signs audit checkpoints. Without it, a key is kept in the database.
auditKeySecret: ""
# A Secret whose key ca.crt is the authority that signed the certificates of PostgreSQL and NATS.
caSecret: ""

shutdown:
  # How long a pod goes on serving after SIGTERM, while proxies learn that it is leaving.
  delaySeconds: 5
  # How long running calls then get to finish. Keep it above limits.requestTimeoutMs.
  graceSeconds: 25

# The settings of every service's pods.
defaults:
  # A Secret that you make, with the key admin-token, and in the split layout service-key, database-url and nats-url.
  existingSecret: postern
  replicas: 2
  autoscaling:
    enabled: false
    minReplicas: 2
    # Each replica opens up to 8 connections to PostgreSQL.
    maxReplicas: 6
    targetCPUPercent: 70
  maxUnavailable: 1
  # GOMEMLIMIT is set to four fifths of the memory limit, unless env names it.
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 512Mi}
  # Replicas are spread over each of these where the scheduler can.
  spreadOver: [kubernetes.io/hostname, topology.kubernetes.io/zone]
  # null leaves the user to a platform that assigns one.
  runAs: 65532
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  podAnnotations: {}
  podLabels: {}
  # More variables, in a container's form: OTEL_EXPORTER_OTLP_ENDPOINT or POSTERN_LOG_LEVEL, for example.
  env: []
  volumes: []
  volumeMounts: []

# What one service has in place of the defaults. The single layout reads none of these.
services:
  surface:
    resources:
      requests: {cpu: 250m, memory: 256Mi}
      # Enough for the 50,000 sockets of the default POSTERN_MAX_CONNECTIONS. Lower the two together.
      limits: {memory: 2Gi}
  delegation: {}
  continuity: {}
  audit: {}
  # The proxy that gives back ends and the console one address for the four. It reads no Secret.
  router: {}

routerImage: docker.io/library/traefik:v3.7.1

# The single layout's volume. It is kept when the release is removed.
persistence:
  existingClaim: ""
  storageClass: ""
  size: 10Gi

# The public side, through the Gateway API.
httpRoute:
  enabled: false
  parentRefs: []
  # 0s turns off the Gateway's limit on a request, which would cut sockets, event streams and long polls.
  # For a Gateway that has no rule timeouts, set "" and lift the limit in its own terms.
  requestTimeout: 0s
  annotations: {}

# The public side, through an Ingress.
ingress:
  enabled: false
  className: ""
  # Whose annotations to write: traefik, contour, f5-nginx, ingress-nginx or other. They are in files/ingress-controllers.yaml.
  controller: ingress-nginx
  # The Secret with the host's certificate.
  tlsSecret: ""
  # These are added, and win. null removes one of the controller's.
  annotations: {}

# The appProtocol of the Services' ports. "" sets none.
appProtocols:
  # The public port that pages connect to. It serves plain HTTP too.
  sockets: kubernetes.io/ws
  # The other public ports.
  public: http
  # These serve HTTP/1.1 and gRPC alike. A mesh tells the two apart only on a port that names neither.
  private: ""
  ops: http

# Each list holds NetworkPolicy peers. An empty one admits nobody.
networkPolicy:
  enabled: true
  # Who may reach the routes for pages and agents. Narrow it to your ingress controller.
  publicFrom:
    - namespaceSelector: {}
    - ipBlock: {cidr: 0.0.0.0/0}
    - ipBlock: {cidr: "::/0"}
  # Who may reach the routes that take a key: your back ends. The default is the release's namespace. The pod of `helm test` always may.
  privateFrom:
    - podSelector: {}
  metricsFrom:
    - namespaceSelector: {}
  # NetworkPolicy egress rules. With any, pods reach only these, DNS and each other. With none, egress is open.
  egress: []

# What `helm test` gives to `postern conformance`.
test:
  # The default is the first of config.tenants, and its first origin. For any other kind of tenant, set both.
  tenant: ""
  origin: ""
  # A Secret whose key "key" is a key of that tenant with the role backend. The default is the admin token.
  keySecret: ""
  # Where the page and the agent connect. The default is the private Service; your publicURL checks the Gateway or Ingress too.
  publicURL: ""

monitoring:
  # These two need the Prometheus Operator.
  serviceMonitor: false
  alerts: false
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: false
  # For the ServiceMonitor and the PrometheusRule, if your Prometheus selects by label.
  labels: {}
