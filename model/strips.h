// Timelines cut into equal stretches, for sparklines and heat maps.
#pragma once

#include <optional>
#include <vector>

#include "jobtop/v1/run.pb.h"

namespace jobtop {

enum class StripKind {
  kWorking,  // The mean number of CPUs that were busy, and not only waiting.
  kMemory,   // The peak of the memory used, in bytes.
  kGpus,     // The mean number of busy GPUs. Digests do not have it.
};

// `count` equal stretches of time.
struct TimeGrid {
  double start_time = 0;
  double end_time = 0;
  size_t count = 0;
};

// One level for each stretch. A stretch that nothing is known of has none.
using Strip = std::vector<std::optional<double>>;

Strip StripOf(const v1::Timeline& timeline, StripKind kind, const TimeGrid& grid);

// Reads the node's timeline or, if it has none, its digest.
Strip StripOf(const v1::RunNode& node, StripKind kind, const TimeGrid& grid);

// Reads the run's timeline or, if it has none, adds up its nodes.
Strip StripOf(const v1::Run& run, StripKind kind, const TimeGrid& grid);

// Divides the time that the run's timelines or digests cover. Without any, the count is 0.
TimeGrid GridOf(const v1::Run& run, size_t count);

void AddStripsToDigest(const v1::Timeline& timeline, v1::TimelineDigest& digest);

}  // namespace jobtop
