find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

jobtop_library(fuzz_targets SOURCES fuzz/answers.cc fuzz/targets.cc USES jobtop_screen)
if(CMAKE_CXX_FLAGS MATCHES fuzzer-no-link)
  add_executable(fuzzer fuzz/main.cc)
  target_link_libraries(fuzzer PRIVATE fuzz_targets)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
  set_target_properties(fuzzer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endif()

add_executable(unit_tests
  client/layout_test.cc client/scheduler_pace_test.cc
  collectors/cgroup_files_test.cc collectors/proc_files_test.cc
  collectors/process_reader_test.cc collectors/task_events_test.cc
  common/config_test.cc common/host_list_test.cc common/text_test.cc common/units_test.cc
  daemon/census_test.cc daemon/limits_test.cc fuzz/findings_test.cc
  daemon/guarded_reads_test.cc daemon/job_history_test.cc daemon/memory_peak_test.cc
  daemon/part_queries_test.cc daemon/quiet_job_test.cc daemon/sampler_test.cc
  daemon/progress_test.cc model/blame_test.cc
  gather/gather_runs_test.cc
  model/advice_property_test.cc model/advice_test.cc
  model/equipment_test.cc model/request_advice_test.cc
  model/commands_test.cc model/run_builder_test.cc model/timeline_test.cc model/trends_test.cc
  model/recommend_test.cc model/untracked_test.cc
  collectors/runtime_test.cc daemon/memory_need_test.cc model/memory_advice_test.cc
  schedulers/captured_output_test.cc schedulers/other_schedulers_test.cc
  daemon/job_owner_test.cc schedulers/other_queries_test.cc schedulers/request_facts_test.cc
  rpc/fan_out_test.cc schedulers/slurm_test.cc views/views_test.cc)
target_link_libraries(unit_tests PRIVATE
  fuzz_targets jobtop_queries jobtop_rpc jobtop_sampling GTest::gmock GTest::gtest_main rapidcheck)
target_compile_definitions(unit_tests PRIVATE
  JOBTOP_DEFAULT_SAMPLES="${PROJECT_SOURCE_DIR}/../shared/samples"
  JOBTOP_FINDINGS="${CMAKE_CURRENT_SOURCE_DIR}/fuzz/findings"
  JOBTOP_FRAMES="${CMAKE_CURRENT_SOURCE_DIR}/client/frames")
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
target_link_libraries(bare_listener PRIVATE jobtop_collectors)
add_executable(many_nodes benchmarks/many_nodes.cc)
target_link_libraries(many_nodes PRIVATE jobtop_server jobtop_proto_grpc)
add_executable(advise lab/advise.cc)
target_link_libraries(advise PRIVATE jobtop_schedulers)
set_target_properties(advise bare_listener crowd many_nodes needy workload old_kernel
  PROPERTIES PREFIX ""
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)

add_library(fake_nvml MODULE support/fake_nvml.cc)
target_link_libraries(fake_nvml PRIVATE jobtop_settings)
set_target_properties(fake_nvml PROPERTIES OUTPUT_NAME nvidia-ml SUFFIX .so.1
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin/stand-in)

# Their costs must stay known, and they are loaded into other programs.
foreach(target crowd fake_nvml needy old_kernel workload)
  target_compile_options(${target} PRIVATE -fno-sanitize=all)
  target_link_options(${target} PRIVATE -fno-sanitize=all)
endforeach()

add_test(NAME unit COMMAND unit_tests --gtest_brief=1)
