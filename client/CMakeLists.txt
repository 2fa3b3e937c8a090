jobtop_library(jobtop_views
  SOURCES views/job_table.cc views/json.cc views/line.cc views/process_table.cc
    views/summary_text.cc views/table.cc views/words.cc
  USES jobtop_model
  USES_PRIVATELY nlohmann_json::nlohmann_json)

jobtop_library(jobtop_job_report
  SOURCES job_report.cc
  USES jobtop_model jobtop_views)

jobtop_library(jobtop_screen
  SOURCES live/node_health.cc live/scheduler_pace.cc live/snapshot.cc live/warnings.cc
    screen/gauges.cc screen/header.cc screen/job_listing.cc screen/keys.cc screen/layout.cc
    screen/node_panel.cc screen/process_listing.cc screen/process_rows.cc screen/text_pages.cc
    screen/view_state.cc
  USES jobtop_job_report)

add_executable(jobtop cluster.cc main.cc options.cc output.cc terminal.cc
  commands/child.cc commands/jobs.cc commands/private_daemon.cc commands/ps.cc commands/run.cc
  commands/summary.cc commands/watch.cc commands/watch_screen.cc
  live/feed.cc live/node_streams.cc)
target_link_libraries(jobtop PRIVATE jobtop_screen jobtop_rpc jobtop_schedulers CLI11::CLI11
  PkgConfig::ncursesw)
add_dependencies(jobtop jobtopd)
install(TARGETS jobtop)
