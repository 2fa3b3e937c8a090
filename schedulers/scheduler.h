// The login node's side of a scheduler: its ids and its queries.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "jobtop/v1/run.pb.h"

namespace jobtop {

// A job id that a user typed.
struct JobReference {
  std::string id;       // As the scheduler takes it, without a step.
  std::string step;     // Empty unless one was named.
  std::string node_id;  // The best guess at what nodes call it, for when nobody can be asked.
};

// Queries run the scheduler's commands and block up to a deadline. An error is one line for the
// user, with the cause and what to do.
class Scheduler {
 public:
  virtual ~Scheduler() = default;

  // As in a sentence: "Slurm".
  virtual std::string title() const = 0;

  // Whether its commands are on this machine.
  virtual bool IsInstalled() const = 0;

  // Empty if `typed` is not in any of its spellings.
  virtual std::optional<JobReference> ParseJobId(absl::string_view typed) const = 0;

  // One entry for each array task or component that the id covers. NotFound if there is none.
  virtual absl::StatusOr<std::vector<v1::Facts>> FindJob(const JobReference& job) const = 0;

  // The waiting and running jobs of one user, or of all.
  virtual absl::StatusOr<std::vector<v1::Facts>> ListJobs(std::optional<uid_t> uid) const = 0;

  // Whether jobs can run on the host of this name.
  virtual bool HasNode(const std::string& name) const = 0;

  // The address of each host whose address is not its name. Empty if the scheduler will not say.
  virtual std::map<std::string, std::string> FindAddresses(
      const std::vector<std::string>& hosts) const = 0;
};

}  // namespace jobtop
