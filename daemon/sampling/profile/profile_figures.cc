#include "daemon/sampling/profile/profile_figures.h"

#include <algorithm>

#include "model/timeline.h"

namespace jobtop {
namespace {

constexpr uint64_t kFewestProfileSamples = 16;
constexpr double kMostDoubtfulShare = 0.05;

// A job gets a timeline of waiting once it has waited for this share of its CPU time.
constexpr double kLeastWaitingShare = 0.01;

}  // namespace

void ProfileFigures::Add(const Stretch& stretch) {
  cpu_seconds_ += stretch.cpu_seconds;
  samples_ += stretch.samples;
  doubtful_seconds_ += stretch.doubtful_seconds;
  waiting_for_room_ += stretch.uses;
  waiting_for_room_[CpuUse::kProgram] = 0;
  const double amount =
      std::min(waiting_for_room_.total(), std::max(cpu_seconds_ - seconds_.total(), 0.0));
  const CpuSplit added = waiting_for_room_.Divide(amount);
  waiting_for_room_ = waiting_for_room_.Divide(waiting_for_room_.total() - amount);
  seconds_ += added;
  const double end_time = std::max(end_time_, stretch.end_time);
  if (added.waiting() > 0)
    AddTotal(v1::QUANTITY_WAITING, end_time_, end_time, added.waiting(), timeline_);
  end_time_ = end_time;
  if (is_known() && seconds_.waiting() > kLeastWaitingShare * cpu_seconds_) has_waited_ = true;
}

bool ProfileFigures::is_known() const {
  return samples_ >= kFewestProfileSamples && doubtful_seconds_ < kMostDoubtfulShare * cpu_seconds_;
}

void ProfileFigures::Describe(v1::Part& part) const {
  if (!is_known()) return;
  v1::Usage& usage = *part.mutable_usage();
  usage.set_profiled_cpu_seconds(cpu_seconds_);
  usage.set_mpi_seconds(seconds_[CpuUse::kMpi]);
  usage.set_openmp_wait_seconds(seconds_[CpuUse::kOpenMpWait]);
  usage.set_gpu_wait_seconds(seconds_[CpuUse::kGpuWait]);
  usage.set_maths_seconds(seconds_[CpuUse::kMaths]);
  usage.set_kernel_seconds(seconds_[CpuUse::kKernel]);
  usage.set_profile_samples(samples_);
  if (has_waited_) AddOverTime(timeline_, *part.mutable_timeline());
  if (!cpus_ || !part.activity().has_cpu_percent()) return;
  v1::Activity& activity = *part.mutable_activity();
  const CpuSplit percent = cpus_->Divide(std::min(100 * cpus_->total(), activity.cpu_percent()));
  activity.set_mpi_percent(percent[CpuUse::kMpi]);
  activity.set_openmp_wait_percent(percent[CpuUse::kOpenMpWait]);
  activity.set_gpu_wait_percent(percent[CpuUse::kGpuWait]);
}

void ProfileFigures::Restore(const v1::Part& part) {
  const v1::Usage& usage = part.usage();
  cpu_seconds_ = usage.profiled_cpu_seconds();
  seconds_[CpuUse::kMpi] = usage.mpi_seconds();
  seconds_[CpuUse::kOpenMpWait] = usage.openmp_wait_seconds();
  seconds_[CpuUse::kGpuWait] = usage.gpu_wait_seconds();
  seconds_[CpuUse::kMaths] = usage.maths_seconds();
  seconds_[CpuUse::kKernel] = usage.kernel_seconds();
  samples_ = usage.profile_samples();
  has_waited_ = !PointsOf(part.timeline(), v1::QUANTITY_WAITING).empty();
}

}  // namespace jobtop
