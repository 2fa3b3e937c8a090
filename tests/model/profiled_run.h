// Gives a SampleRun a profile, as its nodes would report it.
#pragma once

#include <algorithm>
#include <deque>
#include <vector>

#include "model/rank_work.h"
#include "tests/model/sample_run.h"

namespace jobtop {

// Returns the figures of ranks that are numbered from `first` and each used `seconds` of CPU time.
inline v1::RankWork RanksWorking(const std::vector<double>& shares, uint32_t first,
                                 double seconds) {
  v1::RankWork group;
  group.set_group("0");
  for (const double share : shares) {
    v1::RankTime rank;
    rank.set_number(first + group.ranks());
    rank.set_work_seconds(share * seconds);
    rank.set_mpi_seconds((1 - share) * seconds);
    if (group.ranks() == 0 || rank.work_seconds() > group.busiest().work_seconds())
      *group.mutable_busiest() = rank;
    if (group.ranks() == 0 || rank.work_seconds() < group.idlest().work_seconds())
      *group.mutable_idlest() = rank;
    group.set_ranks(group.ranks() + 1);
    group.set_work_seconds(group.work_seconds() + rank.work_seconds());
    group.set_mpi_seconds(group.mpi_seconds() + rank.mpi_seconds());
  }
  return group;
}

// Profiles all the CPU time of `usage`, with one sample for each second.
inline void ProfileAll(v1::Usage& usage) {
  usage.set_profiled_cpu_seconds(usage.cpu_seconds());
  usage.set_profile_samples(static_cast<uint64_t>(usage.cpu_seconds()));
}

// Builds the run with ranks that work for these shares of their CPU time, and spend the rest in
// MPI. The ranks fill the nodes in order.
inline v1::Run WithRanks(const SampleRun& sample, const std::vector<double>& shares) {
  v1::Run run = sample.Build();
  run.clear_usage();
  const auto count = static_cast<uint32_t>(shares.size() / sample.nodes.size());
  std::deque<v1::PartView> views;
  NodeParts parts;
  for (uint32_t first = 0; v1::RunNode & node : *run.mutable_nodes()) {
    v1::Usage& usage = *node.mutable_usage();
    const v1::RankWork& group = *views.emplace_back().mutable_part()->add_rank_work() =
        RanksWorking({shares.begin() + first, shares.begin() + first + count}, first,
                     usage.cpu_seconds() / count);
    ProfileAll(usage);
    usage.set_mpi_seconds(group.mpi_seconds());
    AddOverNodes(usage, *run.mutable_usage());
    parts.push_back({.node = &node.name(), .view = &views.back()});
    first += count;
  }
  AddUpRankWork(parts, run);
  return run;
}

}  // namespace jobtop
