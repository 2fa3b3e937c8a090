set(version_header ${CMAKE_CURRENT_BINARY_DIR}/version_text.h)
add_custom_target(jobtop_version BYPRODUCTS ${version_header}
  COMMAND ${CMAKE_COMMAND} -DVERSION=${PROJECT_VERSION} -DHEADER=${version_header}
    -P ${PROJECT_SOURCE_DIR}/cmake/version.cmake)

jobtop_library(jobtop_common
  USES deps::absl Threads::Threads
  USES_PRIVATELY tomlplusplus::tomlplusplus)
target_include_directories(jobtop_common SYSTEM PRIVATE ${UTFCPP_INCLUDE_DIR})
target_sources(jobtop_common PRIVATE ${version_header})
# This property also keeps version.cc, which changes with each commit, out of the library's unit.
set_source_files_properties(version.cc PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
