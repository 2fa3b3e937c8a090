jobtop_library(jobtop_ledger
  SOURCES ledger/ledger.cc ledger/rate.cc ledger/tally.cc
  USES jobtop_collectors jobtop_model)

jobtop_library(jobtop_sampling
  SOURCES sampling/cgroup_finder.cc sampling/cgroup_scope.cc sampling/descendants.cc
    sampling/events.cc sampling/guarded_reads.cc sampling/inherited_counters.cc sampling/job.cc
    sampling/job_identity.cc sampling/process_set.cc sampling/sampler.cc
  USES jobtop_ledger jobtop_schedulers spdlog::spdlog)

jobtop_library(jobtop_queries
  SOURCES server/access.cc server/part_queries.cc
  USES jobtop_ledger spdlog::spdlog)

jobtop_library(jobtop_server
  SOURCES server/node_service.cc server/server.cc
  USES jobtop_queries jobtop_rpc
  USES_PRIVATELY jobtop_proto_grpc spdlog::spdlog)

add_executable(jobtopd daemon.cc main.cc options.cc)
target_link_libraries(jobtopd PRIVATE jobtop_sampling jobtop_server CLI11::CLI11)
install(TARGETS jobtopd)
