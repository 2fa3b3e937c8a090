#include "model/timeline_digest.h"

#include <algorithm>
#include <array>
#include <functional>

#include "model/strips.h"
#include "model/timeline.h"

namespace jobtop {
namespace {

constexpr double kSustainedShare = 0.1;

std::optional<double> MemoryHeldFor(const v1::Timeline& timeline, double least_seconds) {
  std::vector<TimelinePoint> points = PointsOf(timeline, v1::QUANTITY_MEMORY);
  if (points.empty()) return std::nullopt;
  std::ranges::sort(points, std::greater(), &TimelinePoint::mean);
  double seconds = 0;
  for (const TimelinePoint& point : points) {
    seconds += point.seconds;
    if (seconds >= least_seconds) return point.mean;
  }
  return 0;
}

// Each band counts at its highest load, so a digest never makes fewer CPUs look safer than they
// are.
void AddCpuBands(std::vector<CpuLoad> loads, v1::TimelineDigest& digest) {
  constexpr std::array kFloorsAsShareOfPeak = {0.97, 0.9, 0.75, 0.6, 0.45, 0.3, 0.15, 0.0};
  std::ranges::stable_sort(loads, std::greater(), &CpuLoad::cpus);
  auto next = loads.begin();
  for (const double share : kFloorsAsShareOfPeak) {
    const auto first = next;
    double cpu_seconds = 0;
    for (; next != loads.end() && next->cpus >= share * loads.front().cpus; ++next)
      cpu_seconds += next->cpu_seconds;
    if (next == first) continue;
    digest.add_busy_cpus(first->cpus);
    digest.add_cpu_seconds(cpu_seconds);
  }
}

v1::MemoryRise RiseOf(const MemoryGrowth& growth) {
  v1::MemoryRise rise;
  rise.set_from_bytes(growth.from_bytes);
  rise.set_to_bytes(growth.to_bytes);
  rise.set_seconds(growth.seconds);
  return rise;
}

std::optional<MemoryGrowth> GrowthIn(const v1::MemoryRise& rise) {
  if (!(rise.to_bytes() > rise.from_bytes() && rise.seconds() > 0)) return std::nullopt;
  return MemoryGrowth{rise.from_bytes(), rise.to_bytes(), rise.seconds()};
}

std::optional<MemoryGrowth> GrowthToKillOrEnd(const v1::Timeline& timeline,
                                              const v1::OomKill* first_kill) {
  return GrowthToTheEnd(timeline,
                        first_kill != nullptr ? first_kill->kill_time() : timeline.end_time());
}

}  // namespace

v1::TimelineDigest DigestOf(const v1::Timeline& timeline, const v1::OomKill* first_kill) {
  v1::TimelineDigest digest;
  digest.set_start_time(timeline.start_time());
  digest.set_end_time(timeline.end_time());
  AddCpuBands(CpuLoadsOf(timeline), digest);
  AddStripsToDigest(timeline, digest);
  if (const std::optional<double> level =
          MemoryHeldFor(timeline, kSustainedShare * (timeline.end_time() - timeline.start_time())))
    digest.set_sustained_memory_bytes(*level);
  if (const std::optional<MemoryGrowth> growth = RecentGrowth(timeline))
    *digest.mutable_recent_rise() = RiseOf(*growth);
  if (const std::optional<MemoryGrowth> growth = GrowthToKillOrEnd(timeline, first_kill))
    *digest.mutable_rise_to_the_end() = RiseOf(*growth);
  return digest;
}

std::vector<CpuLoad> CpuLoadsOf(const v1::Timeline& timeline) {
  std::vector<CpuLoad> loads;
  for (const TimelinePoint& point : PointsOf(timeline, v1::QUANTITY_CPU))
    loads.push_back({.cpus = std::max(point.peak, point.mean), .cpu_seconds = point.total});
  return loads;
}

std::vector<CpuLoad> CpuLoadsOf(const v1::RunNode& node) {
  if (!node.has_timeline_digest()) return CpuLoadsOf(node.timeline());
  const v1::TimelineDigest& digest = node.timeline_digest();
  std::vector<CpuLoad> loads(std::min(digest.busy_cpus_size(), digest.cpu_seconds_size()));
  for (int i = 0; CpuLoad & load : loads) {
    load = {.cpus = digest.busy_cpus(i), .cpu_seconds = digest.cpu_seconds(i)};
    ++i;
  }
  return loads;
}

std::optional<double> SustainedMemoryOf(const v1::RunNode& node, double wall_seconds) {
  const double seconds = kSustainedShare * wall_seconds;
  if (!node.has_timeline_digest()) return MemoryHeldFor(node.timeline(), seconds);
  const v1::TimelineDigest& digest = node.timeline_digest();
  if (!digest.has_sustained_memory_bytes()) return std::nullopt;
  return digest.end_time() - digest.start_time() < seconds ? 0 : digest.sustained_memory_bytes();
}

std::optional<MemoryGrowth> RecentGrowthOf(const v1::RunNode& node) {
  return node.has_timeline_digest() ? GrowthIn(node.timeline_digest().recent_rise())
                                    : RecentGrowth(node.timeline());
}

std::optional<MemoryGrowth> GrowthToTheEndOf(const v1::RunNode& node) {
  if (node.has_timeline_digest()) return GrowthIn(node.timeline_digest().rise_to_the_end());
  return GrowthToKillOrEnd(node.timeline(),
                           node.has_first_oom_kill() ? &node.first_oom_kill() : nullptr);
}

std::optional<double> EndOfTimeline(const v1::RunNode& node) {
  if (node.has_timeline_digest()) return node.timeline_digest().end_time();
  return node.has_timeline() ? std::optional(node.timeline().end_time()) : std::nullopt;
}

}  // namespace jobtop
