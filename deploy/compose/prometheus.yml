global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: postern
    dns_sd_configs:
      - {names: [surface, delegation, continuity, audit], type: A, port: 9464}
    relabel_configs:
      - {source_labels: [__meta_dns_name], target_label: service}
