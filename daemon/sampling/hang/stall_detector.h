// Decides whether a job has stopped making progress on this node. It is free of I/O.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "common/clock.h"
#include "common/token_bucket.h"
#include "common/units.h"
#include "jobtop/v1/part.pb.h"

namespace jobtop {

// What every sample tells of a job.
struct JobSigns {
  Instant time;
  v1::Usage usage;
  uint64_t ended_processes = 0;
  bool gpu_is_busy = false;  // A GPU runs kernels, and does not just spin.
  bool gpus_spin = false;    // All the job's GPUs spin at idle power.
  // When a sample of the profile last fell in the program's own code, or 0 if none has. Empty if
  // the job is not profiled.
  std::optional<double> own_code_uptime;
};

// A close look at a job's processes and their stacks.
struct JobLook {
  struct Process {
    double cpu_seconds = 0;
    uint64_t faults = 0;
    bool is_rank = false;
    std::optional<uint64_t> fingerprint;  // See TakenStacks.
  };

  Instant time;
  double cpu_seconds = 0;
  std::map<uint32_t, Process> processes;  // By pid, without launchers.
  bool has_stopped_process = false;
  bool is_passive = false;        // The job runs nothing here that has a stack worth taking.
  bool may_wait_for_gpu = false;  // The job uses a GPU, and nothing says whether that is busy.
};

// Samples show progress cheaply, but they miss a job that spends nearly all its time in MPI. So a
// job without signs of progress is only suspect. Two looks, half of `hang_after_seconds` apart,
// must then find it in the same calls. If it keeps CPUs busy, a burst of close samples must also
// find none in its own code.
//
// If all of a job's GPUs spin, what its CPUs do meanwhile does not count, since frameworks keep
// threads of their own busy beside a call that hangs.
class StallDetector {
 public:
  explicit StallDetector(Instant start) : quiet_since_(start) {}

  // Carries on from the part in an earlier daemon's checkpoint.
  void Restore(const v1::Part& part);

  // Call this with each sample.
  void Observe(const JobSigns& signs, double hang_after_seconds);

  // Takes note of progress that the signs do not show.
  void NoteProgress(Instant time);

  bool WantsLook(double uptime) const;
  // Returns whether the job was in the same calls as at the look before.
  bool AddLook(JobLook look);

  bool wants_burst() const { return wants_burst_; }
  // `is_only_waiting` is false if the burst found the program's own code, or could not be taken.
  void AddBurst(Instant time, bool is_only_waiting);

  // The look with which the next is compared, or null.
  const JobLook* last_look() const { return last_look_ ? &*last_look_ : nullptr; }

  // When the job last made progress, on the wall clock, if it has stalled. A job that is killed
  // often wakes once more, so as in ProgressTracker a stall outlasts the first signs of life.
  std::optional<double> stalled_since_time() const { return stalled_since_time_; }
  // When two looks last found that a process had got further, on the wall clock.
  std::optional<double> last_move_time() const { return last_move_time_; }
  // Whether the job kept CPUs busy when its stall was last confirmed.
  bool spins_in_stall() const { return spins_in_stall_; }
  // The same for its GPUs.
  bool gpus_spin_in_stall() const { return gpus_spin_in_stall_; }
  // Whether the job has stalled, and has shown no sign of life since.
  bool is_stuck() const { return stalled_since_time_ && !woke_uptime_; }

 private:
  bool ShowsProgress(const JobSigns& signs);
  bool gpus_spin() const { return last_signs_ && last_signs_->gpus_spin; }
  void BackOff(Instant time);
  void Confirm(double uptime);

  double hang_after_seconds_ = 0;
  std::optional<JobSigns> last_signs_;
  Instant cpu_time_;  // When the job had used `cpu_seconds_`.
  double cpu_seconds_ = 0;
  bool uses_cpu_ = false;

  // What fits into these buckets is a trickle: a heartbeat, a launcher's pings, or a loop that
  // watches the job. The tokens are bytes, and samples of the daemon that found new own code.
  TokenBucket reads_{512 * kKiB, 32 * kKiB};
  TokenBucket writes_{32 * kKiB, kKiB};
  TokenBucket own_code_{2, 1.0 / 60};

  Instant quiet_since_;
  std::optional<JobLook> last_look_;
  double look_uptime_ = 0;  // The next look is not due before this.
  int fruitless_looks_ = 0;
  bool spun_ = false;  // The job kept CPUs busy between the last two looks.
  bool wants_burst_ = false;

  std::optional<double> last_move_time_;
  std::optional<double> stalled_since_time_;
  bool spins_in_stall_ = false;
  bool gpus_spin_in_stall_ = false;
  std::optional<double> woke_uptime_;
  int lively_seconds_ = 0;  // In how many different seconds the job has shown life since then.
};

}  // namespace jobtop
