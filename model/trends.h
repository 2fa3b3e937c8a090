// What a timeline says about where a job is heading.
#pragma once

#include <optional>

#include "jobtop/v1/timeline.pb.h"

namespace jobtop {

// The seconds from the timeline's end until memory reaches `limit_bytes`. Empty unless it has grown
// steadily through the latter half of the timeline, and for long enough to look that far ahead.
std::optional<double> SecondsUntilMemoryLimit(const v1::Timeline& timeline, double limit_bytes);

struct MemoryGrowth {
  double from_bytes = 0;
  double to_bytes = 0;
  double seconds = 0;
};

// The growth of memory, if it was large, and steady through the last two thirds of the time up to
// `end_time`. Memory that is freed in the last moments, as a program ends, does not spoil that.
std::optional<MemoryGrowth> GrowthToTheEnd(const v1::Timeline& timeline, double end_time);

// When I/O stopped, if it had been regular and has now stopped for far longer than ever before.
std::optional<double> StalledSince(const v1::Timeline& timeline);

}  // namespace jobtop
