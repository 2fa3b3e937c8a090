#include "model/strips.h"

#include <algorithm>
#include <cmath>

#include "model/timeline.h"

namespace jobtop {
namespace {

constexpr size_t kStretchesOfDigest = 32;
constexpr double kTopLevel = 255;

// A level that held for some time.
struct HeldLevel {
  double time = 0;
  double seconds = 0;
  double level = 0;
};

std::vector<HeldLevel> LevelsIn(const v1::Timeline& timeline, StripKind kind) {
  v1::Quantity quantity = kind == StripKind::kMemory ? v1::QUANTITY_MEMORY : v1::QUANTITY_CPU;
  if (kind == StripKind::kGpus) quantity = v1::QUANTITY_GPU;
  std::vector<HeldLevel> levels;
  for (const TimelinePoint& point : PointsOf(timeline, quantity))
    levels.push_back(
        {point.time, point.seconds, kind == StripKind::kMemory ? point.peak : point.mean});
  if (kind != StripKind::kWorking) return levels;
  const std::vector<TimelinePoint> waiting = PointsOf(timeline, v1::QUANTITY_WAITING);
  for (size_t i = 0; i < levels.size() && i < waiting.size(); ++i)
    levels[i].level = std::max(levels[i].level - waiting[i].mean, 0.0);
  return levels;
}

std::vector<HeldLevel> LevelsIn(const v1::TimelineDigest& digest, StripKind kind) {
  if (kind == StripKind::kGpus) return {};
  const bool is_memory = kind == StripKind::kMemory;
  const std::string& bytes = is_memory ? digest.memory_strip() : digest.working_strip();
  const double top = is_memory ? digest.top_memory_bytes() : digest.top_working_cpus();
  const double seconds =
      (digest.end_time() - digest.start_time()) / static_cast<double>(bytes.size());
  std::vector<HeldLevel> levels;
  levels.reserve(bytes.size());
  for (const char byte : bytes)
    levels.push_back({digest.start_time() + seconds * static_cast<double>(levels.size()), seconds,
                      top * static_cast<unsigned char>(byte) / kTopLevel});
  return levels;
}

Strip Resample(const std::vector<HeldLevel>& levels, StripKind kind, const TimeGrid& grid) {
  Strip strip(grid.count);
  const double width = (grid.end_time - grid.start_time) / static_cast<double>(grid.count);
  size_t first = 0;
  for (size_t index = 0; index < strip.size(); ++index) {
    const double from = grid.start_time + width * static_cast<double>(index);
    while (first < levels.size() && levels[first].time + levels[first].seconds <= from) ++first;
    double seconds = 0;
    double total = 0;
    double peak = 0;
    for (size_t i = first; i < levels.size() && levels[i].time < from + width; ++i) {
      const HeldLevel& held = levels[i];
      const double overlap =
          std::min(held.time + held.seconds, from + width) - std::max(held.time, from);
      // An overlap that comes only from rounding must not pass a peak on to its neighbour.
      if (!(overlap > 1e-3 * std::min(width, held.seconds))) continue;
      seconds += overlap;
      total += overlap * held.level;
      peak = std::max(peak, held.level);
    }
    if (seconds > 0) strip[index] = kind == StripKind::kMemory ? peak : total / seconds;
  }
  return strip;
}

// Returns the top of the levels.
float PackStrip(const Strip& strip, std::string& bytes) {
  const std::optional<double> top = std::ranges::max(strip);
  if (!top || !std::isfinite(*top)) return 0;
  for (const std::optional<double>& level : strip) {
    const double share = level > 0.0 ? *level / *top : 0;
    bytes.push_back(static_cast<char>(std::lround(share * kTopLevel)));
  }
  return static_cast<float>(std::clamp(*top, 0.0, 1e30));
}

}  // namespace

Strip StripOf(const v1::Timeline& timeline, StripKind kind, const TimeGrid& grid) {
  return Resample(LevelsIn(timeline, kind), kind, grid);
}

Strip StripOf(const v1::RunNode& node, StripKind kind, const TimeGrid& grid) {
  if (!node.timeline().series().empty()) return StripOf(node.timeline(), kind, grid);
  return Resample(LevelsIn(node.timeline_digest(), kind), kind, grid);
}

Strip StripOf(const v1::Run& run, StripKind kind, const TimeGrid& grid) {
  if (!run.timeline().series().empty()) return StripOf(run.timeline(), kind, grid);
  Strip sums(grid.count);
  for (const v1::RunNode& node : run.nodes()) {
    const Strip strip = StripOf(node, kind, grid);
    for (size_t i = 0; i < sums.size(); ++i) {
      if (const std::optional<double> level = strip[i]) sums[i] = sums[i].value_or(0) + *level;
    }
  }
  return sums;
}

TimeGrid GridOf(const v1::Run& run, size_t count) {
  TimeGrid all{.start_time = INFINITY, .end_time = -INFINITY};
  const auto cover = [&all, count](const auto& timeline) {
    if (!(timeline.end_time() > timeline.start_time())) return;
    all = {std::min(all.start_time, timeline.start_time()),
           std::max(all.end_time, timeline.end_time()), count};
  };
  cover(run.timeline());
  for (const v1::RunNode& node : run.nodes()) cover(node.timeline_digest());
  return all.count > 0 ? all : TimeGrid();
}

void AddStripsToDigest(const v1::Timeline& timeline, v1::TimelineDigest& digest) {
  const TimeGrid grid{timeline.start_time(), timeline.end_time(), kStretchesOfDigest};
  digest.set_top_working_cpus(
      PackStrip(StripOf(timeline, StripKind::kWorking, grid), *digest.mutable_working_strip()));
  digest.set_top_memory_bytes(
      PackStrip(StripOf(timeline, StripKind::kMemory, grid), *digest.mutable_memory_strip()));
}

}  // namespace jobtop
