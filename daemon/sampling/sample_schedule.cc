#include "daemon/sampling/sample_schedule.h"

#include <utility>

#include "common/units.h"

namespace jobtop {
namespace {

// A job that is not yet identified is sampled again after delays that double from the first of
// these to the last, because a task is placed in its cgroup before it takes its user and its
// program.
constexpr double kFirstProbeSeconds = 0.002;
constexpr double kLastProbeSeconds = 1.1;

// A job whose shared memory has grown is sampled again in the same way. Mapping that memory costs
// the same faults as making more, and only a sample tells the two apart.
constexpr uint64_t kNotableTmpfsBytes = 16 * kMiB;
constexpr double kFirstTmpfsProbeSeconds = 0.1;

// Samples between ticks are limited by the number of files that they read: this many at once, and
// then this many a second. So a job that churns cannot make the daemon spin.
constexpr double kBurstOfReads = 4000;
constexpr double kReadsPerSecond = 400;

// After a job's last task, the scheduler's own programs work on in its cgroup, and then remove it
// at once. So the totals are read this often, for this long.
constexpr double kWindingUpStepSeconds = 0.01;
constexpr double kWindingUpSeconds = 0.5;

}  // namespace

SampleSchedule::SampleSchedule(double start_uptime, double interval_seconds)
    : interval_seconds_(interval_seconds),
      polls_(start_uptime),
      sample_uptime_(start_uptime),
      read_budget_(kBurstOfReads, kReadsPerSecond),
      probe_delay_(kFirstProbeSeconds) {}

void SampleSchedule::SampleSoon(double uptime) {
  SampleAt(std::max(uptime, read_budget_.UptimeWith(0)));
}

void SampleSchedule::PollBySample(double uptime) {
  sample_is_poll_ = sample_uptime_ > uptime;
  SampleAt(uptime);
}

void SampleSchedule::ProbeAgain() { probe_delay_ = kFirstProbeSeconds; }

void SampleSchedule::AfterSample(const Outcome& outcome,
                                 MemoryPollSchedule::Observation observation) {
  constexpr size_t kReadsOfThreadHandover = 8;
  const double uptime = observation.uptime;
  const bool was_poll = std::exchange(sample_is_poll_, false) && !outcome.is_tick;
  if (!outcome.is_tick && !was_poll)
    read_budget_.Spend(static_cast<double>(outcome.reads) * observation.thrift, uptime);
  if (std::exchange(had_tasks_, outcome.has_tasks) != outcome.has_tasks) {
    winding_up_until_ = outcome.has_tasks ? 0 : uptime + kWindingUpSeconds;
  }

  sample_uptime_ = kNever;
  sampled_tmpfs_bytes_ = outcome.tmpfs_bytes;
  const uint64_t mapped_before = std::exchange(mapped_tmpfs_bytes_, outcome.mapped_tmpfs_bytes);
  if (probes_tmpfs_ && mapped_tmpfs_bytes_ >= mapped_before + kNotableTmpfsBytes) {
    probe_delay_ = kFirstTmpfsProbeSeconds;
  }
  probes_tmpfs_ = probes_tmpfs_ && probe_delay_ < kLastProbeSeconds;
  if ((probes_tmpfs_ || !outcome.identified) && probe_delay_ < kLastProbeSeconds) {
    SampleSoon(uptime + probe_delay_);
    probe_delay_ *= 2;
  }
  observation.reads = was_poll ? observation.reads + outcome.reads + kReadsOfThreadHandover : 0;
  AfterPoll(observation, outcome.tmpfs_bytes);
}

void SampleSchedule::AfterPoll(const MemoryPollSchedule::Observation& observation,
                               uint64_t tmpfs_bytes) {
  if (winding_up(observation.uptime)) {
    poll_uptime_ = observation.uptime + kWindingUpStepSeconds;
    return;
  }
  const double wait = polls_.NextWait(observation);
  poll_uptime_ = wait < interval_seconds_ ? observation.uptime + wait : kNever;
  if (tmpfs_bytes >= sampled_tmpfs_bytes_ + kNotableTmpfsBytes) {
    probe_delay_ = kFirstTmpfsProbeSeconds;
    probes_tmpfs_ = true;
    SampleSoon(observation.uptime + probe_delay_);
  }
}

}  // namespace jobtop
