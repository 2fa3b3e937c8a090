# The hooks are static, so that they start at once and ignore a job's library path and preloads.
foreach(hook slurm-task-epilog pbs-epilogue sge-epilog lsf-post-exec)
  string(REPLACE "-" "_" source ${hook})
  add_executable(${hook} launch.cc memory_room.cc ${source}.cc)
  target_link_libraries(${hook} PRIVATE jobtop_settings)
  target_compile_options(${hook} PRIVATE -fno-sanitize=all -fno-exceptions)
  target_link_options(${hook} PRIVATE -static -fno-sanitize=all)
  set_target_properties(${hook} PROPERTIES UNITY_BUILD OFF SKIP_BUILD_RPATH ON INSTALL_RPATH ""
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/jobtop)
  add_dependencies(${hook} jobtop)
  install(TARGETS ${hook} DESTINATION libexec/jobtop)
endforeach()

configure_file(pbs_hook.py ${PROJECT_BINARY_DIR}/libexec/jobtop/pbs_hook.py COPYONLY)
install(FILES pbs_hook.py DESTINATION libexec/jobtop)
configure_file(slurm-mail ${PROJECT_BINARY_DIR}/libexec/jobtop/slurm-mail COPYONLY)
install(PROGRAMS slurm-mail DESTINATION libexec/jobtop)
