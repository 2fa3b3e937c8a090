#include "daemon/sampling/processes/off_screen.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <tuple>
#include <vector>

namespace jobtop {
namespace {

constexpr double kMostCpusOfSleeper = 0.01;

struct LightSleeper {
  double cpus = 0;
  uint32_t rank = 0;
  pid_t pid = 0;
  TrackedProcess* process = nullptr;
};

// Returns the CPUs that the process's row will show, if it only wakes now and then. One that has
// not run at all since the last tick may have stopped or blocked, which only its files can tell.
std::optional<double> CpusOfLightSleeper(const TrackedProcess& process, double uptime) {
  if (!process.shown() || !process.only_computes() || process.stat->state != 'S' ||
      !process.clock_seconds || !process.rss_bytes || !process.command_uptime)
    return std::nullopt;
  Rate rate = process.cpu_rate;
  rate.Observe(uptime, *process.clock_seconds, /*is_tick=*/true);
  const double cpus = rate.per_second().value_or(0);
  return cpus > 0 && cpus < kMostCpusOfSleeper ? std::optional(cpus) : std::nullopt;
}

template <typename Key>
void KeepFirstOnScreen(size_t count, Key key, std::vector<LightSleeper>& sleepers) {
  const auto end = sleepers.begin() + static_cast<ptrdiff_t>(std::min(count, sleepers.size()));
  std::nth_element(
      sleepers.begin(), end, sleepers.end(),
      [&key](const LightSleeper& a, const LightSleeper& b) { return key(a) < key(b); });
  for (auto each = sleepers.begin(); each != end; ++each) each->process->is_off_screen = false;
}

}  // namespace

// The groups and the orders follow FoldKey, IsSlower and ComesBefore. All other processes get fresh
// details anyway, so the light sleepers need only be compared with each other.
void MarkOffScreen(const Screenful& screenful, double uptime, TrackedProcesses& processes) {
  std::vector<LightSleeper> all;
  std::map<std::tuple<bool, std::string_view, std::string_view>, std::vector<LightSleeper>> folds;
  for (auto& [pid, process] : processes) {
    const std::optional<double> cpus = CpusOfLightSleeper(process, uptime);
    process.is_off_screen = cpus.has_value();
    if (!cpus || !process.stat) continue;
    const std::optional<v1::Rank>& rank = process.inspection.rank;
    const LightSleeper sleeper{
        .cpus = *cpus, .rank = rank ? rank->number() : 0, .pid = pid, .process = &process};
    if (screenful.busiest > 0) all.push_back(sleeper);
    if (screenful.slowest_of_fold == 0) continue;
    const std::string_view group = rank ? rank->group() : process.place->step;
    folds[{rank.has_value(), group, process.stat->name}].push_back(sleeper);
  }
  KeepFirstOnScreen(
      screenful.busiest, [](const LightSleeper& each) { return std::pair(-each.cpus, each.pid); },
      all);
  for (auto& [key, members] : folds) {
    KeepFirstOnScreen(
        screenful.slowest_of_fold,
        [](const LightSleeper& each) { return std::tuple(each.cpus, each.rank, each.pid); },
        members);
  }
}

}  // namespace jobtop
