#include "schedulers/registry/registry.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/alternatives.h"
#include "common/posix.h"

namespace jobtop {

const SchedulerModule& ModuleNamed(absl::string_view name) {
  for (const SchedulerModule& module : SchedulerModules()) {
    if (module.name == name) return module;
  }
  static const auto* const kNeutral = new SchedulerModule();
  return *kNeutral;
}

const SchedulerTraits& TraitsOf(const v1::Facts& facts) {
  return ModuleNamed(facts.scheduler()).traits;
}

std::vector<const JobLayout*> AllJobLayouts() {
  std::vector<const JobLayout*> layouts;
  for (const SchedulerModule& module : SchedulerModules()) {
    if (module.layout != nullptr) layouts.push_back(module.layout);
  }
  return layouts;
}

std::vector<std::unique_ptr<Scheduler>> AllSchedulers(const Config::Scheduler& config) {
  std::vector<std::unique_ptr<Scheduler>> schedulers;
  for (const SchedulerModule& module : SchedulerModules()) {
    if (module.make_scheduler != nullptr) schedulers.push_back(module.make_scheduler(config));
  }
  return schedulers;
}

std::vector<AccountingFormat> AllAccountingFormats() {
  std::vector<AccountingFormat> formats;
  for (const SchedulerModule& module : SchedulerModules()) {
    if (!module.accounting.make_readers.empty()) formats.push_back(module.accounting);
  }
  return formats;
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

std::string SchedulerCommandNames() {
  std::vector<std::string> names;
  for (const SchedulerModule& module : SchedulerModules()) {
    if (!module.command.empty() && std::ranges::count(names, module.command) == 0)
      names.emplace_back(module.command);
  }
  return JoinAlternatives(names);
}

absl::Status CheckSchedulerName(const std::string& name) {
  if (name.empty() || name == "none" || ModuleNamed(name).name == name) return absl::OkStatus();
  std::vector<std::string> names;
  for (const SchedulerModule& module : SchedulerModules()) {
    names.emplace_back(module.name);
    if (!module.relative.empty())
      absl::StrAppend(&names.back(), " (for ", module.relative, " too)");
  }
  names.emplace_back("none");
  return absl::InvalidArgumentError("must be " + JoinAlternatives(names));
}

absl::Status CheckAccountingColumns(const std::vector<std::string>& columns) {
  absl::Status first_error;
  for (const SchedulerModule& module : SchedulerModules()) {
    if (module.accounting.check_columns == nullptr) continue;
    absl::Status status = module.accounting.check_columns(columns);
    if (status.ok()) return status;
    first_error.Update(status);
  }
  return first_error;
}

std::string ClusterInEnvironment() {
  for (const SchedulerModule& module : SchedulerModules()) {
    if (module.cluster_in_environment == nullptr) continue;
    if (std::string cluster = module.cluster_in_environment(); !cluster.empty()) return cluster;
  }
  return "";
}

std::string OwnClusterName(const Config& config) {
  if (!config.archive.cluster.empty()) return config.archive.cluster;
  for (const SchedulerModule& module : SchedulerModules()) {
    const bool is_allowed = config.scheduler.name.empty() || config.scheduler.name == module.name;
    if (module.own_cluster == nullptr || !is_allowed) continue;
    if (std::string cluster = module.own_cluster(); !cluster.empty()) return cluster;
  }
  return "";
}

absl::Status CheckAsksOtherClusters(const Scheduler* scheduler) {
  std::vector<std::string> titles;
  for (const SchedulerModule& module : SchedulerModules()) {
    if (module.cluster_in_environment == nullptr) continue;
    if (scheduler != nullptr && scheduler->name() == module.name) return absl::OkStatus();
    titles.emplace_back(module.title);
  }
  const std::string able = JoinAlternatives(titles);
  return absl::InvalidArgumentError(absl::StrCat("--cluster works only with ", able, ", and ", able,
                                                 "'s commands were not found on this host"));
}

}  // namespace jobtop
