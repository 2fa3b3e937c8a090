#include "daemon/sampling/processes/phase_tracker.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace jobtop {
namespace {

// A start time is rounded to 10 ms, and a shell takes a moment between two commands.
constexpr double kToleranceSeconds = 0.1;

// What the processes of one name did between two samples.
struct NameInInterval {
  double from_time = INFINITY;
  double to_time = -INFINITY;
  double cpu_seconds = 0;
  uint64_t used_bytes = 0;
  uint64_t largest_bytes = 0;
};

// Returns a layer for each of the interval's main commands, and then the interval itself, which has
// no CPU time.
std::vector<std::vector<Stretch>> LayersOfCommands(const std::vector<ProcessUse>& uses,
                                                   const Stretch& interval,
                                                   const JobFigures& figures) {
  const auto time_of = [&](double uptime) {
    return std::clamp(figures.WallTimeAt(uptime), interval.start_time, interval.end_time);
  };
  absl::flat_hash_map<absl::string_view, NameInInterval> names;
  for (const ProcessUse& use : uses) {
    if (use.name.empty() || (use.cpu_seconds == 0 && use.peak_bytes == 0)) continue;
    NameInInterval& sums = names[use.name];
    sums.from_time = std::min(sums.from_time, figures.WallTimeAt(use.start_uptime));
    sums.to_time = std::max(sums.to_time, time_of(use.end_uptime.value_or(INFINITY)));
    sums.cpu_seconds += use.cpu_seconds;
    sums.used_bytes += use.used_bytes;
    sums.largest_bytes = std::max(sums.largest_bytes, use.peak_bytes);
  }
  Stretch all;
  for (const auto& [name, sums] : names) {
    // Shared pages count in each process that maps them, so the job's own figures are the limit.
    const uint64_t together = std::min(sums.used_bytes, figures.activity().memory_used_bytes());
    all.uses.push_back({.command = std::string(name),
                        .cpu_seconds = sums.cpu_seconds,
                        .memory_bytes = std::min(std::max(together, sums.largest_bytes),
                                                 figures.usage().memory_peak_bytes())});
  }
  all.Trim();
  std::vector<std::vector<Stretch>> layers;
  for (Stretch::Use& use : all.uses) {
    const NameInInterval& sums = names[use.command];
    // A command that has only just begun would lend its memory to the phase before it.
    if (sums.used_bytes > 0 && sums.from_time >= interval.end_time - kToleranceSeconds)
      use.memory_bytes = 0;
    layers.push_back({{.start_time = std::clamp(sums.from_time, interval.start_time, sums.to_time),
                       .end_time = sums.to_time,
                       .cpu_seconds = use.cpu_seconds,
                       .uses = {use}}});
  }
  layers.push_back({interval});
  return layers;
}

// Raises the slices' CPU time to `cpu_seconds`. What no named command used was most likely used
// when those did least.
void AddUnnamedCpu(double cpu_seconds, std::vector<Stretch>& slices) {
  const double cpus = cpu_seconds / (slices.back().end_time - slices.front().start_time);
  const auto room_in = [cpus](const Stretch& slice) {
    return std::max(0.0, cpus * slice.seconds() - slice.cpu_seconds);
  };
  double unnamed = cpu_seconds;
  double room = 0;
  for (const Stretch& slice : slices) {
    unnamed -= slice.cpu_seconds;
    room += room_in(slice);
  }
  if (unnamed <= 0 || room <= 0) return;
  for (Stretch& slice : slices) slice.cpu_seconds += unnamed * room_in(slice) / room;
}

}  // namespace

void PhaseTracker::Add(const std::vector<ProcessUse>& uses, const JobFigures& figures) {
  constexpr double kShortestSeconds = 1e-4;
  if (!figures.usage().has_cpu_seconds()) return;
  const double from = end_time_.value_or(figures.start().wall);
  const Stretch interval{
      .start_time = from,
      .end_time = std::max(figures.WallTimeAt(figures.totals_uptime()), from + kShortestSeconds)};
  std::vector<std::vector<Stretch>> layers = LayersOfCommands(uses, interval, figures);
  // A command that ended just after the last sample would lend its memory to the phase after it.
  std::erase_if(layers, [&](const std::vector<Stretch>& layer) {
    Stretch tail = layer[0];
    if (tail.end_time == interval.end_time || tail.end_time > from + kToleranceSeconds)
      return false;
    tail.start_time = tail.end_time = from;
    cpu_seconds_ += tail.cpu_seconds;
    table_.ExtendLast(std::move(tail));
    return true;
  });
  std::vector<Stretch> slices = Overlay(layers, kToleranceSeconds);
  AddUnnamedCpu(figures.usage().cpu_seconds() - cpu_seconds_, slices);
  for (Stretch& slice : slices) {
    cpu_seconds_ += slice.cpu_seconds;
    table_.Append(std::move(slice));
  }
  end_time_ = interval.end_time;
}

void PhaseTracker::Describe(v1::Part& part) const {
  PhaseTable table = table_;
  table.EndAt(part.end_time());
  const bool is_whole_job = part.role() == v1::ROLE_LEADER && part.claims().node_count() <= 1;
  *part.mutable_phases() = is_whole_job ? table.Rows() : table.RowsOfNode();
  if (part.phases().empty()) return;
  // The totals are also read without the processes: at the job's end, and while it is quiet.
  v1::Phase& last = *part.mutable_phases()->rbegin();
  const double unseen = part.usage().cpu_seconds() - cpu_seconds_;
  if (unseen > 0.01) last.set_cpu_seconds(last.cpu_seconds() + unseen);
}

void PhaseTracker::Restore(const v1::Part& part) {
  // The checkpoint of an older release has no phases, so its time is a stretch without names.
  table_.AddAlongside(part.phases());
  if (part.phases().empty()) {
    table_.Append({.start_time = part.start_time(),
                   .end_time = part.end_time(),
                   .cpu_seconds = part.usage().cpu_seconds()});
  }
  end_time_ = part.end_time();
  cpu_seconds_ = table_.cpu_seconds();
}

}  // namespace jobtop
