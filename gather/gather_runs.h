// GatherRuns is the one way in which a job's runs are gathered, whether for the client, an epilogue
// or the archive. Those differ only in the sources that they can ask.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "gather/attempt_choice.h"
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

  // Does what Scheduler::ReadAccounted does.
  virtual absl::Status AskAccounting(const std::function<void(v1::Facts)>& /*sink*/) {
    return absl::UnimplementedError("");
  }

  // What the archive has under these ids, as answers of the nodes that sent it.
  virtual absl::StatusOr<std::vector<NodeAnswer>> AskArchive(
      const std::vector<std::string>& /*job_ids*/) {
    return absl::UnimplementedError("");
  }

  // Passes what AskArchive returns to `sink`. A source that can be asked about a whole array
  // overrides this instead. It can fail after it has passed on some answers.
  virtual absl::Status ReadArchive(const std::vector<std::string>& job_ids, const AnswerSink& sink);

  // Asks the hosts of these attempts about them. The facts have only the job's ids, owner, hosts
  // and times.
  virtual void AskNodes(const std::vector<v1::Facts>& /*attempts*/, const AnswerSink& /*sink*/) {}

  // Asks whichever nodes may have the job, when no facts say which do. `owner` is given if it is
  // known, since nodes know an array's id only for its owner.
  virtual void SearchNodes(std::optional<uid_t> /*owner*/, const AnswerSink& /*sink*/) {}

  // These two ask once more, over private connections, for parts with their kept stacks. A failure
  // costs only those stacks.
  virtual void AskNodesForKeptStacks(const std::vector<v1::Facts>& /*attempts*/,
                                     const AnswerSink& /*sink*/) {}
  virtual void AskArchiveForKeptStacks(const std::vector<std::string>& /*job_ids*/,
                                       const AnswerSink& /*sink*/) {}

  // Does what Scheduler::AddDetails does.
  virtual absl::Status AddDetails(v1::Facts& /*facts*/) { return absl::OkStatus(); }

  // The owner's running jobs, whose work can look like this job's untracked work.
  virtual std::vector<v1::Facts> ListJobsOf(uid_t /*owner*/) { return {}; }

  // The scheduler that AskController asks, or null.
  virtual const Scheduler* scheduler() const { return nullptr; }
};

// All that the sources know of a job.
struct GatheredRuns {
  std::vector<v1::Run> runs;               // Every run that has started, the oldest first.
  std::vector<v1::Facts> unstarted;        // The jobs and tasks that have not started.
  std::vector<std::string> cancelled_ids;  // The tasks that were cancelled before they started.
  std::vector<NodeAnswer> answers;         // How each node answered, without its parts and facts.
  std::string missing_tasks;               // Why some tasks of an array are, or may be, left out.
  bool has_broken_answer = false;  // A search of nodes or the archive failed after its first page.

  // How each source answered. A status is Unimplemented if there is no such source, or it was not
  // needed.
  absl::Status controller = absl::UnimplementedError("");
  absl::Status accounting = absl::UnimplementedError("");
  absl::Status archive = absl::UnimplementedError("");
};

// Receives the runs of some jobs, the oldest first, and the answers from which they were built. All
// the runs of one job come together.
using RunSink = std::function<void(std::vector<v1::Run>, const std::vector<NodeAnswer>&)>;

// Hears how many jobs a stage of some long work has dealt with, and of how many if that is known.
using ProgressSink = std::function<void(const char* stage, size_t done, size_t total)>;

// Asks the controller and the job's nodes, and then accounting and the archive if anything is
// still lacking. Each fact comes from the best source that has it. A run that lacks something
// because a source failed says so in its `unanswered`.
GatheredRuns GatherRuns(const WantedJob& wanted, JobSources& sources);

// Works as GatherRuns does, but passes the runs to `sink`, so that an array of any size takes
// little memory. It fails only if a temporary file is needed and cannot be used.
absl::StatusOr<GatheredRuns> StreamRuns(const WantedJob& wanted, JobSources& sources,
                                        const RunSink& sink, const ProgressSink& progress);

// Whether a source exists, was asked, and gave no answer.
bool HasFailed(const absl::Status& source);

// Notes in `facts` the hosts on which one of `others` ran at the same time.
void MarkSharedHosts(const std::vector<v1::Facts>& others, v1::Facts& facts);

}  // namespace jobtop
