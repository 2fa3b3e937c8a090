jobtop_library(jobtop_probe_client FOLDER client USES jobtop_common jobtop_proto_probe)
jobtop_library(jobtop_snapshot FOLDER snapshot USES jobtop_perf jobtop_procfs)
jobtop_library(jobtop_unwind FOLDER unwind
  USES jobtop_proto_probe jobtop_snapshot PkgConfig::dw
  USES_PRIVATELY nlohmann_json::nlohmann_json)
jobtop_library(jobtop_probe EXCEPT main.cc USES jobtop_unwind)

add_executable(jobtop-probe main.cc)
target_link_libraries(jobtop-probe PRIVATE jobtop_probe)
install(TARGETS jobtop-probe)
