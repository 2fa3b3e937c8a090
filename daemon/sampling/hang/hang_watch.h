#pragma once

#include <memory>
#include <optional>

#include "daemon/records/live_parts.h"
#include "daemon/sampling/hang/hang_context.h"
#include "daemon/sampling/hang/limit_schedule.h"
#include "daemon/sampling/hang/stack_queue.h"
#include "daemon/sampling/hang/stall_detector.h"
#include "daemon/sampling/processes/tracked_process.h"
#include "daemon/sampling/profile/job_profile.h"

namespace jobtop {

// Notices when one job hangs, and keeps its stacks of then and of shortly before its time limit.
// Only the sampling thread may use it, and it never blocks.
class HangWatch {
 public:
  // What a finished sample has found.
  struct Findings {
    Instant time;
    SharedPart record;
    const TrackedProcesses& processes;
    uint64_t ended_processes = 0;
  };

  // `context` and the job's `profile` must outlive the watch.
  HangWatch(const HangContext& context, JobProfile& profile, Instant start)
      : context_(context), profile_(profile), detector_(start) {}

  // Carries on from the part in an earlier daemon's checkpoint.
  void Restore(const v1::Part& part);

  // Whether a sample that begins at `now` should read all processes, with their ranks.
  bool WantsProcesses(Instant now) const;

  // Returns whether the result of Describe has changed.
  bool AfterSample(const Findings& findings);

  // Drops what a job that has ended in this way has no use for.
  void Close(const v1::Part& part);

  // Sets the part's stall and its kept stacks.
  void Describe(v1::Part& part) const;

 private:
  // Stacks that are being taken, for a look, for a time limit, or for both.
  struct Taking {
    std::shared_ptr<StackQueue::Order> order;
    std::optional<JobLook> look;
    bool is_for_limit = false;
  };

  bool is_on() const { return context_.stacks != nullptr && !is_declined_; }
  LimitSchedule::Times TimesAt(double now) const;
  bool WantsLook(double uptime) const;
  void UpdateTimes(const v1::Part& part);
  void NoticeExits(const Findings& findings);
  void StartTaking(const Findings& findings);
  bool FinishTaking();
  void ServeBurst(Instant time);

  const HangContext& context_;
  JobProfile& profile_;
  StallDetector detector_;
  LimitSchedule limits_;
  LimitSchedule::Times times_;
  uint64_t ended_processes_ = 0;
  std::optional<Taking> taking_;
  bool is_declined_ = false;  // The job wants no profile, and so no stacks that nobody asks for.
  bool has_logged_failure_ = false;
  bool awaits_burst_ = false;
  int rank_waits_ = 0;  // How many samples in a row have not had all the ranks.

  std::optional<double> stalled_since_time_;
  std::optional<v1::Stacks> looked_stacks_;  // These become `hang_stacks_` if a stall is confirmed.
  std::optional<v1::Stacks> hang_stacks_;
  std::optional<v1::Stacks> limit_stacks_;
};

}  // namespace jobtop
