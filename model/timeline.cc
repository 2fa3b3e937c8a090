#include "model/timeline.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace jobtop {
namespace {

// Later times are refused, so that no value from a node can make a bucket's width overflow.
constexpr double kLatestTime = 1e11;

// The range of buckets that a timeline has, numbered from the epoch.
struct Buckets {
  Buckets(double start, double end, uint32_t seconds)
      : width(seconds), first(NumberAt(start)), count(NumberAt(end) - first + 1) {}
  explicit Buckets(const v1::Timeline& timeline)
      : Buckets(timeline.start_time(), timeline.end_time(), timeline.bucket_seconds()) {}

  int64_t NumberAt(double time) const { return static_cast<int64_t>(time) / width; }
  int IndexAt(double time) const { return static_cast<int>(NumberAt(time) - first); }
  double StartOf(int index) const { return static_cast<double>((first + index) * width); }

  int64_t width;
  int64_t first;
  int64_t count;
};

bool IsValidPeriod(double from, double to) { return from >= 0 && from <= to && to <= kLatestTime; }

bool IsWellFormed(const v1::Timeline& timeline) {
  if (!IsValidPeriod(timeline.start_time(), timeline.end_time()) ||
      !std::has_single_bit(timeline.bucket_seconds())) {
    return false;
  }
  const int64_t count = Buckets(timeline).count;
  return count <= kMaxTimelineBuckets &&
         std::ranges::all_of(timeline.series(), [count](const v1::Series& series) {
           return series.totals_size() == count && series.peaks_size() == count;
         });
}

void Resize(int64_t count, v1::Series& series) {
  series.mutable_totals()->Resize(static_cast<int>(count), 0);
  series.mutable_peaks()->Resize(static_cast<int>(count), 0);
}

// Returns the series in the buckets of `to`, which must cover `from` and be no narrower.
v1::Series Regroup(const v1::Series& series, const Buckets& from, const Buckets& to) {
  v1::Series result;
  result.set_quantity(series.quantity());
  Resize(to.count, result);
  for (int i = 0; i < series.totals_size(); ++i) {
    const int index = to.IndexAt(from.StartOf(i));
    result.set_totals(index, result.totals(index) + series.totals(i));
    result.set_peaks(index, std::max(result.peaks(index), series.peaks(i)));
  }
  return result;
}

// Extends the timeline to cover this period too, in buckets of at least `seconds`.
Buckets Cover(double from, double to, uint32_t seconds, v1::Timeline& timeline) {
  if (timeline.bucket_seconds() == 0) {
    timeline.set_start_time(from);
    timeline.set_end_time(from);
    timeline.set_bucket_seconds(1);
  }
  const Buckets before(timeline);
  timeline.set_start_time(std::min(timeline.start_time(), from));
  timeline.set_end_time(std::max(timeline.end_time(), to));
  timeline.set_bucket_seconds(std::max(timeline.bucket_seconds(), seconds));
  while (Buckets(timeline).count > kMaxTimelineBuckets) {
    timeline.set_bucket_seconds(2 * timeline.bucket_seconds());
  }
  const Buckets after(timeline);
  for (v1::Series& series : *timeline.mutable_series()) {
    if (after.width == before.width && after.first == before.first) {
      Resize(after.count, series);
    } else {
      series = Regroup(series, before, after);
    }
  }
  return after;
}

v1::Series& SeriesOf(v1::Quantity quantity, v1::Timeline& timeline) {
  for (v1::Series& series : *timeline.mutable_series()) {
    if (series.quantity() == quantity) return series;
  }
  v1::Series& series = *timeline.add_series();
  series.set_quantity(quantity);
  Resize(Buckets(timeline).count, series);
  return series;
}

void AddTimeline(const v1::Timeline& addend, bool keep_highest_peak, v1::Timeline& total) {
  if (!IsWellFormed(addend)) return;
  const Buckets buckets =
      Cover(addend.start_time(), addend.end_time(), addend.bucket_seconds(), total);
  for (const v1::Series& original : addend.series()) {
    if (!v1::Quantity_IsValid(original.quantity())) continue;
    const v1::Series series = Regroup(original, Buckets(addend), buckets);
    v1::Series& sum = SeriesOf(series.quantity(), total);
    for (int i = 0; i < series.totals_size(); ++i) {
      sum.set_totals(i, sum.totals(i) + series.totals(i));
      sum.set_peaks(i, keep_highest_peak ? std::max(sum.peaks(i), series.peaks(i))
                                         : sum.peaks(i) + series.peaks(i));
    }
  }
}

}  // namespace

void AddTotal(v1::Quantity quantity, double from, double to, double total, v1::Timeline& timeline) {
  if (!IsValidPeriod(from, to)) return;
  const Buckets buckets = Cover(from, to, 1, timeline);
  v1::Series& series = SeriesOf(quantity, timeline);
  for (int i = buckets.IndexAt(from); i <= buckets.IndexAt(to); ++i) {
    const double overlap =
        std::min(to, buckets.StartOf(i + 1)) - std::max(from, buckets.StartOf(i));
    series.set_totals(i, series.totals(i) + (to > from ? total * overlap / (to - from) : total));
  }
}

void AddPeak(v1::Quantity quantity, double from, double to, double level, v1::Timeline& timeline) {
  if (!IsValidPeriod(from, to)) return;
  const Buckets buckets = Cover(from, to, 1, timeline);
  v1::Series& series = SeriesOf(quantity, timeline);
  // A tick comes a moment after a bucket's start. That moment must not carry the previous level
  // into the new bucket.
  constexpr double kLateSeconds = 0.05;
  for (int i = buckets.IndexAt(from); i <= buckets.IndexAt(std::max(from, to - kLateSeconds));
       ++i) {
    series.set_peaks(i, std::max(series.peaks(i), level));
  }
}

void AddOverTime(const v1::Timeline& part, v1::Timeline& total) {
  AddTimeline(part, /*keep_highest_peak=*/true, total);
}

void AddOverNodes(const v1::Timeline& node, v1::Timeline& total) {
  AddTimeline(node, /*keep_highest_peak=*/false, total);
}

std::vector<TimelinePoint> PointsOf(const v1::Timeline& timeline, v1::Quantity quantity) {
  std::vector<TimelinePoint> points;
  const auto series = std::ranges::find(timeline.series(), quantity, &v1::Series::quantity);
  if (series == timeline.series().end() || !IsWellFormed(timeline)) return points;
  const Buckets buckets(timeline);
  for (int i = 0; i < buckets.count; ++i) {
    TimelinePoint point{.time = std::max(timeline.start_time(), buckets.StartOf(i)),
                        .total = series->totals(i),
                        .peak = series->peaks(i)};
    point.seconds = std::min(timeline.end_time(), buckets.StartOf(i + 1)) - point.time;
    points.push_back(point);
  }
  // Counters rise in steps, so the mean over a sliver at either end would be noise.
  const auto merge_sliver = [&points](size_t sliver, size_t neighbour) {
    constexpr double kSliverSeconds = 0.25;
    if (points[sliver].seconds >= kSliverSeconds) return;
    TimelinePoint& kept = points[neighbour];
    kept.time = std::min(kept.time, points[sliver].time);
    kept.seconds += points[sliver].seconds;
    kept.total += points[sliver].total;
    kept.peak = std::max(kept.peak, points[sliver].peak);
    points.erase(points.begin() + static_cast<ptrdiff_t>(sliver));
  };
  if (points.size() > 1) merge_sliver(0, 1);
  if (points.size() > 1) merge_sliver(points.size() - 1, points.size() - 2);
  for (TimelinePoint& point : points) {
    point.mean = point.seconds > 0 ? point.total / point.seconds : point.peak;
    point.peak = std::max(point.peak, point.mean);
  }
  return points;
}

}  // namespace jobtop
