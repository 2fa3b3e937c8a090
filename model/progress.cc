#include "model/progress.h"

#include <algorithm>

#include "common/units.h"
#include "model/efficiency.h"
#include "model/gpu_use.h"
#include "model/merge.h"
#include "model/stall.h"
#include "model/timeline.h"

namespace jobtop {
namespace {

// Returns the time after which a run's activity may be only its reaction to being killed.
double KillTime(const v1::Run& run) {
  const v1::Facts& facts = run.facts();
  const double end = run.timeline().end_time();
  if (facts.state() == v1::JOB_STATE_CANCELLED) return end - kKillGraceSeconds;
  if (facts.state() != v1::JOB_STATE_TIMEOUT) return end;
  // A site can let jobs run well past their limit. A timeline spreads what a sample found over the
  // interval before it, and the scheduler counts whole seconds.
  const double overrun =
      std::clamp(run.wall_seconds() - facts.time_limit_seconds(), 0.0, 2 * kKillGraceSeconds);
  return std::min(end, facts.has_end_time() ? facts.end_time() : end) - overrun -
         run.provenance().interval_seconds() - 2;
}

// Returns how long the job ran between `from` and `to`, assuming that any suspension fell in that
// period.
double RunningSeconds(const v1::Run& run, double from, double to) {
  const v1::Timeline& timeline = run.timeline();
  const double suspended =
      std::max(0.0, timeline.end_time() - timeline.start_time() - run.wall_seconds());
  return std::max(0.0, to - from - suspended);
}

// Returns the activity that the timeline shows before KillTime. A bucket is active if its level
// reached `least_level`, and the activity is assumed to last to the bucket's end.
ActivityPattern PatternInTimeline(const v1::Run& run, v1::Quantity quantity, double least_level) {
  const double kill_time = KillTime(run);
  ActivityPattern pattern;
  double first_time = 0;
  double seen_until = run.timeline().start_time();
  for (const TimelinePoint& point : PointsOf(run.timeline(), quantity)) {
    if (point.time + point.seconds > kill_time + 0.001) break;
    seen_until = point.time + point.seconds;
    if (!(point.total > 0) || std::max(point.mean, point.peak) < least_level) continue;
    if (pattern.intervals++ == 0) first_time = point.time;
    const double pause = point.time - pattern.last_time.value_or(point.time);
    pattern.longest_pause_seconds =
        std::max(pattern.longest_pause_seconds, pause + run.timeline().bucket_seconds());
    pattern.span_seconds = point.time - first_time;
    pattern.last_time = seen_until;
  }
  pattern.silence_seconds =
      RunningSeconds(run, pattern.last_time.value_or(run.timeline().start_time()), seen_until);
  return pattern;
}

// Combines what the nodes recorded in v1::Progress with what the timeline shows. The nodes' times
// are exact, but nodes do not know the job's time limit, so they can only guess what was a reaction
// to the kill. The timeline is coarse, but it can be cut at the limit.
ActivityPattern Reconcile(const v1::Run& run, ActivityPattern recorded,
                          const ActivityPattern& coarse) {
  const v1::Timeline& timeline = run.timeline();
  if (!run.has_progress()) return coarse;
  const bool only_reacted_to_kill =
      recorded.last_time > KillTime(run) &&
      coarse.silence_seconds >= std::max(10.0, 2 * coarse.longest_pause_seconds);
  if (only_reacted_to_kill) return coarse;
  if (coarse.last_time &&
      coarse.last_time.value_or(0) - timeline.bucket_seconds() > recorded.last_time.value_or(0)) {
    recorded.last_time = coarse.last_time;
    recorded.longest_pause_seconds =
        std::max(recorded.longest_pause_seconds, coarse.longest_pause_seconds);
  }
  recorded.silence_seconds =
      RunningSeconds(run, recorded.last_time.value_or(timeline.start_time()), timeline.end_time());
  return recorded;
}

bool IsKnownEverywhere(const v1::Run& run, v1::Quantity quantity) {
  return !PointsOf(run.timeline(), quantity).empty() && HasAllNodes(run) &&
         !HasGap(run.provenance(), v1::GAP_INTERRUPTED);
}

// True if the quantity reached `least_level` in the second half of the time since `since_time`.
bool WentOnAfter(const v1::Run& run, double since_time, v1::Quantity quantity, double least_level) {
  return PatternInTimeline(run, quantity, least_level).last_time > (since_time + KillTime(run)) / 2;
}

// True if the job's stacks showed it alive well after `since_time`. The counters miss a job that
// only sends and receives over sockets. Such a job is looked at ever less often, hence the quarter.
bool KeptMovingAfter(const v1::Run& run, double since_time) {
  return run.progress().last_move_time() > since_time + (KillTime(run) - since_time) / 4;
}

// Returns an upper bound on the longest time for which the job paused in both activities at once,
// not counting its last pause.
double LongestPauseOfBoth(const ActivityPattern& a, const ActivityPattern& b) {
  const ActivityPattern& later = a.last_time > b.last_time ? a : b;
  const ActivityPattern& earlier = a.last_time > b.last_time ? b : a;
  return std::min(
      later.longest_pause_seconds,
      std::max(earlier.longest_pause_seconds, earlier.silence_seconds - later.silence_seconds));
}

bool WasRegular(const ActivityPattern& writes, double wall_seconds) {
  constexpr uint64_t kFewestIntervals = 4;
  return writes.intervals >= kFewestIntervals &&
         writes.span_seconds >= ShortestRegularSeconds(wall_seconds) &&
         writes.longest_pause_seconds <= writes.span_seconds / 2;
}

}  // namespace

void AddProgress(const v1::Progress& part, v1::Progress& total) {
  if (part.has_last_cpu_time())
    total.set_last_cpu_time(std::max(total.last_cpu_time(), part.last_cpu_time()));
  if (part.has_last_move_time())
    total.set_last_move_time(std::max(total.last_move_time(), part.last_move_time()));
  if (!part.has_last_write_time()) return;
  if (!total.has_first_write_time() || part.first_write_time() < total.first_write_time())
    total.set_first_write_time(part.first_write_time());
  total.set_last_write_time(std::max(total.last_write_time(), part.last_write_time()));
  // Nodes write in the same intervals, so their counts do not add up.
  total.set_write_intervals(std::max(total.write_intervals(), part.write_intervals()));
  total.set_longest_write_pause_seconds(
      std::max(total.longest_write_pause_seconds(), part.longest_write_pause_seconds()));
}

std::optional<ActivityPattern> CpuPattern(const v1::Run& run) {
  if (!IsKnownEverywhere(run, v1::QUANTITY_CPU)) return std::nullopt;
  const ActivityPattern coarse =
      PatternInTimeline(run, v1::QUANTITY_CPU, kIdleCpus * std::max(run.nodes_size(), 1));
  ActivityPattern recorded = coarse;
  recorded.last_time.reset();
  if (run.progress().has_last_cpu_time()) recorded.last_time = run.progress().last_cpu_time();
  return Reconcile(run, recorded, coarse);
}

std::optional<ActivityPattern> WritePattern(const v1::Run& run) {
  if (!IsKnownEverywhere(run, v1::QUANTITY_WRITE)) return std::nullopt;
  const v1::Progress& progress = run.progress();
  ActivityPattern recorded{.span_seconds = progress.last_write_time() - progress.first_write_time(),
                           .intervals = progress.write_intervals(),
                           .longest_pause_seconds = progress.longest_write_pause_seconds()};
  if (progress.has_last_write_time()) recorded.last_time = progress.last_write_time();
  return Reconcile(run, recorded, PatternInTimeline(run, v1::QUANTITY_WRITE, 0));
}

double ShortestRegularSeconds(double wall_seconds) {
  return std::clamp(wall_seconds / 40, 7.0, 300.0);
}

namespace {

// Judges by the job's counters alone, which is all that nodes without a profile or stacks give.
std::optional<Hang> FindHangInCounters(const v1::Run& run) {
  // A loop that polls for something starts programs, and so reads a little. That is not progress.
  constexpr double kLeastReadBytesPerSecond = 256 * kKiB;
  const std::optional<ActivityPattern> cpu = CpuPattern(run);
  const std::optional<ActivityPattern> writes = WritePattern(run);
  if (!cpu || !writes) return std::nullopt;
  // A timeout is evidence by itself, so after one a shorter silence is enough.
  const bool timed_out = run.facts().state() == v1::JOB_STATE_TIMEOUT;
  const double long_seconds = std::clamp((KillTime(run) - run.timeline().start_time()) / 4,
                                         timed_out ? 20.0 : 300.0, 1800.0);
  const double start = run.timeline().start_time();
  const double write_time = writes->last_time.value_or(start);
  if (writes->silence_seconds < long_seconds ||
      WentOnAfter(run, write_time, v1::QUANTITY_READ, kLeastReadBytesPerSecond))
    return std::nullopt;

  const bool output_stopped = WasRegular(*writes, run.wall_seconds()) &&
                              writes->silence_seconds >= 5 * writes->longest_pause_seconds;
  const double time = std::max(cpu->last_time.value_or(start), write_time);
  const double idle_seconds = std::min(cpu->silence_seconds, writes->silence_seconds);
  // A job that has come back from a pause nearly as long may only be in another one.
  if (idle_seconds >= std::max(long_seconds, 2 * LongestPauseOfBoth(*cpu, *writes)) &&
      !KeptMovingAfter(run, time) && !EndedInOomKillAfter(run, time) &&
      !WentOnAfter(run, time, v1::QUANTITY_GPU, kIdleGpuShare)) {
    const bool never_worked =
        run.usage().oom_kills() == 0 && time - start < ShortestRegularSeconds(run.wall_seconds());
    return Hang{.sign = never_worked ? Hang::Sign::kNeverWorked : Hang::Sign::kWentIdle,
                .time = time,
                .seconds = idle_seconds,
                .output_was_regular = output_stopped};
  }
  if (!output_stopped) return std::nullopt;
  return Hang{.sign = Hang::Sign::kOutputStopped,
              .time = write_time,
              .seconds = writes->silence_seconds,
              .output_was_regular = true};
}

}  // namespace

std::optional<Hang> FindHang(const v1::Run& run) {
  std::optional<Hang> counted = FindHangInCounters(run);
  const std::optional<Stall> stall = FindStall(run);
  if (!stall || (counted && !stall->spins && counted->sign != Hang::Sign::kOutputStopped))
    return counted;
  const double seconds = RunningSeconds(run, stall->time, run.timeline().end_time());
  return Hang{.sign = stall->spins ? Hang::Sign::kSpun : Hang::Sign::kStalled,
              .time = stall->time,
              .seconds = seconds,
              .output_was_regular = counted && counted->output_was_regular,
              .gpus_spun = stall->gpus_spin};
}

}  // namespace jobtop
