#include "model/trends.h"

#include <algorithm>
#include <array>
#include <vector>

#include "model/timeline.h"

namespace jobtop {

std::optional<double> SecondsUntilMemoryLimit(const v1::Timeline& timeline, double limit_bytes) {
  constexpr size_t kStretches = 4;
  constexpr double kShortestTrendSeconds = 15;
  constexpr double kFurthestReach = 20;  // In lengths of the trend.
  const std::vector<TimelinePoint> points = PointsOf(timeline, v1::QUANTITY_MEMORY);
  const size_t stretch = points.size() / 2 / kStretches;
  if (stretch == 0) return std::nullopt;
  const size_t first = points.size() - stretch * kStretches;
  const double seconds = timeline.end_time() - points[first].time;
  // Peaks, so that a sawtooth counts by its top.
  std::array<double, kStretches> peaks{};
  for (size_t i = first; i < points.size(); ++i) {
    double& peak = peaks[(i - first) / stretch];
    peak = std::max(peak, points[i].peak);
  }
  const double mean_rise = (peaks.back() - peaks.front()) / (kStretches - 1);
  if (seconds < kShortestTrendSeconds || !(mean_rise > 0)) return std::nullopt;
  for (size_t i = 1; i < kStretches; ++i) {
    if (peaks[i] - peaks[i - 1] < 0.4 * mean_rise) return std::nullopt;
  }
  const double rise_seconds = timeline.end_time() - points[first + stretch].time;
  const double left =
      std::max(0.0, limit_bytes - peaks.back()) * rise_seconds / (peaks.back() - peaks.front());
  return left <= kFurthestReach * seconds ? std::optional(left) : std::nullopt;
}

std::optional<double> StalledSince(const v1::Timeline& timeline) {
  constexpr double kLongSeconds = 300;
  constexpr double kTimesLongestPause = 4;
  constexpr int kFewestBouts = 3;
  const std::vector<TimelinePoint> reads = PointsOf(timeline, v1::QUANTITY_READ);
  const std::vector<TimelinePoint> writes = PointsOf(timeline, v1::QUANTITY_WRITE);
  int bouts = 0;
  double first_time = 0;
  double last_time = 0;
  double longest_pause = 0;
  for (size_t i = 0; i < reads.size() && i < writes.size(); ++i) {
    if (reads[i].total + writes[i].total < 1) continue;
    if (bouts++ == 0) first_time = last_time = reads[i].time;
    longest_pause = std::max(longest_pause, reads[i].time - last_time);
    last_time = reads[i].time + reads[i].seconds;
  }
  const double silence = timeline.end_time() - last_time;
  if (bouts < kFewestBouts || last_time - first_time < kLongSeconds || silence < kLongSeconds ||
      silence < kTimesLongestPause * (longest_pause + timeline.bucket_seconds())) {
    return std::nullopt;
  }
  return last_time;
}

}  // namespace jobtop
