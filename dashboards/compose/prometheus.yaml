global:
  scrape_interval: 1m
  scrape_timeout: 30s
  evaluation_interval: 1m

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: gpugate
    honor_labels: true
    static_configs:
      - targets: ["coordinator:7421"]
