#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <set>

#include "jobtop/v1/process.pb.h"

namespace jobtop {

// The rows that a viewer is sent, where the processes' CPU clocks suffice to choose them.
struct Screenful {
  uint32_t busiest = 0;          // This many of all processes.
  uint32_t slowest_of_fold = 0;  // This many of each fold.

  bool operator==(const Screenful&) const = default;
};

// The details that viewers want of a part, beyond its figures. The sampler collects them only on
// demand.
struct Viewing {
  bool processes = false;
  std::optional<Screenful> screenful;  // If this is empty, any of the processes may be shown.
  bool command_lines = false;
  bool census = false;
  bool all_threads = false;
  std::set<pid_t> threads_of;

  void Add(const Viewing& other);
  bool operator==(const Viewing&) const = default;
};

// Returns what the sampler must collect to answer `query`, which is null if no rows are wanted.
Viewing ViewingFor(const v1::ProcessQuery* query);

}  // namespace jobtop
