jobtop_library(jobtop_collectors
  SOURCES directory.cc kernel_text.cc
    cgroup/cgroup_files.cc cgroup/cgroup_reader.cc cgroup/hierarchy.cc
    exits/netlink_socket.cc exits/task_events.cc
    gpu/nvml.cc lustre/job_stats.cc node/counters.cc node/machine.cc node/shared_memory.cc
    procfs/open_files.cc procfs/runtime.cc
    procfs/proc_files.cc procfs/proc_fs.cc procfs/process_reader.cc procfs/thread_reader.cc
  USES jobtop_common
  USES_PRIVATELY PkgConfig::mnl ${CMAKE_DL_LIBS})
