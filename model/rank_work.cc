#include "model/rank_work.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "model/cpu_profile.h"

namespace jobtop {
namespace {

constexpr size_t kMostRankGroups = 4;

double CpuSecondsOfRanks(const v1::RankWork& group) {
  return group.work_seconds() + group.mpi_seconds();
}

v1::RankTime MeanRank(double work_seconds, double mpi_seconds, double count) {
  v1::RankTime mean;
  mean.set_work_seconds(work_seconds / count);
  mean.set_mpi_seconds(mpi_seconds / count);
  return mean;
}

v1::RankTime MeanRank(const v1::RankWork& group) {
  return MeanRank(group.work_seconds(), group.mpi_seconds(), group.ranks());
}

v1::RankTime MeanRankWithout(const v1::RankTime& rank, const v1::RankWork& group) {
  return MeanRank(group.work_seconds() - rank.work_seconds(),
                  group.mpi_seconds() - rank.mpi_seconds(), group.ranks() - 1);
}

// Ties go to the lower number, so that the order of merging does not matter.
const v1::RankTime& BusierRank(const v1::RankTime& a, const v1::RankTime& b) {
  return std::pair(-a.work_seconds(), a.number()) <= std::pair(-b.work_seconds(), b.number()) ? a
                                                                                              : b;
}
const v1::RankTime& IdlerRank(const v1::RankTime& a, const v1::RankTime& b) {
  return std::pair(a.work_seconds(), a.number()) <= std::pair(b.work_seconds(), b.number()) ? a : b;
}

// Adds the rank's time in another period on its node. Only two ranks of that period are known, and
// any other is taken to have been a mean one.
v1::RankTime WithTimeIn(const v1::RankWork& other, v1::RankTime rank) {
  v1::RankTime more = MeanRank(other);
  for (const v1::RankTime* known : {&other.idlest(), &other.busiest()}) {
    if (known->number() == rank.number()) more = *known;
  }
  rank.set_work_seconds(rank.work_seconds() + more.work_seconds());
  rank.set_mpi_seconds(rank.mpi_seconds() + more.mpi_seconds());
  return rank;
}

void AddRanksOverTime(const v1::RankWork& part, v1::RankWork& total) {
  const v1::RankWork earlier = total;
  *total.mutable_busiest() =
      BusierRank(WithTimeIn(part, earlier.busiest()), WithTimeIn(earlier, part.busiest()));
  *total.mutable_idlest() =
      IdlerRank(WithTimeIn(part, earlier.idlest()), WithTimeIn(earlier, part.idlest()));
  total.set_ranks(std::max(total.ranks(), part.ranks()));
  total.set_work_seconds(total.work_seconds() + part.work_seconds());
  total.set_mpi_seconds(total.mpi_seconds() + part.mpi_seconds());
}

void AddRanksOverNodes(const v1::RankWork& node, v1::RankWork& total) {
  *total.mutable_busiest() = BusierRank(total.busiest(), node.busiest());
  *total.mutable_idlest() = IdlerRank(total.idlest(), node.idlest());
  total.set_ranks(total.ranks() + node.ranks());
  total.set_work_seconds(total.work_seconds() + node.work_seconds());
  total.set_mpi_seconds(total.mpi_seconds() + node.mpi_seconds());
}

// A straggler could hide on a node that has no profile.
bool IsProfiledOnEveryNode(const v1::Run& run) {
  const double least_seconds = 0.05 * run.wall_seconds();
  return std::ranges::none_of(run.nodes(), [least_seconds](const v1::RunNode& node) {
    return node.status() == v1::NODE_STATUS_MISSING ||
           (node.usage().cpu_seconds() > least_seconds &&
            node.usage().profiled_cpu_seconds() < node.usage().cpu_seconds() / 2);
  });
}

double CpuSecondsOfRank(const v1::RankTime& rank) {
  return rank.work_seconds() + rank.mpi_seconds();
}

// Returns by how many seconds of work the luck of sampling alone puts the busiest of the group's
// ranks ahead of their mean. The highest of n normal values lies about sqrt(2 ln n) standard
// deviations above their mean.
double LeadByChance(const v1::RankWork& group, double samples_of_group) {
  const double in_mpi = group.mpi_seconds() / CpuSecondsOfRanks(group);
  const double deviation = std::sqrt(in_mpi * (1 - in_mpi) * group.ranks() / samples_of_group);
  return std::sqrt(2 * std::log(group.ranks())) * deviation * CpuSecondsOfRank(MeanRank(group));
}

// Sets the cause and the culprit. Time in MPI has two sources: the mean rank waits for the busiest
// to finish its extra work, and all ranks spend the time that the busiest does. The larger wins.
void FindCauseOfWaiting(double lead_by_chance, double wall_seconds, RankBalance& balance) {
  using Cause = RankBalance::Cause;
  const v1::RankWork& group = *balance.group;
  const v1::RankTime& busiest = group.busiest();
  const v1::RankTime& idlest = group.idlest();
  const auto blame = [&balance](Cause cause, const v1::RankTime& rank) {
    balance.cause = cause;
    balance.culprit = &rank;
  };
  // A rank that hands out the work would make the most even workers look uneven. Of two ranks,
  // only the first is taken for such a one.
  const v1::RankTime worker = MeanRankWithout(idlest, group);
  const bool may_coordinate = idlest.work_seconds() < 0.1 * worker.work_seconds() &&
                              (group.ranks() > 2 || idlest.number() == 0);
  if (may_coordinate && ShareInMpi(worker, wall_seconds) < 0.25)
    return blame(Cause::kOneIdleRank, idlest);

  const v1::RankTime mean = may_coordinate ? worker : MeanRank(group);
  const double lead = busiest.work_seconds() - lead_by_chance - mean.work_seconds();
  if (lead > 0 &&
      lead >= (busiest.work_seconds() - lead_by_chance) * ShareInMpi(busiest, wall_seconds))
    return blame(Cause::kUnevenWork, busiest);
  for (const v1::RankTime* rank : {&busiest, &idlest}) {
    if (CpuSecondsOfRank(*rank) < 0.7 * CpuSecondsOfRank(MeanRankWithout(*rank, group)) &&
        ShareInMpi(*rank, wall_seconds) < balance.mean_in_mpi / 2)
      return blame(Cause::kSleepingRank, *rank);
  }
  blame(Cause::kCommunication, busiest);
}

}  // namespace

void AddUpRankWork(const NodeParts& parts, v1::Run& run) {
  std::map<std::tuple<std::string, uint32_t, std::string>, v1::RankWork> by_group_and_node;
  for (const NodePart& each : parts) {
    for (v1::RankWork group : each.part().rank_work()) {
      if (group.ranks() == 0) continue;
      group.mutable_busiest()->set_node(*each.node);
      group.mutable_idlest()->set_node(*each.node);
      const auto [entry, is_new] =
          by_group_and_node.try_emplace({group.group(), group.group_size(), *each.node}, group);
      if (!is_new) AddRanksOverTime(group, entry->second);
    }
  }
  std::vector<v1::RankWork> groups;
  for (auto& [key, group] : by_group_and_node) {
    if (groups.empty() || groups.back().group() != group.group() ||
        groups.back().group_size() != group.group_size()) {
      groups.push_back(std::move(group));
    } else {
      AddRanksOverNodes(group, groups.back());
    }
  }
  std::ranges::stable_sort(groups, std::greater(), CpuSecondsOfRanks);
  groups.resize(std::min(groups.size(), kMostRankGroups));
  run.mutable_rank_work()->Assign(groups.begin(), groups.end());
}

std::optional<RankBalance> RankBalanceOf(const v1::Run& run) {
  const std::optional<CpuProfile> profile = CpuProfileOf(run.usage());
  if (!profile || !profile->is_reliable() || run.rank_work().empty() || !IsProfiledOnEveryNode(run))
    return std::nullopt;
  const v1::RankWork& group = run.rank_work(0);
  const double wall = run.wall_seconds();
  if (group.ranks() < 2 || !(group.work_seconds() >= 0) || !(group.mpi_seconds() > 0))
    return std::nullopt;
  // The ranks' figures leave out their waiting in OpenMP and for GPUs.
  const double all_seconds =
      run.usage().profiled_cpu_seconds() * (1 - profile->openmp_wait - profile->gpu_wait);
  RankBalance balance{
      .group = &group,
      .share_of_job = CpuSecondsOfRanks(group) / std::max(all_seconds, CpuSecondsOfRanks(group)),
      .mean_in_mpi = ShareInMpi(MeanRank(group), wall)};
  if (balance.share_of_job < 0.2 || balance.mean_in_mpi < 0.25) return std::nullopt;
  const double samples =
      profile->samples * CpuSecondsOfRanks(group) / run.usage().profiled_cpu_seconds();
  FindCauseOfWaiting(LeadByChance(group, samples), wall, balance);
  const v1::RankTime others = MeanRankWithout(*balance.culprit, group);
  balance.others_in_mpi = ShareInMpi(others, wall);
  balance.culprit_in_mpi = ShareInMpi(*balance.culprit, wall);
  if (CpuSecondsOfRank(*balance.culprit) < CpuSecondsOfRank(others))
    balance.culprit_asleep = 1 - CpuSecondsOfRank(*balance.culprit) / CpuSecondsOfRank(others);
  return balance;
}

// A rank with several threads has more CPU time than the run is long, but usually only one of its
// threads calls MPI.
double ShareInMpi(const v1::RankTime& rank, double wall_seconds) {
  const double seconds = std::min(CpuSecondsOfRank(rank), wall_seconds);
  return seconds > 0 ? std::clamp(rank.mpi_seconds() / seconds, 0.0, 1.0) : 0;
}

}  // namespace jobtop
