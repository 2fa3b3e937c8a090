#include "daemon/sampling/profile/rank_times.h"

#include <algorithm>
#include <functional>
#include <vector>

namespace jobtop {
namespace {

constexpr size_t kGroupsOfPart = 4;
constexpr size_t kMaxRankGroups = 32;
constexpr size_t kMaxRanksOfGroup = 2048;

}  // namespace

// A job can run thousands of steps. The largest groups stay, and of the others the one that has
// been still the longest goes.
void RankTimes::MakeRoomForGroup() {
  if (groups_.size() < kMaxRankGroups) return;
  std::vector<decltype(groups_)::iterator> order;
  order.reserve(groups_.size());
  for (auto each = groups_.begin(); each != groups_.end(); ++each) order.push_back(each);
  std::ranges::sort(order, std::greater(), [](auto each) { return each->second.cpu_seconds; });
  groups_.erase(*std::ranges::min_element(order.begin() + kGroupsOfPart, order.end(), {},
                                          [](auto each) { return each->second.last_addition; }));
}

void RankTimes::Add(const v1::Rank& rank, const CpuSplit& seconds) {
  const std::pair key(rank.group(), rank.group_size());
  if (!groups_.contains(key)) MakeRoomForGroup();
  Group& group = groups_[key];
  if (group.ranks.size() == kMaxRanksOfGroup && !group.ranks.contains(rank.number())) return;
  Times& times = group.ranks[rank.number()];
  times.work_seconds += std::max(seconds.total() - seconds.waiting(), 0.0);
  times.mpi_seconds += seconds[CpuUse::kMpi];
  group.cpu_seconds += seconds.total();
  group.last_addition = ++additions_;
}

void RankTimes::Describe(v1::Part& part) const {
  std::vector<const decltype(groups_)::value_type*> order;
  order.reserve(groups_.size());
  for (const auto& entry : groups_) order.push_back(&entry);
  std::ranges::stable_sort(order, std::greater(),
                           [](const auto* entry) { return entry->second.cpu_seconds; });
  order.resize(std::min(order.size(), kGroupsOfPart));
  for (const auto* entry : order) {
    v1::RankWork& work = *part.add_rank_work();
    work.set_group(entry->first.first);
    work.set_group_size(entry->first.second);
    for (const auto& [number, times] : entry->second.ranks) {
      v1::RankTime rank;
      rank.set_number(number);
      rank.set_work_seconds(times.work_seconds);
      rank.set_mpi_seconds(times.mpi_seconds);
      if (work.ranks() == 0 || times.work_seconds > work.busiest().work_seconds())
        *work.mutable_busiest() = rank;
      if (work.ranks() == 0 || times.work_seconds < work.idlest().work_seconds())
        *work.mutable_idlest() = rank;
      work.set_ranks(work.ranks() + 1);
      work.set_work_seconds(work.work_seconds() + times.work_seconds);
      work.set_mpi_seconds(work.mpi_seconds() + times.mpi_seconds);
    }
  }
}

void RankTimes::Save(store::Checkpoint& checkpoint) const {
  for (const auto& [key, group] : groups_) {
    store::RankGroup& saved = *checkpoint.add_rank_groups();
    saved.set_name(key.first);
    saved.set_size(key.second);
    saved.set_cpu_seconds(group.cpu_seconds);
    for (const auto& [number, times] : group.ranks) {
      v1::RankTime& rank = *saved.add_ranks();
      rank.set_number(number);
      rank.set_work_seconds(times.work_seconds);
      rank.set_mpi_seconds(times.mpi_seconds);
    }
  }
}

void RankTimes::Restore(const store::Checkpoint& checkpoint) {
  for (const store::RankGroup& saved : checkpoint.rank_groups()) {
    if (saved.ranks().empty()) continue;
    Group& group = groups_[{saved.name(), saved.size()}];
    group.cpu_seconds = saved.cpu_seconds();
    for (const v1::RankTime& rank : saved.ranks()) {
      group.ranks[rank.number()] = {.work_seconds = rank.work_seconds(),
                                    .mpi_seconds = rank.mpi_seconds()};
    }
  }
}

}  // namespace jobtop
