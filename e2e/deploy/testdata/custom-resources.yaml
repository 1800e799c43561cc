httpRoute: {enabled: true, parentRefs: [{name: web, namespace: gateways}]}
monitoring: {serviceMonitor: true, alerts: true, dashboard: true, labels: {release: prometheus}}
