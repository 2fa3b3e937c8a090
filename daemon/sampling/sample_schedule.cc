#include "daemon/sampling/sample_schedule.h"

#include <utility>

#include "common/units.h"

namespace jobtop {
namespace {

// A job that is not yet identified is sampled again after these delays, doubling from one to the
// other, because a task is placed in its cgroup before it takes its user and its program.
constexpr double kFirstProbeSeconds = 0.002;
constexpr double kLastProbeSeconds = 1.1;

// So is one whose shared memory has grown: mapping that costs the same faults as making more, and
// only a sample tells them apart.
constexpr uint64_t kNotableTmpfsBytes = 16 * kMiB;
constexpr double kFirstTmpfsProbeSeconds = 0.1;

// Samples between ticks are rationed by the number of files that they read: this many at once, and
// then this many a second. A job that churns cannot make the daemon spin.
constexpr double kBurstOfReads = 4000;
constexpr double kReadsPerSecond = 400;

// After a job's last task, the scheduler's own programs work on in its cgroup, and then remove it
// at once. Totals are read this often, for this long.
constexpr double kWindingUpStepSeconds = 0.01;
constexpr double kWindingUpSeconds = 0.5;

}  // namespace

SampleSchedule::SampleSchedule(double start_uptime, double interval_seconds)
    : interval_seconds_(interval_seconds),
      looks_(start_uptime),
      sample_uptime_(start_uptime),
      probe_delay_(kFirstProbeSeconds) {}

void SampleSchedule::Ask(double uptime) {
  Demand(std::max(uptime, work_done_until_ - kBurstOfReads / kReadsPerSecond));
}

void SampleSchedule::LookBySample(double uptime) {
  sample_is_look_ = sample_uptime_ > uptime;
  Demand(uptime);
}

void SampleSchedule::ProbeAgain() { probe_delay_ = kFirstProbeSeconds; }

void SampleSchedule::AfterSample(const Outcome& outcome, LookSchedule::Sight sight) {
  constexpr size_t kReadsOfThreadHandover = 8;
  const double uptime = sight.uptime;
  const bool was_look = std::exchange(sample_is_look_, false) && !outcome.is_tick;
  if (!outcome.is_tick && !was_look) {
    work_done_until_ =
        std::max(work_done_until_, uptime) + static_cast<double>(outcome.reads) / kReadsPerSecond;
  }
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
    Ask(uptime + probe_delay_);
    probe_delay_ *= 2;
  }
  sight.reads = was_look ? sight.reads + outcome.reads + kReadsOfThreadHandover : 0;
  AfterLook(sight, outcome.tmpfs_bytes);
}

void SampleSchedule::AfterLook(const LookSchedule::Sight& sight, uint64_t tmpfs_bytes) {
  if (winding_up(sight.uptime)) {
    look_uptime_ = sight.uptime + kWindingUpStepSeconds;
    return;
  }
  const double wait = looks_.NextWait(sight);
  look_uptime_ = wait < interval_seconds_ ? sight.uptime + wait : kNever;
  if (tmpfs_bytes >= sampled_tmpfs_bytes_ + kNotableTmpfsBytes) {
    probe_delay_ = kFirstTmpfsProbeSeconds;
    probes_tmpfs_ = true;
    Ask(sight.uptime + probe_delay_);
  }
}

}  // namespace jobtop
