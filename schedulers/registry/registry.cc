#include "schedulers/registry/registry.h"

#include <algorithm>

#include "absl/strings/str_split.h"
#include "common/posix.h"
#include "schedulers/gridengine/ge_layout.h"
#include "schedulers/gridengine/ge_scheduler.h"
#include "schedulers/lsf/lsf_layout.h"
#include "schedulers/lsf/lsf_scheduler.h"
#include "schedulers/pbs/pbs_layout.h"
#include "schedulers/pbs/pbs_scheduler.h"
#include "schedulers/slurm/slurm_layout.h"
#include "schedulers/slurm/slurm_scheduler.h"

namespace jobtop {

std::vector<const JobLayout*> AllJobLayouts() {
  static const SlurmLayout kSlurm;
  static const GeLayout kGridEngine;
  static const PbsLayout kPbs;
  static const LsfLayout kLsf;
  return {&kSlurm, &kGridEngine, &kPbs, &kLsf};
}

std::vector<std::unique_ptr<Scheduler>> AllSchedulers(const Config::Scheduler& config) {
  std::vector<std::unique_ptr<Scheduler>> schedulers;
  schedulers.push_back(std::make_unique<SlurmScheduler>(config));
  schedulers.push_back(std::make_unique<GeScheduler>(config.timeout_seconds));
  schedulers.push_back(std::make_unique<PbsScheduler>(config.timeout_seconds));
  schedulers.push_back(std::make_unique<LsfScheduler>(config.timeout_seconds));
  return schedulers;
}

const Scheduler* DetectScheduler(const std::vector<std::unique_ptr<Scheduler>>& schedulers,
                                 const Config::Scheduler& config) {
  const std::vector<std::string> path = absl::StrSplit(Environment("PATH"), ':');
  std::vector<std::tuple<ptrdiff_t, bool, size_t>> found;
  for (size_t i = 0; i < schedulers.size(); ++i) {
    if (schedulers[i]->name() == config.name) return schedulers[i].get();
    const std::optional<std::string> command =
        config.name.empty() ? schedulers[i]->FindCommand() : std::nullopt;
    if (!command) continue;
    const auto folder = std::ranges::find(path, command->substr(0, command->rfind('/')));
    found.emplace_back(folder - path.begin(), !schedulers[i]->IsConfigured(), i);
  }
  std::ranges::sort(found);
  for (const auto& [place, is_unconfigured, i] : found) {
    if (schedulers[i]->OwnsCommand()) return schedulers[i].get();
  }
  return nullptr;
}

}  // namespace jobtop
