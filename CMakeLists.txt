cmake_minimum_required(VERSION 3.25)
project(jobtop VERSION 0.1.0 LANGUAGES CXX)

option(JOBTOP_WERROR "Treat warnings as errors" OFF)
option(JOBTOP_STATIC_GRPC "Link gRPC, Protobuf and Abseil statically, to start sooner" ON)
option(BUILD_TESTING "Build the tests" ON)

include(GNUInstallDirs)
include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)

add_subdirectory(proto)
add_subdirectory(common)
add_subdirectory(collectors)
add_subdirectory(schedulers)
add_subdirectory(model)
add_subdirectory(rpc)
add_subdirectory(views)
add_subdirectory(gather)
add_subdirectory(daemon)
add_subdirectory(client)
add_subdirectory(hooks)

add_subdirectory(systemd)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
