jobtop_library(jobtop_probe_client FOLDER client USES jobtop_perf)
