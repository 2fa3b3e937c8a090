#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "daemon/runtime/events.h"
#include "daemon/runtime/guarded_reads.h"
#include "daemon/sampling/discovery/job_scope.h"

namespace jobtop {

// The scope of a job without cgroups, or of some untracked processes. ProcessFinder names its
// members one by one.
class ProcessScope final : public JobScope, public std::enable_shared_from_this<ProcessScope> {
 public:
  // What a scope calls in its finder. The finder must outlive the scope.
  class Registry {
   public:
    virtual ~Registry() = default;
    virtual void BringUpToDate() = 0;

    // Removes from `untracked` the processes that have moved into a job's cgroup, and returns them.
    virtual std::vector<pid_t> ReleaseAdopted(ProcessScope& untracked) = 0;

    // Moves an untracked process back into `scope` after a restart, if it is still in that session.
    virtual void Rejoin(pid_t pid, pid_t session, const std::shared_ptr<ProcessScope>& scope) = 0;
  };

  // `key` identifies the job, and is empty for untracked processes.
  ProcessScope(std::string key, Registry& registry) : key_(std::move(key)), registry_(registry) {}

  bool is_job() const { return !key_.empty(); }

  void Add(pid_t pid, pid_t session, std::shared_ptr<const Place> place);
  void Remove(pid_t pid);
  bool Holds(pid_t pid) const { return members_.contains(pid); }
  std::optional<pid_t> AnyMember() const;
  std::vector<pid_t> Members() const;

  // An anchor is a process that the scheduler started for the job. A job lasts while an anchor
  // lives, and after that for as long as it has members and the file `marker` exists. EndIfFinished
  // applies that rule. The file is in the scheduler's spool, which can be on a dead file server. So
  // call PlanMarkerRead and run `reads` first. While that read is stuck, the file is taken to
  // exist.
  void Anchor(pid_t pid, Events::Watch watch, const std::string& marker);
  void NoteExit(pid_t anchor);
  void PlanMarkerRead(GuardedReads& reads);
  void EndIfFinished();

  // Says that the scheduler has started the job's script at that time. If this scope's own script
  // has exited, the new one belongs to the job's next run, and the scope ends.
  void EndIfRerun(std::optional<double> start_uptime);

  std::vector<ProcessGroup> ListGroups() override;
  size_t TakeExtraReads() override { return members_.size() / 20; }
  void Save(store::Scope& saved) const override;
  bool Restore(const store::Scope& saved) override;
  bool ended() const override { return ended_; }

 private:
  struct Member {
    pid_t session = 0;
    std::shared_ptr<const Place> place;
    Events::Watch watch;
    bool is_anchor = false;
    bool exited = false;
  };

  struct MarkerRead;

  bool HasRunning(bool only_anchors) const;

  const std::string key_;
  Registry& registry_;
  std::map<pid_t, Member> members_;
  std::shared_ptr<MarkerRead> marker_;  // Null if the job has no such file.
  const StuckCount stuck_ = std::make_shared<std::atomic<int>>(0);
  std::optional<pid_t> script_;  // The anchor that runs the job's script.
  bool ended_ = false;
};

}  // namespace jobtop
