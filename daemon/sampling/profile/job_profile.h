#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "common/token_bucket.h"
#include "daemon/runtime/guarded_reads.h"
#include "daemon/sampling/figures/job_figures.h"
#include "daemon/sampling/processes/tracked_process.h"
#include "daemon/sampling/profile/fork_toll.h"
#include "daemon/sampling/profile/profile_figures.h"
#include "daemon/sampling/profile/profiled_process.h"
#include "daemon/sampling/profile/profiler.h"
#include "daemon/sampling/profile/rank_times.h"

namespace jobtop {

// Where one job's CPU time goes. The kernel counts how much time each process has used, and the
// samples only say how to divide it. Only the sampling thread may use the profile.
class JobProfile {
 public:
  // What decides whether the job is sampled, and how often.
  struct Circumstances {
    const v1::Claims* claims = nullptr;  // Null until a process has shown them.
    bool is_viewed = false;
    double interval_seconds = 0;
  };

  // A second of close sampling, which has no effect on the job's figures.
  struct Burst {
    double start_uptime = 0;
    // These count only the processes that are really using a CPU.
    uint64_t samples = 0;
    uint64_t progress_samples = 0;
    bool is_complete = false;
  };

  // `profiler` and `figures` must outlive the profile. With a null `profiler` it does nothing.
  JobProfile(Profiler* profiler, std::shared_ptr<const ProcFs> proc, const JobFigures& figures)
      : profiler_(profiler), proc_(std::move(proc)), figures_(figures) {}

  // Says to which CPUs the job is confined. No `cpus` means all.
  void SetCpus(const std::vector<uint32_t>& cpus);

  // Whether the job is being sampled.
  bool is_on() const { return request_ != nullptr; }

  // A sample that reads the processes calls PlanReads before `reads` runs, and Count once the
  // figures are up to date. Every sample then calls Steer.
  void PlanReads(const TrackedProcesses& processes, double uptime, GuardedReads& reads);
  void Count(const TrackedProcesses& processes, double uptime);
  void Steer(const Circumstances& circumstances, const TrackedProcesses& processes, double uptime);

  // Counts what is left, once the job has ended.
  void Close();

  // The last Count that found the job running its own code, a maths library, or the kernel on their
  // behalf, or else the moment at which sampling began. Processes that hardly use a CPU do not
  // count. The result is empty unless is_on().
  std::optional<double> progress_uptime() const {
    return is_on() ? std::optional(progress_uptime_) : std::nullopt;
  }

  // Starts a burst of about 1,000 samples a second on each of the job's CPUs. Returns false if it
  // cannot: the job is not being sampled, or is that of `jobtop run`. The burst is complete at the
  // first Count after its end, and progress in it also moves progress_uptime().
  bool StartBurst(double uptime);
  const std::optional<Burst>& last_burst() const { return burst_; }

  // When the job needs a sample, which ends its burst. Infinite means never.
  double due_uptime() const;

  // Adds to the part, which must have its other figures, or to one of its rows.
  void Describe(v1::Part& part) const;
  void Describe(v1::Process& row) const;

  // Save stores only what the checkpoint's part does not hold.
  void Save(store::Checkpoint& checkpoint) const { ranks_.Save(checkpoint); }
  void Restore(const store::Checkpoint& checkpoint);

 private:
  // What the processes have added since the last Count.
  struct Findings {
    ProfileFigures::Stretch stretch;
    CpuSplit cpus;
    double unsampled_cpus = 0;  // The CPUs of processes whose shares are not known yet.
    double seconds_held_back = 0;
    bool has_progress = false;
  };

  void Begin(const TrackedProcesses& processes, double uptime);
  bool IsWanted(const v1::Claims* claims) const;
  int RungFor(const Circumstances& circumstances, double uptime) const;
  void FollowProcesses(const TrackedProcesses& processes);
  void Collect(ProfiledProcess& process, const CpuSplit& seconds);
  void CountUnseen(double uptime);
  void AddFindings(double uptime);

  Profiler* const profiler_;
  const std::shared_ptr<const ProcFs> proc_;
  const JobFigures& figures_;

  // How the job is sampled.
  std::vector<uint32_t> cpus_;
  int rung_ = 0;
  SampleClocks::Request request_;
  SampleClocks::Request burst_request_;
  std::optional<Burst> burst_;
  uint32_t most_ranks_ = 0;
  ForkToll fork_toll_;

  // Its processes.
  std::map<pid_t, ProfiledProcess> processes_;
  // The CPU times at which sampling found the processes that were there before it.
  absl::flat_hash_map<pid_t, ProcessProfile::CpuTimes> starts_;
  // A token is a second of the daemon's CPU time, and the bucket's clock is the job's CPU time.
  TokenBucket map_budget_{0.2, 0.0003};
  const StuckCount stuck_maps_ = std::make_shared<std::atomic<int>>(0);

  // What has been counted.
  Findings findings_;
  ProfileFigures profile_figures_;
  RankTimes ranks_;
  bool was_restored_ = false;
  double cpu_seconds_ = 0;     // The job's CPU time at the last Count.
  double unseen_seconds_ = 0;  // CPU time that no process has explained, and that is not counted.
  Profiler::Strays strays_;    // As of unseen_uptime_.
  double unseen_uptime_ = 0;
  double progress_uptime_ = 0;
};

}  // namespace jobtop
