#pragma once

#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "daemon/sampling/discovery/job_scope.h"
#include "daemon/sampling/processes/process_set.h"
#include "jobtop/v1/part.pb.h"

namespace jobtop {

// Learns from a job's processes what the path of its cgroup does not say: the owner, the job id,
// and what the job calls itself.
class JobIdentity {
 public:
  JobIdentity(const JobLayout& layout, JobName name, std::shared_ptr<const ProcFs> proc)
      : layout_(layout),
        name_(std::move(name)),
        proc_(std::move(proc)),
        owner_may_change_(!name_.uid && layout.runs_root_among_tasks()) {}

  // Call PlanReads once a sample has counted the processes, and ApplyReads once `reads` has run.
  void PlanReads(const std::vector<ProcessGroup>& groups, const ProcessSet& processes,
                 GuardedReads& reads);
  void ApplyReads();

  bool knows_owner() const { return name_.uid.has_value(); }
  std::optional<uid_t> owner() const { return name_.uid; }
  const std::string& job_id() const { return name_.job_id; }
  // What the job's environment says of the job. Empty until a process has shown that.
  const std::optional<v1::Claims>& claims() const { return claims_; }
  bool runs_script() const { return claims_ && claims_->runs_script(); }

  // Whether there is nothing left to learn.
  bool complete() const {
    return name_.uid && !name_.job_id.empty() && claims_ && !OwnerIsInDoubt();
  }

  // Sets the part's scheduler, job id, aliases, owner and claims.
  void Describe(v1::Part& part) const;

  // Carries on from a part that Describe has filled in.
  void Restore(const v1::Part& part);

 private:
  void FindOwner(const std::vector<ProcessGroup>& groups, const ProcessSet& processes);

  // Root is the owner only until a user's process appears. That user is certain once one of their
  // processes has the job's environment; until then, a prologue may have started the process.
  bool OwnerIsInDoubt() const { return owner_may_change_ && (name_.uid == 0U || !claims_); }
  void ReviseOwner(const ProcessSet& processes);

  const JobLayout& layout_;
  JobName name_;
  const std::shared_ptr<const ProcFs> proc_;
  const bool owner_may_change_;
  std::optional<v1::Claims> claims_;
  const StuckCount stuck_ = std::make_shared<std::atomic<int>>(0);
  std::vector<std::shared_ptr<TextRead>> reads_;
  // The processes, by pid and name, whose environments were tried for claims.
  std::set<std::pair<pid_t, std::string>> tried_;
};

}  // namespace jobtop
