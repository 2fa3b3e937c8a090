#include "daemon/sampling/processes/census.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>

#include "collectors/kernel_text.h"

namespace jobtop {
namespace {

constexpr double kStuckSeconds = 10;
constexpr double kLaunchSeconds = 5;

void CountStates(const TrackedProcess& process, double uptime, v1::ProcessCensus& census) {
  const char state = process.ShownState();
  if (state == 'R') census.set_running(census.running() + 1);
  if (state == 'T') census.set_stopped(census.stopped() + 1);
  if (state != 'D') return;
  census.set_blocked(census.blocked() + 1);
  if (uptime - process.ran_uptime < kStuckSeconds) return;
  census.set_stuck(census.stuck() + 1);
  if (census.stuck_wait_channel().empty())
    census.set_stuck_wait_channel(process.inspection.wait_channel.value_or(""));
}

struct RanksSeen {
  std::set<uint32_t> numbers;
  double longest_seconds = 0;
};

}  // namespace

v1::ProcessCensus MakeCensus(const TrackedProcesses& processes, double uptime) {
  v1::ProcessCensus census;
  std::map<std::string, uint32_t> busy_on_cpus;
  std::map<std::pair<std::string, uint32_t>, RanksSeen> groups;
  for (const auto& [pid, process] : processes) {
    if (!process.shown() || process.is_zombie()) continue;
    CountStates(process, uptime, census);
    const Inspection& seen = process.inspection;
    for (const SeenThread& thread : seen.threads) {
      if (thread.busy) ++busy_on_cpus[thread.state.allowed_cpus];
    }
    if (!seen.rank && seen.rank_tries_left > 0) census.set_ranks_unsettled(true);
    if (!seen.rank || !seen.rank->has_group_size()) continue;
    RanksSeen& group = groups[{seen.rank->group(), seen.rank->group_size()}];
    group.numbers.insert(seen.rank->number());
    group.longest_seconds = std::max(group.longest_seconds, uptime - process.stat->start_uptime);
  }
  for (const auto& [allowed, threads] : busy_on_cpus) {
    census.set_busy_threads(census.busy_threads() + threads);
    const size_t cpus = ParseCpuList(allowed).size();
    if (cpus == 0 || threads <= cpus) continue;
    census.set_crowded_threads(census.crowded_threads() + threads);
    census.set_crowded_cpus(census.crowded_cpus() + cpus);
  }
  for (const auto& [key, group] : groups) {
    v1::LiveRanks& ranks = *census.add_ranks();
    ranks.set_group(key.first);
    ranks.set_group_size(key.second);
    ranks.mutable_numbers()->Assign(group.numbers.begin(), group.numbers.end());
    if (group.longest_seconds < kLaunchSeconds) census.set_ranks_unsettled(true);
  }
  return census;
}

}  // namespace jobtop
