jobtop_library(jobtop_ledger
  SOURCES ledger/ledger.cc ledger/mapped_reuse.cc ledger/memory_need.cc ledger/memory_peak.cc
    ledger/rate.cc ledger/swing.cc ledger/tally.cc
  USES jobtop_collectors jobtop_model jobtop_proto_store)

jobtop_library(jobtop_store
  SOURCES store/history.cc store/part_filter.cc store/part_tables.cc store/sqlite.cc
    store/state_folder.cc
  USES jobtop_ledger
  USES_PRIVATELY SQLite::SQLite3 spdlog::spdlog)

jobtop_library(jobtop_sampling
  SOURCES equipment/account.cc equipment/counter_sources.cc equipment/gpu_source.cc
    equipment/monitor.cc sampling/census.cc sampling/inspector.cc
    sampling/cgroup_finder.cc sampling/cgroup_readings.cc sampling/cgroup_scope.cc
    sampling/descendants.cc sampling/events.cc sampling/exit_router.cc sampling/guarded_reads.cc
    sampling/heirs.cc sampling/incidents.cc sampling/inherited_counters.cc sampling/job.cc sampling/job_identity.cc
    sampling/look_schedule.cc sampling/need_evidence.cc sampling/pace.cc
    sampling/progress_tracker.cc sampling/reread_files.cc sampling/runtime_finder.cc
    sampling/process_accounts.cc sampling/process_memory.cc
    sampling/process_finder.cc sampling/process_scope.cc sampling/process_sorter.cc
    sampling/process_set.cc sampling/sample_schedule.cc sampling/sampler.cc
  USES jobtop_store jobtop_schedulers spdlog::spdlog)

jobtop_library(jobtop_queries
  SOURCES server/access.cc server/part_queries.cc server/rations.cc
  USES jobtop_store spdlog::spdlog)

jobtop_library(jobtop_archive
  SOURCES archive/archive.cc archive/archive_tables.cc archive/facts_filler.cc
    archive/stored_runs.cc archive/unsettled_runs.cc
  USES jobtop_accounting jobtop_job_report jobtop_queries
  USES_PRIVATELY ZLIB::ZLIB)

jobtop_library(jobtop_health
  SOURCES health/lifecycle.cc health/perf_logger.cc health/reloader.cc health/scheduler_check.cc
    health/self_checks.cc settings.cc
  USES jobtop_model jobtop_rpc jobtop_schedulers spdlog::spdlog)

jobtop_library(jobtop_metrics
  SOURCES metrics/exposition.cc metrics/metrics_server.cc
  USES jobtop_health jobtop_store jobtop_views
  USES_PRIVATELY PkgConfig::metrics)

jobtop_library(jobtop_server
  SOURCES archive/archive_server.cc archive/pusher.cc runs/facts_keeper.cc runs/run_queries.cc
    equipment/lustre_server.cc
    server/admin_service.cc server/endpoint.cc server/node_service.cc server/relay_service.cc
  USES jobtop_archive jobtop_gather jobtop_health
  USES_PRIVATELY jobtop_proto_grpc spdlog::spdlog)

add_executable(jobtopd daemon.cc main.cc node_parts.cc options.cc)
target_link_libraries(jobtopd PRIVATE jobtop_metrics jobtop_sampling jobtop_server CLI11::CLI11)
install(TARGETS jobtopd)
