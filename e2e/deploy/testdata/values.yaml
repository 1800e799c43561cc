# What every installation must give, and an Ingress.
image: {repository: registry.example.com/postern}
publicURL: https://agents.example.com
trustProxy: 10.0.0.0/8
config:
  tenants:
    - id: demo
      origins: ["https://app.example.com"]
      maxGrantTtlMs: 2592000000 # Helm reads a number as a float
ingress: {enabled: true, className: nginx, tlsSecret: agents-tls}
