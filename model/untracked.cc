#include "model/untracked.h"

#include <algorithm>

#include "common/whole_number.h"
#include "model/commands.h"
#include "model/timeline.h"

namespace jobtop {
namespace {

double Overlap(double start, double end, double from, double to) {
  return std::max(std::min(end, to) - std::max(start, from), 0.0);
}

struct UntrackedShare {
  double cpu_seconds = 0;
  uint64_t memory_peak_bytes = 0;
};

UntrackedShare ShareOf(const v1::Part& part, const v1::Period& period) {
  // Schedulers round times down, and a rank may outlive its script by a moment.
  constexpr double kSlackSeconds = 1;
  if (part.start_time() >= period.start_time() - kSlackSeconds &&
      part.start_time() < period.end_time() && part.end_time() <= period.end_time() + kSlackSeconds)
    return {.cpu_seconds = part.usage().cpu_seconds(),
            .memory_peak_bytes = part.usage().memory_peak_bytes()};
  const auto overlap = [&period](const TimelinePoint& point) {
    return Overlap(point.time, point.time + point.seconds, period.start_time(), period.end_time());
  };
  UntrackedShare share;
  for (const TimelinePoint& point : PointsOf(part.timeline(), v1::QUANTITY_CPU))
    share.cpu_seconds += point.mean * overlap(point);
  for (const TimelinePoint& point : PointsOf(part.timeline(), v1::QUANTITY_MEMORY)) {
    if (overlap(point) > 0)
      share.memory_peak_bytes =
          std::max(share.memory_peak_bytes, WholeNumber<uint64_t>(point.peak));
  }
  return share;
}

// An owner who runs jobtop on one of the job's nodes is only watching, so that does not count as
// work.
bool IsJobtop(const v1::Command& row) { return row.name() == "jobtop"; }

double FractionThatIsWork(const v1::Part& part) {
  const auto watching = std::ranges::find_if(part.commands(), IsJobtop);
  if (watching == part.commands().end() || !(part.usage().cpu_seconds() > 0)) return 1;
  return std::max(1 - watching->cpu_seconds() / part.usage().cpu_seconds(), 0.0);
}

bool MayBelongToAnotherJob(const v1::Part& part, const v1::UntrackedReport& report,
                           const v1::Facts& facts, const v1::Period& period) {
  const double from = std::max(part.start_time(), period.start_time());
  const double to = std::min(part.end_time(), period.end_time());
  return std::ranges::any_of(report.jobs(), [&](const v1::Part& job) {
    return job.job_id() != facts.job_id() &&
           Overlap(job.start_time(), job.end_time(), from, to) > std::min((to - from) / 2, 2.0);
  });
}

bool UntrackedExceeds(const v1::Run& run, double share_of_job) {
  constexpr double kFewestCpus = 0.05;
  return AllUntrackedSeconds(run.untracked()) >
         std::max(
             {kFewestCpus * run.wall_seconds(), share_of_job * run.usage().cpu_seconds(), 0.5});
}

}  // namespace

bool IsTrivialUntracked(const v1::Part& part) {
  return part.scheduler() == kUntracked && part.usage().cpu_seconds() < 0.05;
}

v1::Untracked UntrackedDuring(const v1::UntrackedReport& report, const v1::Facts& facts,
                              const v1::Period& period, bool is_shared) {
  v1::Untracked total;
  total.set_cpu_seconds(0);
  CommandTable commands;
  for (const v1::Part& part : report.stays()) {
    const UntrackedShare share = ShareOf(part, period);
    const double work = FractionThatIsWork(part);
    const double cpu_seconds = work * share.cpu_seconds;
    if (!(cpu_seconds > 0)) continue;
    const bool is_live = part.has_activity() && !facts.has_end_time();
    const double cpu_percent = work * part.activity().cpu_percent();
    if (is_shared || MayBelongToAnotherJob(part, report, facts, period)) {
      total.set_ambiguous_cpu_seconds(total.ambiguous_cpu_seconds() + cpu_seconds);
      if (is_live) total.set_ambiguous_cpu_percent(total.ambiguous_cpu_percent() + cpu_percent);
      continue;
    }
    total.set_cpu_seconds(total.cpu_seconds() + cpu_seconds);
    total.set_memory_peak_bytes(std::max(total.memory_peak_bytes(), share.memory_peak_bytes));
    if (is_live) total.set_cpu_percent(total.cpu_percent() + cpu_percent);
    for (v1::Command row : part.commands()) {
      if (IsJobtop(row)) continue;
      row.set_cpu_seconds(row.cpu_seconds() * share.cpu_seconds /
                          std::max(part.usage().cpu_seconds(), share.cpu_seconds));
      commands.Add(row);
    }
  }
  if (total.cpu_seconds() > 0) *total.mutable_commands() = commands.Rows(total.cpu_seconds());
  return total;
}

void AddUpUntracked(v1::Run& run) {
  CommandTable commands;
  for (const v1::RunNode& node : run.nodes()) {
    if (!node.has_untracked()) continue;
    const v1::Untracked& share = node.untracked();
    v1::Untracked& total = *run.mutable_untracked();
    total.set_cpu_seconds(total.cpu_seconds() + share.cpu_seconds());
    if (share.has_ambiguous_cpu_seconds())
      total.set_ambiguous_cpu_seconds(total.ambiguous_cpu_seconds() +
                                      share.ambiguous_cpu_seconds());
    if (share.has_memory_peak_bytes())
      total.set_memory_peak_bytes(total.memory_peak_bytes() + share.memory_peak_bytes());
    if (share.has_cpu_percent()) total.set_cpu_percent(total.cpu_percent() + share.cpu_percent());
    if (share.has_ambiguous_cpu_percent())
      total.set_ambiguous_cpu_percent(total.ambiguous_cpu_percent() +
                                      share.ambiguous_cpu_percent());
    for (const v1::Command& row : share.commands()) commands.Add(row);
  }
  if (run.untracked().cpu_seconds() > 0)
    *run.mutable_untracked()->mutable_commands() = commands.Rows(run.untracked().cpu_seconds());
}

double AllUntrackedSeconds(const v1::Untracked& untracked) {
  return untracked.cpu_seconds() + untracked.ambiguous_cpu_seconds();
}
double AllUntrackedCpus(const v1::Untracked& untracked) {
  return (untracked.cpu_percent() + untracked.ambiguous_cpu_percent()) / 100;
}

bool HasUntrackedWork(const v1::Run& run) { return UntrackedExceeds(run, 0.02); }
bool HasMuchUntrackedWork(const v1::Run& run) { return UntrackedExceeds(run, 0.1); }

}  // namespace jobtop
