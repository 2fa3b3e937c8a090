# Static, so that a job's library path and preloads cannot reach it, and it starts at once.
add_executable(slurm-task-epilog launch.cc slurm_task_epilog.cc)
target_link_libraries(slurm-task-epilog PRIVATE jobtop_settings)
target_compile_options(slurm-task-epilog PRIVATE -fno-sanitize=all -fno-exceptions)
target_link_options(slurm-task-epilog PRIVATE -static -fno-sanitize=all)
set_target_properties(slurm-task-epilog PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/jobtop)
add_dependencies(slurm-task-epilog jobtop)
install(TARGETS slurm-task-epilog DESTINATION libexec/jobtop)
