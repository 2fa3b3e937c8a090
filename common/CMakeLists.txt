jobtop_library(jobtop_common
  SOURCES clock.cc config.cc host_list.cc posix.cc subprocess.cc text.cc units.cc users.cc
    version.cc worker_pool.cc
  USES deps::absl Threads::Threads
  USES_PRIVATELY tomlplusplus::tomlplusplus)
set_source_files_properties(version.cc PROPERTIES
  COMPILE_DEFINITIONS JOBTOP_VERSION="${PROJECT_VERSION}")
