// A run's figures, in the terms that grades and rules use.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <algorithm>

#include "common/config.h"
#include "jobtop/v1/run.pb.h"
#include "model/scheduler_traits.h"

namespace jobtop {

// The margin that advice leaves above what a job used.
inline constexpr double kMargin = 1.25;

// What the rules go by besides the run itself: the site's thresholds, and the job's scheduler.
struct AdviceSettings : Config::Advice {
  SchedulerTraits scheduler;
};

// What a job held and used on one node.
struct NodeUse {
  const v1::RunNode* node = nullptr;
  double cpus = 0;
  double usable_cpus = 0;  // Fewer than cpus if the job uses only some threads of each core.
  double cores = 0;
  double memory_bytes = 0;  // 0 if there is no limit.
  double node_cores = 0;
  double node_memory_bytes = 0;  // 0 if it is not known.
  double busy_cpus = 0;          // The mean.
  double peak_bytes = 0;         // The most that it can have used.
  double sure_peak_bytes = 0;    // The least. Both are virtual where the limit is.
  double need_bytes = 0;         // The smallest limit under which it would have run as well.
  double amount_bytes = 0;       // These three are MemoryAmount's.
  double java_heap_bytes = 0;
  double fewest_cores = 1;
  double untracked_cpus = 0;

  double busy_cores() const { return std::min(busy_cpus, cores); }
  bool is_idle() const;

  // The least that the kernel could not have taken from it at its fullest.
  double unreclaimable_bytes() const;
};

// It points into the run and the settings.
struct Evidence {
  Evidence(const v1::Run& of, const AdviceSettings& site);

  const v1::Run& run;
  const v1::Facts& facts;
  const AdviceSettings& settings;
  const double wall_seconds;
  // Empty unless the figures of every node are known, and every source of facts has answered.
  std::vector<NodeUse> nodes;
  bool shares_known = true;  // Otherwise the nodes are taken to have equal shares.

  double Sum(double NodeUse::*figure) const;
  double Max(double NodeUse::*figure) const;

  // Busy cores over cores held.
  double core_efficiency() const;

  bool is_long_enough() const { return wall_seconds >= settings.min_wall_seconds; }
  bool is_running() const;

  // It is known to have ended with exit status 0, and nothing of it was killed.
  bool ended_well() const;

  bool has_whole_nodes() const;

  // The memory that a job with these CPUs gets on a node without asking.
  double DefaultMemory(double cpus) const;

  bool Allows(absl::string_view rule) const;
};

}  // namespace jobtop
