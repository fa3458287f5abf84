# Merge this job into /etc/prometheus/prometheus.yml, and copy alerts.yml beside it.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: edged
    scrape_interval: 15s
    static_configs:
      - targets: ["127.0.0.1:9747"]
