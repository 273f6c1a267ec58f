global:
  scrape_interval: 15s
  evaluation_interval: 30s

rule_files:
  - /etc/sortline/alerts.yaml

scrape_configs:
  - job_name: sortline
    # DNS discovery returns every replica of a scaled service.
    dns_sd_configs:
      - type: A
        port: 8000
        refresh_interval: 15s
        names:
          - gateway
          - watcher
          - waste-detector
          - station-detector
          - waste-item
          - water-surface
          - aggregate-grade
          - waste-composition
          - cotton-moisture
    relabel_configs:
      - {source_labels: [__meta_dns_name], target_label: component}
