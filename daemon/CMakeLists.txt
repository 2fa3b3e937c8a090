jobtop_library(jobtop_runtime FOLDER runtime USES jobtop_common spdlog::spdlog)
jobtop_library(jobtop_records FOLDER records
  USES jobtop_model jobtop_proto_store spdlog::spdlog
  USES_PRIVATELY SQLite::SQLite3 ZLIB::ZLIB)

jobtop_library(jobtop_stacks FOLDER stacks
  USES jobtop_perf jobtop_probe_client jobtop_records jobtop_schedulers)

jobtop_library(jobtop_figures FOLDER sampling/figures
  USES jobtop_cgroup jobtop_model jobtop_procfs jobtop_proto_store)
jobtop_library(jobtop_equipment FOLDER sampling/equipment
  USES jobtop_gpu jobtop_model jobtop_node jobtop_proto_store jobtop_runtime)
jobtop_library(jobtop_processes FOLDER sampling/processes
  USES jobtop_exits jobtop_figures jobtop_node jobtop_records jobtop_runtime jobtop_schedulers)
jobtop_library(jobtop_discovery FOLDER sampling/discovery USES jobtop_processes)
jobtop_library(jobtop_profile FOLDER sampling/profile USES jobtop_perf jobtop_processes)
jobtop_library(jobtop_hang FOLDER sampling/hang USES jobtop_profile jobtop_stacks)
jobtop_library(jobtop_notice FOLDER sampling/notice USES jobtop_processes)
jobtop_library(jobtop_sampling FOLDER sampling
  USES jobtop_discovery jobtop_equipment jobtop_hang jobtop_notice jobtop_profile)

jobtop_library(jobtop_health FOLDER health
  USES jobtop_gpu jobtop_records jobtop_registry jobtop_rpc spdlog::spdlog)
jobtop_library(jobtop_metrics FOLDER metrics
  USES jobtop_health jobtop_records jobtop_report
  USES_PRIVATELY PkgConfig::metrics)
jobtop_library(jobtop_queries FOLDER queries
  USES jobtop_gather jobtop_node jobtop_records jobtop_runtime jobtop_stacks jobtop_views)
jobtop_library(jobtop_load FOLDER load USES jobtop_discovery jobtop_queries)
jobtop_library(jobtop_server FOLDER server
  USES jobtop_health jobtop_load jobtop_queries
  USES_PRIVATELY jobtop_proto_grpc)
jobtop_library(jobtop_archive_tables FOLDER archive/tables
  USES jobtop_accounting jobtop_gather jobtop_records
  USES_PRIVATELY ZLIB::ZLIB)
jobtop_library(jobtop_archive_engines FOLDER archive/engines
  USES jobtop_archive_tables jobtop_health jobtop_report
  USES_PRIVATELY ${CMAKE_DL_LIBS})
target_include_directories(jobtop_archive_engines SYSTEM PUBLIC ${LIBPQ_INCLUDE_DIR})
jobtop_library(jobtop_alerts FOLDER alerts USES jobtop_archive_tables jobtop_views)
jobtop_library(jobtop_archive FOLDER archive
  USES jobtop_alerts jobtop_archive_engines jobtop_server
  USES_PRIVATELY jobtop_proto_grpc)

add_executable(jobtopd daemon.cc main.cc node_setup.cc options.cc)
target_link_libraries(jobtopd PRIVATE jobtop_archive jobtop_metrics jobtop_probe_client jobtop_sampling CLI11::CLI11)
# TSan learns of the locks within gRPC through the linker's --wrap, which reaches only archives.
if(NOT CMAKE_CXX_FLAGS MATCHES "sanitize=thread")
  set_target_properties(jobtopd PROPERTIES JOBTOP_LISTENS ON)
endif()
add_dependencies(jobtopd jobtop-probe)
install(TARGETS jobtopd)
