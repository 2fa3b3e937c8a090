jobtop_library(jobtop_job_report
  SOURCES job_report.cc
  USES jobtop_model jobtop_views)

jobtop_library(jobtop_gather
  SOURCES cluster.cc cluster_history.cc cluster_reports.cc
  USES jobtop_job_report jobtop_rpc jobtop_schedulers)
