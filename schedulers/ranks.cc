#include "schedulers/ranks.h"

#include <algorithm>
#include <array>
#include <utility>

#include "collectors/procfs/proc_files.h"
#include "common/units.h"

namespace jobtop {

std::optional<v1::Rank> RankInVariables(absl::string_view environment, const std::string& group,
                                        absl::string_view number_variable,
                                        absl::string_view size_variable) {
  const auto value = [environment](absl::string_view name) {
    return ParseUnsigned32(FindVariable(environment, name).value_or(""));
  };
  const std::optional<uint32_t> number = value(number_variable);
  if (!number) return std::nullopt;
  v1::Rank rank;
  rank.set_group(group);
  rank.set_number(*number);
  if (const std::optional<uint32_t> size = value(size_variable); size > number)
    rank.set_group_size(*size);
  return rank;
}

bool StartsRanks(absl::string_view process_name) {
  // The kernel cuts a process's name to 15 bytes (TASK_COMM_LEN in include/linux/sched.h).
  constexpr auto kLaunchers = std::to_array<absl::string_view>(
      {"orted", "orterun", "prted", "prterun", "hydra_pmi_proxy", "hydra_bstrap_pr", "pmi_proxy",
       "mpispawn", "mpirun_rsh", "mpirun", "mpiexec", "mpiexec.hydra", "mpirun.openmpi",
       "mpirun.mpich", "srun"});
  return std::ranges::count(kLaunchers, process_name) > 0;
}

std::optional<v1::Rank> ChooseRank(absl::string_view environment,
                                   std::optional<v1::Rank> of_scheduler) {
  for (const auto& [number, size] :
       {std::pair("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
        std::pair("PMI_RANK", "PMI_SIZE"), std::pair("PMIX_RANK", "PMI_SIZE")}) {
    std::optional<v1::Rank> rank = RankInVariables(environment, "mpi", number, size);
    if (!rank) continue;
    const bool repeats = of_scheduler && rank->number() == of_scheduler->number() &&
                         (!rank->has_group_size() || !of_scheduler->has_group_size() ||
                          rank->group_size() == of_scheduler->group_size());
    return repeats ? of_scheduler : rank;
  }
  return of_scheduler;
}

}  // namespace jobtop
