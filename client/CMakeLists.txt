jobtop_library(jobtop_views
  SOURCES views/job_table.cc views/json.cc views/process_table.cc views/summary_text.cc
    views/table.cc views/words.cc
  USES jobtop_model
  USES_PRIVATELY nlohmann_json::nlohmann_json)

jobtop_library(jobtop_job_report
  SOURCES job_report.cc
  USES jobtop_model jobtop_views)

add_executable(jobtop cluster.cc main.cc options.cc output.cc
  commands/child.cc commands/jobs.cc commands/private_daemon.cc commands/ps.cc commands/run.cc
  commands/summary.cc commands/watch.cc)
target_link_libraries(jobtop PRIVATE jobtop_job_report jobtop_rpc jobtop_schedulers CLI11::CLI11)
add_dependencies(jobtop jobtopd)
install(TARGETS jobtop)
