// What the model has to know of a scheduler. It is passed in as data, so that no rule branches on a
// scheduler's name.
#pragma once

#include <array>

#include "absl/strings/string_view.h"

namespace jobtop {

// The defaults suit any scheduler, and none of them names a command. The texts are literals.
struct SchedulerTraits {
  // Sentences that tell a user how to start ranks so that the scheduler can count them.
  absl::string_view launch_advice = "Start ranks through the scheduler, and not over ssh.";

  // The scheduler's own command that can take the place of mpirun, such as "srun". Empty if there
  // is none.
  absl::string_view mpi_launcher;

  // What starts a line of options in a script, such as "#SBATCH", and the short and the long option
  // that name the job there. Each is empty if the scheduler has none.
  absl::string_view directive_prefix;
  absl::string_view name_option;
  absl::string_view long_name_option;

  // The options for memory of which the scheduler accepts only one in a script.
  std::array<absl::string_view, 3> rival_memory_options;

  // An exclusive job gets all of a node's GPUs, however few it asked for. The job's options then
  // say how many it asked for.
  bool gives_exclusive_jobs_all_gpus = false;

  // A request is rounded up to whole cores, and memory for each CPU is given for the added CPUs
  // too.
  bool rounds_cpus_up_to_cores = false;

  // The name of an array's task ends with the task's index, as in "align[7]".
  bool puts_index_in_task_names = false;

  // Only the scheduler's accounting says who cancelled a job, and its controller does not.
  bool only_accounting_names_canceller = false;

  // The accounting record of a parallel job can show almost no CPU time even on one node, because
  // the scheduler counts only the ranks that it started itself.
  bool can_miss_all_ranks = false;

  // A site decides whether an amount of memory is for each CPU or for the whole job. Where a
  // record's memory form is unspecified, its memory limit is therefore a guess.
  bool site_sets_memory_scope = false;
};

}  // namespace jobtop
