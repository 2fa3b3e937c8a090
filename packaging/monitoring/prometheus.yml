# Merge this into Prometheus's configuration. Paths are relative to that file.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: jobtop
    scrape_interval: 30s
    authorization:
      credentials_file: jobtop-token
    static_configs:
      - targets: ["n1:9313", "n2:9313"]
        labels:
          # Jobstats selects by this.
          cluster: main
