jobtop_library(jobtop_job_report
  SOURCES gather_runs.cc job_report.cc
  USES jobtop_model jobtop_schedulers jobtop_views)

jobtop_library(jobtop_gather
  SOURCES address_book.cc archive_client.cc assess_report.cc client_sources.cc cluster.cc
    job_locator.cc node_caller.cc
  USES jobtop_job_report jobtop_rpc)
