groups:
  - name: jobtop
    rules:
      - alert: JobtopDown
        expr: up{job="jobtop"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "jobtopd on {{ $labels.instance }} does not answer."
      - alert: JobtopStalled
        expr: increase(jobtop_ticks_total[10m]) == 0 and jobtop_interval_seconds < 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "jobtopd on {{ $labels.instance }} has stopped sampling."
      - alert: JobtopErrors
        expr: increase(jobtop_errors_total[15m]) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "jobtopd on {{ $labels.instance }} has {{ $labels.kind }} errors; run 'jobtop doctor' there."
      - alert: JobtopLosesRecords
        expr: increase(jobtop_drops_total{kind=~"finished_job|exit_records"}[1h]) > 0
        labels: {severity: info}
        annotations:
          summary: "jobtopd on {{ $labels.instance }} has dropped records ({{ $labels.kind }})."
      - alert: JobtopLosesHistory
        expr: increase(jobtop_store_lost_parts_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "jobtopd on {{ $labels.instance }} has lost jobs before the archive had them; run 'jobtop doctor' there."
      - alert: JobtopDamagedRecords
        expr: jobtop_store_damaged_records > 0
        labels: {severity: info}
        annotations:
          summary: "jobtopd on {{ $labels.instance }} has found damaged records; check the node's disk."
      - alert: JobtopCostly
        expr: rate(process_cpu_seconds_total{job="jobtop"}[15m]) > 0.02
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "jobtopd on {{ $labels.instance }} takes over 2% of a CPU; see 'jobtop perflog --show'."
      - alert: JobNearMemoryLimit
        expr: jobtop_job_memory_used_bytes / jobtop_job_memory_limit_bytes > 0.95
        for: 5m
        labels: {severity: info}
        annotations:
          summary: "Job {{ $labels.job_id }} of {{ $labels.user }} is near its memory limit on {{ $labels.instance }}."
      - alert: JobIdleCpus
        expr: sum by (cluster, job_id, user) (rate(jobtop_job_cpu_seconds_total[15m])) / sum by (cluster, job_id, user) (jobtop_job_cpu_limit_cpus) < 0.05
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "Job {{ $labels.job_id }} of {{ $labels.user }} uses under 5% of its CPUs."
      - alert: JobIdleGpu
        expr: rate(jobtop_job_gpu_busy_seconds_total[15m]) < 0.02
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "Job {{ $labels.job_id }} of {{ $labels.user }} leaves GPU {{ $labels.gpu }} of {{ $labels.instance }} idle."
      - alert: JobOomKill
        expr: jobtop_job_oom_kills_total > 0
        labels: {severity: info}
        annotations:
          summary: "Job {{ $labels.job_id }} of {{ $labels.user }} has had processes killed for lack of memory on {{ $labels.instance }}."
      - alert: JobStalled
        expr: min by (cluster, job_id, user) (jobtop_job_stalled and jobtop_job_running == 1) == 1
        for: 10m
        labels: {severity: info}
        annotations:
          summary: "Job {{ $labels.job_id }} of {{ $labels.user }} makes no progress on any of its nodes."
