# One pod with all four services, on a volume. It needs no PostgreSQL and no NATS, and is away while it restarts.
layout: single
defaults:
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 2Gi}
persistence:
  size: 10Gi
