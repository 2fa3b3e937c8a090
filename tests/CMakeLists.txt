find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

jobtop_library(fuzz_targets FOLDER fuzz EXCEPT fuzz/findings_test.cc fuzz/main.cc
  USES jobtop_cgroup jobtop_exits jobtop_hang jobtop_node jobtop_screen jobtop_unwind jobtop_web)
if(CMAKE_CXX_FLAGS MATCHES fuzzer-no-link)
  add_executable(fuzzer fuzz/main.cc)
  target_link_libraries(fuzzer PRIVATE fuzz_targets)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
  set_target_properties(fuzzer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endif()

file(GLOB tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cc)
add_executable(unit_tests ${tests})
# The tests of each folder are compiled as one unit.
set_target_properties(unit_tests PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(test ${tests})
  cmake_path(GET test PARENT_PATH folder)
  set_source_files_properties(${test} PROPERTIES UNITY_GROUP ${folder})
endforeach()
target_link_libraries(unit_tests PRIVATE
  fuzz_targets jobtop_archive jobtop_proto_grpc jobtop_sampling jobtop_unwind
  GTest::gmock GTest::gtest_main rapidcheck)
target_compile_definitions(unit_tests PRIVATE
  JOBTOP_DEFAULT_SAMPLES="${PROJECT_SOURCE_DIR}/../shared/samples"
  JOBTOP_FINDINGS="${CMAKE_CURRENT_SOURCE_DIR}/fuzz/findings"
  JOBTOP_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/schedulers/fixtures"
  JOBTOP_FRAMES="${CMAKE_CURRENT_SOURCE_DIR}/client/frames"
  JOBTOP_TESTS="${CMAKE_CURRENT_SOURCE_DIR}")
# Optimizing tests takes longer than running them.
target_compile_options(unit_tests PRIVATE -O0 -U_FORTIFY_SOURCE)
set_target_properties(unit_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(workload accuracy/workload.cc)
target_link_libraries(workload PRIVATE jobtop_settings Threads::Threads)
add_executable(needy advice/needy.cc)
target_link_libraries(needy PRIVATE jobtop_settings Threads::Threads)
add_library(old_kernel MODULE accuracy/old_kernel.cc)
target_link_libraries(old_kernel PRIVATE jobtop_settings ${CMAKE_DL_LIBS})
target_compile_options(old_kernel PRIVATE -U_FORTIFY_SOURCE)
add_executable(crowd benchmarks/crowd.cc)
target_link_libraries(crowd PRIVATE jobtop_settings)
target_link_options(crowd PRIVATE -static)  # It forks as cheaply as a program can.
add_executable(bare_listener benchmarks/bare_listener.cc)
target_link_libraries(bare_listener PRIVATE jobtop_exits)
add_executable(many_nodes benchmarks/many_nodes.cc)
target_link_libraries(many_nodes PRIVATE jobtop_server jobtop_proto_grpc)
add_executable(push_load benchmarks/push_load.cc)
target_link_libraries(push_load PRIVATE jobtop_rpc jobtop_proto_grpc CLI11::CLI11)
add_executable(advise lab/advise.cc)
target_link_libraries(advise PRIVATE jobtop_advice jobtop_registry)
add_executable(stacks_of probe/stacks_of.cc)
target_link_libraries(stacks_of PRIVATE jobtop_stacks nlohmann_json::nlohmann_json)
set_target_properties(
  advise bare_listener crowd many_nodes needy push_load stacks_of workload old_kernel
  PROPERTIES PREFIX ""
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)

foreach(name stand-in old-stand-in)
  add_library(${name} MODULE support/fake_nvml.cc)
  target_link_libraries(${name} PRIVATE jobtop_settings)
  set_target_properties(${name} PROPERTIES OUTPUT_NAME nvidia-ml SUFFIX .so.1
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin/${name})
endforeach()
target_compile_definitions(old-stand-in PRIVATE OLD_DRIVER)

# Their costs must stay known, and they are loaded into other programs.
foreach(target crowd needy old-stand-in old_kernel stand-in workload)
  target_compile_options(${target} PRIVATE -fno-sanitize=all)
  target_link_options(${target} PRIVATE -fno-sanitize=all)
endforeach()

add_test(NAME unit COMMAND unit_tests --gtest_brief=1)
