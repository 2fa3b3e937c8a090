// What GatherRuns keeps in memory of each attempt, while it decides which attempts are wanted and
// whom else to ask.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "jobtop/v1/run.pb.h"
#include "model/submissions.h"

namespace jobtop {

// An attempt whose hosts may have to be asked about it.
struct PlacedAttempt {
  AttemptOutline outline;
  std::vector<std::string> hosts;
  bool hosts_incomplete = false;
};

struct RunOutline : PlacedAttempt {
  size_t position = 0;  // Counts the runs of all batches, in the order in which they are built.
  bool is_inferred = false;
  bool is_complete = false;
  bool has_unknown_ending = false;
  bool lacks_canceller = false;  // Only accounting can say who cancelled the job.
  bool may_share_hosts = false;  // The run's untracked work could be another job's.
};

PlacedAttempt PlacedAttemptOf(const v1::Facts& facts);
RunOutline RunOutlineOf(const v1::Run& run, size_t position);

// Returns facts with the attempt's ids, owner and times.
v1::Facts FactsToAskWith(const AttemptOutline& attempt);

bool HasUnknownEnding(const v1::Run& run);

// A job that an array's task submits inherits that task's id in its environment. It starts later
// than the task, and is a job of its own, so this gives it its own id back.
void DropInheritedIds(std::vector<RunOutline>& oldest_first);

}  // namespace jobtop
