set(version_header ${CMAKE_CURRENT_BINARY_DIR}/version_text.h)
add_custom_target(jobtop_version BYPRODUCTS ${version_header}
  COMMAND ${CMAKE_COMMAND} -DVERSION=${PROJECT_VERSION} -DHEADER=${version_header}
    -P ${PROJECT_SOURCE_DIR}/cmake/version.cmake)

jobtop_library(jobtop_common
  SOURCES clock.cc config.cc host_list.cc instruments.cc posix.cc subprocess.cc text.cc units.cc
    users.cc version.cc worker_pool.cc ${version_header}
  USES deps::absl Threads::Threads
  USES_PRIVATELY tomlplusplus::tomlplusplus)
set_source_files_properties(version.cc PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
