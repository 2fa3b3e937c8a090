// Finds trends in a job's timeline: growing memory, and I/O that has stopped.
#pragma once

#include <optional>

#include "jobtop/v1/timeline.pb.h"

namespace jobtop {

struct MemoryGrowth {
  double from_bytes = 0;
  double to_bytes = 0;
  double seconds = 0;
};

// Returns the growth of memory, if it was steady through the second half of the timeline.
std::optional<MemoryGrowth> RecentGrowth(const v1::Timeline& timeline);

// Returns the seconds from the end of a recent growth until memory reaches `limit_bytes`. The
// result is empty if there was no growth, or it has not lasted long enough to extrapolate that far.
std::optional<double> SecondsUntilMemoryLimit(const std::optional<MemoryGrowth>& growth,
                                              double limit_bytes);

// Returns the growth of memory, if it was large and was steady through the last two thirds of the
// time up to `end_time`. Memory that is freed in the last moments, as a program ends, is ignored.
std::optional<MemoryGrowth> GrowthToTheEnd(const v1::Timeline& timeline, double end_time);

// Returns the time at which the job's I/O stopped, if it had been regular and the present pause is
// far longer than any before.
std::optional<double> StalledSince(const v1::Timeline& timeline);

}  // namespace jobtop
