#pragma once

#include "model/scheduler_traits.h"

namespace jobtop {

inline constexpr SchedulerTraits kSlurmTraits = {
    .launch_advice =
        "Start ranks with srun, or with an mpirun that was built for Slurm, and not over ssh.",
    .mpi_launcher = "srun",
    .directive_prefix = "#SBATCH",
    .name_option = "-J",
    .long_name_option = "--job-name",
    .rival_memory_options = {"--mem", "--mem-per-cpu", "--mem-per-gpu"},
    .gives_exclusive_jobs_all_gpus = true,
    .rounds_cpus_up_to_cores = true,
    .only_accounting_names_canceller = true};

}  // namespace jobtop
