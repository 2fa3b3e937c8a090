# Third-party libraries. scripts/setup installs them.

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(spdlog REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(metrics REQUIRED IMPORTED_TARGET prometheus-cpp-core libmicrohttpd gnutls)
pkg_check_modules(dw REQUIRED IMPORTED_TARGET libdw>=0.188 libelf)
pkg_check_modules(mnl REQUIRED IMPORTED_TARGET libmnl)
pkg_check_modules(munge REQUIRED IMPORTED_TARGET munge)
pkg_check_modules(ncursesw REQUIRED IMPORTED_TARGET ncursesw)
pkg_check_modules(pugixml REQUIRED IMPORTED_TARGET pugixml)
find_path(UTFCPP_INCLUDE_DIR utf8.h PATH_SUFFIXES utf8cpp REQUIRED)
# The archive loads libpq at run time, so only its headers are needed here.
find_path(LIBPQ_INCLUDE_DIR libpq-fe.h PATH_SUFFIXES postgresql REQUIRED)
find_program(PROTOC protoc REQUIRED)
find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin REQUIRED)

# Makes the target deps::NAME from pkg-config modules. gRPC, Protobuf and Abseil come as some 50
# shared libraries, and loading them is most of a short command's run time, so their archives are
# preferred. Libraries that get frequent security updates (OpenSSL, c-ares, zlib) stay shared.
#
# A program that listens must set its property JOBTOP_LISTENS. It then links the shared libraries,
# so that the distribution's security updates apply to it. Both kinds use the same object files.
function(jobtop_dependency name)
  pkg_check_modules(${name} REQUIRED QUIET IMPORTED_TARGET ${ARGN})
  add_library(deps::${name} INTERFACE IMPORTED)
  if(name STREQUAL grpc)
    set(unlisted grpc++_reflection)  # pkg-config does not know it.
  endif()
  if(NOT JOBTOP_STATIC_GRPC)
    target_link_libraries(deps::${name} INTERFACE ${unlisted} PkgConfig::${name})
    return()
  endif()
  set(libraries ${unlisted} ${${name}_STATIC_LIBRARIES})
  list(REMOVE_DUPLICATES libraries)
  set(archives ${libraries})
  set(static_pattern "^(grpc|gpr|upb|address_sorting|re2|protobuf|absl_)")
  list(FILTER archives INCLUDE REGEX ${static_pattern})
  list(FILTER libraries EXCLUDE REGEX ${static_pattern})
  set(suffix "$<IF:$<BOOL:$<TARGET_PROPERTY:JOBTOP_LISTENS>>,so,a>")
  list(TRANSFORM archives REPLACE "(.+)" "-l:lib\\1.${suffix}")
  list(JOIN archives "," archives)
  target_include_directories(deps::${name} INTERFACE ${${name}_INCLUDE_DIRS})
  target_link_directories(deps::${name} INTERFACE ${${name}_STATIC_LIBRARY_DIRS})
  target_link_libraries(deps::${name} INTERFACE
    "-Wl,--start-group,${archives},--end-group" ${libraries} Threads::Threads)
endfunction()

jobtop_dependency(absl absl_statusor absl_strings absl_str_format absl_time absl_flat_hash_map
  absl_flat_hash_set absl_synchronization)
jobtop_dependency(protobuf protobuf)
# gRPC's pkg-config file names RE2 only as a library, and so lacks what RE2 needs on Debian 13.
jobtop_dependency(grpc grpc++ protobuf re2)
