jobtop_library(jobtop_schedulers
  SOURCES diagnosis.cc directive_values.cc queries.cc ranks.cc registry.cc values.cc
    gridengine/ge_directives.cc gridengine/ge_layout.cc gridengine/ge_output.cc
    gridengine/ge_records.cc gridengine/ge_scheduler.cc gridengine/ge_setup.cc
    lsf/lsf_layout.cc lsf/lsf_output.cc lsf/lsf_scheduler.cc
    lsf/lsf_setup.cc
    pbs/pbs_directives.cc pbs/pbs_ending.cc pbs/pbs_facts.cc pbs/pbs_hosts.cc pbs/pbs_layout.cc
    pbs/pbs_qstat.cc pbs/pbs_scheduler.cc
    pbs/pbs_setup.cc
    slurm/slurm_directives.cc slurm/slurm_files.cc slurm/slurm_ids.cc slurm/slurm_layout.cc
    slurm/slurm_limits.cc slurm/slurm_output.cc slurm/slurm_records.cc slurm/slurm_request.cc
    slurm/slurm_steps.cc slurm/slurm_scheduler.cc
    slurm/slurm_setup.cc
  USES jobtop_collectors jobtop_common jobtop_model
  USES_PRIVATELY nlohmann_json::nlohmann_json PkgConfig::pugixml)
