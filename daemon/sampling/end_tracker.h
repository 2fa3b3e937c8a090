#pragma once

#include <optional>

namespace jobtop {

// Follows the end of one job: whether it is over, and whether its totals are final. A scheduler
// removes a job's cgroup milliseconds after the last process, and the totals go with it. They are
// final only if they were read in between.
//
// Below, `has_totals` says whether the reading in question gave the cgroup's CPU time, and
// its memory if the job has a cgroup for that.
class EndTracker {
 public:
  explicit EndTracker(double start_uptime) : occupied_uptime_(start_uptime) {}

  // The job's cgroups or processes are all gone, and one last sample remains to be taken.
  void NoteScopeEnded() { scope_ended_ = true; }
  bool scope_ended() const { return scope_ended_; }

  // The job has gained a process or a cgroup, so the totals read so far are not its last.
  void NoteGrowth() { totals_are_final_ = false; }

  // A sample has tried to read the totals, and goes on to list the processes unless they cannot
  // have changed.
  void NoteSampleBegun(double uptime, bool has_totals) {
    if (has_totals) {
      members_uptime_ = uptime;
      totals_missing_since_.reset();
    } else if (!totals_missing_since_) {
      totals_missing_since_ = uptime;
    }
  }
  // The job was given a process or a cgroup that no sample knows of.
  void NoteNewMember() { members_uptime_.reset(); }

  // The uptime since which samples have found no totals. That can be long before the job's end: on
  // cgroup v1, Slurm 26.05 removes the job's cgroup for CPU time whenever no step runs on the node.
  std::optional<double> totals_missing_since() const { return totals_missing_since_; }

  // The cgroup that counted the CPU time was removed. A later step may get a new one.
  void NoteCpuCounterLost() { missed_a_counter_ = missed_a_counter_ || !totals_are_final_; }

  // Whether the job has ended, and its cgroups' readings may lack the last work of some step.
  bool EndedWithCpuTimeUnread() const {
    return scope_ended_ && (missed_a_counter_ || !totals_are_final_);
  }

  // Whether every process at the job's end descends from one that was known at or after `uptime`.
  bool KnewMembersAt(double uptime) const { return members_uptime_ >= uptime; }

  // The totals were read just after a top process exited. Earlier totals lack its last work.
  void NoteReadAfterExit(bool has_totals) { totals_are_final_ = has_totals; }

  // The totals were read when the job may have had no task left.
  void NoteReadWhileEnding(bool has_totals) { totals_are_final_ = totals_are_final_ || has_totals; }

  // A sample found a task, or found none. On a node that the job does not use, no exit announces
  // its end, so a sample without tasks counts as a reading at the end. `expects_removal` is true
  // if the scheduler should by now be removing the job's cgroups.
  void NoteSampleWithTasks(double uptime) {
    totals_are_final_ = false;
    occupied_uptime_ = uptime;
  }
  void NoteSampleWithoutTasks(double uptime, bool has_totals, bool expects_removal) {
    NoteReadWhileEnding(has_totals);
    if (!expects_removal) occupied_uptime_ = uptime;
  }

  // A scheduler can fail to remove one of a job's cgroups. Once the removal is overdue, this gives
  // the uptime at which the job is taken to have ended.
  std::optional<double> EndOfLeftover(double uptime) const {
    constexpr double kLeftoverSeconds = 10;
    if (uptime - occupied_uptime_ <= kLeftoverSeconds) return std::nullopt;
    return occupied_uptime_;
  }

  bool totals_are_final() const { return totals_are_final_; }

 private:
  bool scope_ended_ = false;
  bool totals_are_final_ = false;
  bool missed_a_counter_ = false;
  std::optional<double> members_uptime_;
  std::optional<double> totals_missing_since_;
  double occupied_uptime_;  // When the job last had a task, or was not due for removal.
};

}  // namespace jobtop
