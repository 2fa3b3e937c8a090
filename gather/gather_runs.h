// GatherRuns is the one way in which a job's runs are gathered, whether for the client, an epilogue
// or the archive. Those differ only in the sources that they can ask.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "model/node_answers.h"
#include "schedulers/scheduler.h"

namespace jobtop {

// The sources of one job's facts and figures. A source that the program does not have answers
// Unimplemented, or with nothing, which is what each method does unless it is overridden.
class JobSources {
 public:
  using FactsList = absl::StatusOr<std::vector<v1::Facts>>;

  virtual ~JobSources() = default;

  // What the scheduler's controller says now.
  virtual FactsList AskController() { return absl::UnimplementedError(""); }

  // What the controller said some time ago. This is used only if the controller cannot be asked at
  // present.
  virtual std::vector<v1::Facts> EarlierAnswer() { return {}; }

  virtual FactsList AskAccounting() { return absl::UnimplementedError(""); }

  // What the archive has under these ids, as answers of the nodes that sent it.
  virtual absl::StatusOr<std::vector<NodeAnswer>> AskArchive(
      const std::vector<std::string>& /*job_ids*/) {
    return absl::UnimplementedError("");
  }

  // Asks the hosts of these runs about them.
  virtual std::vector<NodeAnswer> AskNodes(const std::vector<v1::Facts>& /*attempts*/) {
    return {};
  }

  // Asks whichever nodes may have the job, when no facts say which do. `owner` is given if it is
  // known, since nodes know an array's id only for its owner.
  virtual std::vector<NodeAnswer> SearchNodes(std::optional<uid_t> /*owner*/) { return {}; }

  // Does what Scheduler::AddDetails does.
  virtual absl::Status AddDetails(v1::Facts& /*facts*/) { return absl::OkStatus(); }

  // The owner's running jobs, whose work can look like this job's untracked work.
  virtual std::vector<v1::Facts> ListJobsOf(uid_t /*owner*/) { return {}; }

  // The scheduler that AskController asks, or null.
  virtual const Scheduler* scheduler() const { return nullptr; }
};

// Which runs are wanted.
struct WantedJob {
  JobReference job;
  std::optional<uid_t> owner;  // If set, only this user's runs are wanted.
  // If false, only the latest job that has had the id is wanted, with its requeues or its tasks.
  bool every_submission = false;
};

// All that the sources know of a job.
struct GatheredRuns {
  std::vector<v1::Run> runs;         // Every run that has started, the oldest first.
  std::vector<v1::Facts> unstarted;  // The jobs and tasks that have not started.
  std::vector<NodeAnswer> answers;   // What the runs were built from.
  std::string missing_tasks;         // Why some tasks of an array are, or may be, left out.

  // How each source answered. A status is Unimplemented if there is no such source, or it was not
  // needed.
  absl::Status controller = absl::UnimplementedError("");
  absl::Status accounting = absl::UnimplementedError("");
  absl::Status archive = absl::UnimplementedError("");
};

// Asks the controller and the job's nodes, and then accounting and the archive if anything is
// still lacking. Each fact comes from the best source that has it. A run that lacks something
// because a source failed says so in its `unanswered`.
GatheredRuns GatherRuns(const WantedJob& wanted, JobSources& sources);

// Whether a source exists, was asked, and gave no answer.
bool HasFailed(const absl::Status& source);

// Notes in `facts` the hosts on which one of `others` ran at the same time.
void MarkSharedHosts(const std::vector<v1::Facts>& others, v1::Facts& facts);

}  // namespace jobtop
