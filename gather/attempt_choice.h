// Chooses the attempts that an id stands for, from all those that the sources have given for it.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "model/submissions.h"
#include "schedulers/scheduler.h"

namespace jobtop {

// Which runs are wanted.
struct WantedJob {
  JobReference job;
  std::optional<uid_t> owner;  // If set, only this user's runs are wanted.
  // If false, only the latest job that has had the id is wanted, with its requeues or its tasks.
  bool every_submission = false;
};

// What the scheduler has said about an id, and which attempts are wanted as a result.
class AttemptChoice {
 public:
  // `wanted` must outlive this object.
  explicit AttemptChoice(const WantedJob& wanted) : wanted_(wanted) {}

  // Adds a job that the controller holds under the id. Returns whether the job has yet to start.
  bool AddCurrent(const v1::Facts& facts);
  // Notes that the id covers this job, as accounting or an alias says.
  void AddNamed(const std::string& job_id) { named_ids_.insert(job_id); }

  const std::vector<AttemptOutline>& current() const { return current_; }
  // The jobs that the controller names, but of which it says nothing more.
  const absl::flat_hash_set<std::string>& forgotten_ids() const { return forgotten_ids_; }

  bool IsOwners(const v1::Facts& facts) const;
  // Nodes and the archive take an id for an array's as well, so they can answer with other jobs.
  bool IsWanted(const AttemptOutline& attempt) const;
  bool IsTaskOfWantedArray(const AttemptOutline& attempt) const;
  // Whether the id is that of one job, which has been requeued and waits to run again.
  bool WaitsToRunAgain() const;

  // Returns the indices of the wanted attempts, in ascending order.
  std::vector<size_t> Choose(const std::vector<const AttemptOutline*>& attempts) const;

 private:
  const WantedJob& wanted_;
  std::vector<AttemptOutline> current_;
  absl::flat_hash_set<std::string> named_ids_;
  absl::flat_hash_set<std::string> forgotten_ids_;
  absl::flat_hash_set<std::string> unstarted_ids_;
};

}  // namespace jobtop
