jobtop_library(jobtop_screen
  SOURCES live/node_health.cc live/scheduler_pace.cc live/snapshot.cc live/warnings.cc
    screen/equipment_panel.cc
    screen/gauges.cc screen/header.cc screen/job_listing.cc screen/keys.cc screen/layout.cc
    screen/node_panel.cc screen/process_listing.cc screen/process_rows.cc screen/text_pages.cc
    screen/view_state.cc
  USES jobtop_job_report)

add_executable(jobtop history_options.cc main.cc options.cc output.cc perflog_options.cc
  terminal.cc commands/doctor.cc commands/perflog.cc
  commands/acct.cc commands/past_runs.cc commands/child.cc commands/epilogue.cc
  commands/jobs.cc commands/lustre.cc commands/private_daemon.cc commands/ps.cc commands/run.cc
  commands/summary.cc commands/watch.cc commands/watch_screen.cc
  live/feed.cc live/node_streams.cc)
target_link_libraries(jobtop PRIVATE jobtop_screen jobtop_gather CLI11::CLI11
  PkgConfig::ncursesw)
add_dependencies(jobtop jobtopd)
install(TARGETS jobtop)
