jobtop_library(jobtop_schedulers
  SOURCES ranks.cc registry.cc slurm/slurm_directives.cc slurm/slurm_ids.cc slurm/slurm_layout.cc slurm/slurm_output.cc
    slurm/slurm_scheduler.cc
  USES jobtop_collectors jobtop_common jobtop_proto)
