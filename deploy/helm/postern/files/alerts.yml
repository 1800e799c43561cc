# Prometheus alert rules. They expect the job "postern", with a label "service" on each target.
groups:
  - name: postern
    rules:
      - alert: PosternNotScraped
        expr: absent(up{job="postern"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Prometheus finds no Postern process, so no other alert can fire.
      - alert: PosternServiceDown
        expr: max by (namespace, service) (up{job="postern"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of {{ $labels.service }} answers.
      - alert: PosternCallsFailing
        expr: |
          sum by (namespace) (rate(postern_surface_calls_total{job="postern", code=~"INTERNAL_ERROR|RATE_LIMIT_UNAVAILABLE|REPLAY_GUARD_UNAVAILABLE"}[5m]))
            / sum by (namespace) (rate(postern_surface_calls_total{job="postern"}[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: More than 1% of calls fail in the gateway itself.
          description: Check PostgreSQL, NATS and the delegation service. The surface service's log names the cause.
      # A pod that cannot write is not ready and gets no calls to fail. The average also catches a disk that is full only for large writes.
      - alert: PosternWritesFailing
        expr: max by (namespace, source, reason) (avg_over_time(postern_database_failing{job="postern"}[2m])) > 0.25
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.source }} service cannot write to its database: {{ $labels.reason }}."
          description: Its replicas are not ready, and calls get 503. They recover by themselves once the database takes writes.
      - alert: PosternDependencyDown
        expr: sum by (namespace, source) (rate(postern_outbox_failures_total{job="postern"}[2m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.source }} service keeps failing to reach its database, NATS or the audit service.
          description: Its log says which.
      - alert: PosternOutcomesUnknown
        expr: |
          sum by (namespace) (rate(postern_surface_calls_total{job="postern", outcome="unknown"}[5m]))
            / sum by (namespace) (rate(postern_surface_calls_total{job="postern", method="invoke"}[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than 5% of invokes were sent to a page and got no answer.
          description: Look for a proxy that cuts sockets, replicas that restart, or a page whose handlers hang.
      - alert: PosternSlow
        expr: histogram_quantile(0.99, sum by (namespace, le) (rate(postern_surface_gateway_duration_seconds_bucket{job="postern"}[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The gateway adds more than half a second to 1% of calls.
          description: The page's own time is not counted. Check the database's latency and the pods' CPU.
      # These requests never reach a service, so they are not among the failing calls.
      - alert: PosternTenantCrowded
        expr: sum by (namespace, tenant) (rate(postern_turns_refused_total{job="postern"}[5m])) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Requests get 503 because their tenant sends more than a replica can serve.
          description: The label names the tenant, if the requests proved one. Add replicas, or give the tenant a quota.
      - alert: PosternAuditBehind
        expr: max by (namespace, source) (postern_outbox_age_seconds{job="postern", lane="audit"}) > 120
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Audit events of {{ $labels.source }} have waited more than two minutes.
          description: They are safe in its database, and arrive once NATS and the audit service work.
      - alert: PosternAuditBacklogLarge
        expr: max by (namespace) (postern_outbox_depth{job="postern", lane="audit", source="surface"}) > 500000
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: More than 500,000 audit events wait.
          description: A tenant's invokes are refused once its own events reach limits.maxAuditBacklog, by default 1,000,000.
      - alert: PosternTenantHeld
        expr: max without (instance, pod) (postern_outbox_held{job="postern"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: One tenant's events are held back. The labels tenant and reason say whose, and why.
          description: Other tenants are not affected. See "The backlog" in docs/audit.md.
      - alert: PosternEventsBehind
        expr: max by (namespace, source) (postern_outbox_age_seconds{job="postern", lane="stream"}) > 120
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Events of {{ $labels.source }} have waited more than two minutes for their stream.
          description: Consumers learn of revocations late. Check that JetStream has a leader and free storage.
      - alert: PosternAuditEventsLost
        expr: sum by (namespace) (increase(postern_surface_audit_dropped_total{job="postern"}[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Audit events were lost because the database was away for too long.
      - alert: PosternAuditFailing
        expr: sum by (namespace, reason) (increase(postern_audit_failures_total{job="postern"}[15m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The audit service reports failures: {{ $labels.reason }}."
      - alert: PosternAuditShippingBehind
        expr: max by (namespace) (postern_audit_shipping_lag_seconds{job="postern"}) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Audit entries have waited more than five minutes for the OTLP receiver.
          description: They are safe, and retention keeps them. The audit service's log says whether the receiver is away or refuses an entry.
      - alert: PosternAuditShippingBreak
        expr: sum by (namespace, reason) (increase(postern_audit_shipping_breaks_total{job="postern"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The shipped copy of an audit log has a break: {{ $labels.reason }}."
          description: The audit service's log names the tenant. See "Breaks" in docs/audit.md.
      - alert: PosternPairingsRefused
        expr: sum by (namespace) (rate(postern_surface_claims_failed_total{job="postern"}[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than one claim of a pairing code is refused each second.
          description: Someone may be guessing codes, or POSTERN_TRUST_PROXY is unset and all agents share one limit.
