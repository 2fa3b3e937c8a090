#include "schedulers/slurm/slurm_module.h"

#include "absl/strings/match.h"
#include "common/posix.h"
#include "schedulers/slurm/slurm_accounting.h"
#include "schedulers/slurm/slurm_conf.h"
#include "schedulers/slurm/slurm_layout.h"
#include "schedulers/slurm/slurm_scheduler.h"
#include "schedulers/slurm/slurm_traits.h"

namespace jobtop {
namespace {

std::unique_ptr<Scheduler> MakeSlurmScheduler(const Config::Scheduler& config) {
  return std::make_unique<SlurmScheduler>(config);
}

// SLURM_CLUSTERS can also list several clusters, and then jobtop asks this host's own.
std::string SlurmClusterInEnvironment() {
  const std::string chosen = Environment("SLURM_CLUSTERS");
  return chosen == "all" || absl::StrContains(chosen, ',') ? "" : chosen;
}

}  // namespace

SchedulerModule SlurmModule() {
  static const SlurmLayout kLayout;
  return {.name = "slurm",
          .title = "Slurm",
          .command = "squeue",
          .traits = kSlurmTraits,
          .layout = &kLayout,
          .make_scheduler = MakeSlurmScheduler,
          .accounting = SlurmAccounting(),
          .cluster_in_environment = SlurmClusterInEnvironment,
          .own_cluster = SlurmClusterName};
}

}  // namespace jobtop
