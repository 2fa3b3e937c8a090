find_package(GTest REQUIRED)

add_executable(unit_tests
  client/views_test.cc
  collectors/cgroup_files_test.cc collectors/proc_files_test.cc
  common/config_test.cc common/host_list_test.cc common/text_test.cc common/units_test.cc
  daemon/guarded_reads_test.cc daemon/part_queries_test.cc daemon/sampler_test.cc
  model/run_builder_test.cc
  schedulers/slurm_test.cc)
target_link_libraries(unit_tests PRIVATE
  jobtop_job_report jobtop_queries jobtop_sampling GTest::gmock GTest::gtest_main)
# Optimizing tests takes longer than running them.
target_compile_options(unit_tests PRIVATE -O0 -U_FORTIFY_SOURCE)
set_target_properties(unit_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_test(NAME unit COMMAND unit_tests --gtest_brief=1)
