// Prepares a run's figures in the terms that the grade and the rules of advice use.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "common/config.h"
#include "jobtop/v1/run.pb.h"
#include "model/cpu_profile.h"
#include "model/scheduler_traits.h"

namespace jobtop {

// The factor by which a suggested limit exceeds what the job used.
inline constexpr double kMargin = 1.25;

// What the rules go by besides the run itself: the site's thresholds, and the job's scheduler.
struct AdviceSettings : Config::Advice {
  SchedulerTraits scheduler;
};

// The means of a node's counts of threads, which v1::Survey gives as sums. All are 0 unless the
// threads were counted at least twice.
struct ThreadMeans {
  bool is_known = false;
  double busy_threads = 0;     // Threads that were running, or waiting for a CPU.
  double crowded_threads = 0;  // Busy threads that outnumbered the CPUs that they were allowed.
  double crowded_cpus = 0;     // The CPUs that the crowded threads were allowed.
  double blocked = 0;          // Processes in state D.
};

// What a job held and used on one node.
struct NodeUse {
  const v1::RunNode* node = nullptr;

  // What the job held.
  double cpus = 0;
  double usable_cpus = 0;  // Fewer than cpus if the job uses only some threads of each core.
  double cores = 0;
  double memory_bytes = 0;  // 0 if there is no limit.

  // The size of the whole node.
  double node_cores = 0;
  double node_memory_bytes = 0;  // 0 if it is not known.

  // The mean number of busy CPUs, inside the job and outside every job.
  double busy_cpus = 0;
  double untracked_cpus = 0;
  ThreadMeans threads;

  // The bounds of the memory peak. Both are of virtual memory if the job's limit is.
  double peak_lower_bytes = 0;
  double peak_upper_bytes = 0;
  // The smallest limit under which the job would have run as well.
  double need_bytes = 0;

  // The result of AmountFor: the memory to ask for, and what has to go with it.
  double amount_bytes = 0;
  double java_heap_bytes = 0;
  double fewest_cores = 1;

  double busy_cores() const { return std::min(busy_cpus, cores); }

  // This can happen where nothing enforces the limit.
  bool is_over_memory_limit() const {
    return memory_bytes > 0 && peak_lower_bytes > 1.05 * memory_bytes;
  }

  // True if the job used almost no CPU time, GPU time or memory on the node.
  bool is_idle() const;

  // A lower bound on the memory that the kernel could not have reclaimed at the job's peak.
  double unreclaimable_bytes() const;
};

// Everything that a rule may base a finding on. It points into the run and the settings, which must
// outlive it.
struct Evidence {
  Evidence(const v1::Run& of, const AdviceSettings& site);

  const v1::Run& run;
  const v1::Facts& facts;
  const AdviceSettings& settings;
  const double wall_seconds;
  // One entry for each node. The list is empty unless the figures of every node are known, and
  // every source of facts has answered.
  std::vector<NodeUse> nodes;
  // False if the job's CPUs on some node are unknown. The nodes are then assumed to have equal
  // shares.
  bool shares_known = true;
  // Where the job's CPU time went. Every share is 0 unless the profile is reliable.
  CpuProfile profile;

  // These return the sum and the maximum of one figure over the nodes.
  double Sum(double NodeUse::*figure) const;
  double Max(double NodeUse::*figure) const;

  // Returns busy cores / cores held.
  double core_efficiency() const;

  // Returns the share of the CPU time in which ranks or threads waited for each other. Waiting for
  // a GPU is left out, because that is what a CPU should do while its GPU works.
  double mutual_waiting() const { return profile.mpi + profile.openmp_wait; }

  bool is_long_enough() const { return wall_seconds >= settings.min_wall_seconds; }
  bool is_running() const;

  // True if the job is known to have exited with status 0, and none of its processes was killed for
  // lack of memory.
  bool ended_well() const;

  bool has_whole_nodes() const;

  // Returns the memory that a job with this many CPUs gets on a node if it asks for none.
  double DefaultMemory(double cpus) const;

  // False if the site has turned off the rule with this id.
  bool IsEnabled(absl::string_view rule) const;
};

}  // namespace jobtop
