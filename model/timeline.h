// Builds, adds and reads timelines. Times are seconds since the Unix epoch.
#pragma once

#include <vector>

#include "jobtop/v1/timeline.pb.h"

namespace jobtop {

inline constexpr int kMaxTimelineBuckets = 128;

// Spreads `total` evenly over the time between `from` and `to`.
void AddTotal(v1::Quantity quantity, double from, double to, double total, v1::Timeline& timeline);

// Records that the quantity was at `level` between `from` and `to`, which may be equal.
void AddPeak(v1::Quantity quantity, double from, double to, double level, v1::Timeline& timeline);

// These add timelines as model/merge.h adds usage: totals add up, and peaks keep their maximum over
// time but add up over nodes. A malformed timeline adds nothing.
void AddOverTime(const v1::Timeline& part, v1::Timeline& total);
void AddOverNodes(const v1::Timeline& node, v1::Timeline& total);

// One bucket of one quantity, cut to the time that the timeline covers.
struct TimelinePoint {
  double time = 0;
  double seconds = 0;
  double total = 0;
  double mean = 0;
  double peak = 0;
};

// Returns the quantity's buckets in order of time, or an empty list if the quantity is not known.
std::vector<TimelinePoint> PointsOf(const v1::Timeline& timeline, v1::Quantity quantity);

}  // namespace jobtop
