#include "model/trends.h"

#include <algorithm>
#include <array>
#include <vector>

#include "common/units.h"
#include "model/progress.h"
#include "model/timeline.h"

namespace jobtop {
namespace {

constexpr size_t kStretches = 4;

// Cuts the last `share` of the points into equal stretches. If each stretch is clearly higher than
// the one before, this returns the growth from the end of the first to the end of the last.
std::optional<MemoryGrowth> SteadyGrowth(const std::vector<TimelinePoint>& points, double share) {
  constexpr double kShortestTrendSeconds = 15;
  const size_t stretch =
      static_cast<size_t>(share * static_cast<double>(points.size())) / kStretches;
  if (stretch == 0) return std::nullopt;
  const size_t first = points.size() - stretch * kStretches;
  const double end_time = points.back().time + points.back().seconds;
  // Stretches are compared by their peaks, so that a sawtooth counts by its top.
  std::array<double, kStretches> peaks{};
  for (size_t i = first; i < points.size(); ++i) {
    double& peak = peaks[(i - first) / stretch];
    peak = std::max({peak, points[i].peak, points[i].mean});
  }
  const double mean_rise = (peaks.back() - peaks.front()) / (kStretches - 1);
  if (end_time - points[first].time < kShortestTrendSeconds || !(mean_rise > 0))
    return std::nullopt;
  for (size_t i = 1; i < kStretches; ++i) {
    if (peaks[i] - peaks[i - 1] < 0.4 * mean_rise) return std::nullopt;
  }
  return MemoryGrowth{.from_bytes = peaks.front(),
                      .to_bytes = peaks.back(),
                      .seconds = end_time - points[first + stretch].time};
}

}  // namespace

std::optional<MemoryGrowth> RecentGrowth(const v1::Timeline& timeline) {
  return SteadyGrowth(PointsOf(timeline, v1::QUANTITY_MEMORY), 0.5);
}

std::optional<double> SecondsUntilMemoryLimit(const std::optional<MemoryGrowth>& growth,
                                              double limit_bytes) {
  // The limit is a multiple of the time for which growth was seen.
  constexpr double kLongestExtrapolation = 20.0 * kStretches / (kStretches - 1);
  if (!growth) return std::nullopt;
  const double left = std::max(0.0, limit_bytes - growth->to_bytes) * growth->seconds /
                      (growth->to_bytes - growth->from_bytes);
  return left <= kLongestExtrapolation * growth->seconds ? std::optional(left) : std::nullopt;
}

std::optional<MemoryGrowth> GrowthToTheEnd(const v1::Timeline& timeline, double end_time) {
  constexpr double kLeastBytes = 32 * kMiB;
  constexpr double kLeastShare = 0.1;
  std::vector<TimelinePoint> points = PointsOf(timeline, v1::QUANTITY_MEMORY);
  std::erase_if(points, [end_time](const TimelinePoint& point) { return point.time > end_time; });
  const auto top = std::ranges::max_element(points, {}, &TimelinePoint::peak);
  const double last_moments = std::max(5.0, 0.05 * (end_time - timeline.start_time()));
  if (top == points.end() || top->time + top->seconds < end_time - last_moments)
    return std::nullopt;
  points.erase(top + 1, points.end());
  const std::optional<MemoryGrowth> growth = SteadyGrowth(points, 2.0 / 3);
  const bool is_large = growth && growth->to_bytes - growth->from_bytes >=
                                      std::max(kLeastBytes, kLeastShare * growth->to_bytes);
  return is_large ? growth : std::nullopt;
}

std::optional<double> StalledSince(const v1::Timeline& timeline) {
  constexpr double kLongSeconds = 300;
  constexpr double kTimesLongestPause = 4;
  constexpr int kFewestActiveBuckets = 3;
  const std::vector<TimelinePoint> reads = PointsOf(timeline, v1::QUANTITY_READ);
  const std::vector<TimelinePoint> writes = PointsOf(timeline, v1::QUANTITY_WRITE);
  int active_buckets = 0;
  double first_time = 0;
  double last_time = 0;
  double longest_pause = 0;
  for (size_t i = 0; i < reads.size() && i < writes.size(); ++i) {
    if (reads[i].total + writes[i].total < 1) continue;
    if (active_buckets++ == 0) first_time = last_time = reads[i].time;
    longest_pause = std::max(longest_pause, reads[i].time - last_time);
    last_time = reads[i].time + reads[i].seconds;
  }
  const double silence = timeline.end_time() - last_time;
  if (active_buckets < kFewestActiveBuckets ||
      last_time - first_time <
          ShortestRegularSeconds(timeline.end_time() - timeline.start_time()) ||
      silence < kLongSeconds ||
      silence < kTimesLongestPause * (longest_pause + timeline.bucket_seconds())) {
    return std::nullopt;
  }
  return last_time;
}

}  // namespace jobtop
