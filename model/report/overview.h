// Chooses, sorts and folds the rows of a view of the whole cluster.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/report/live_snapshot.h"

namespace jobtop {

enum class OverviewFold { kNone, kUser, kAccount, kQueue };

// Returns "user", "account" or "queue", or "" for kNone.
std::string FoldWord(OverviewFold fold);

// Some jobs that have one user, account or queue.
struct JobGroup {
  std::string name;
  size_t jobs = 0;
  size_t warned_jobs = 0;
  Holding holding;
};

struct OverviewChoice {
  // The query's filter is sought in a job's id, user, account, queue, name and warnings. Without a
  // sort, the greatest waste comes first.
  v1::ProcessQuery query;
  OverviewFold fold = OverviewFold::kNone;
  std::optional<std::string> group;  // If this is set, only the jobs of that group count.
};

// The snapshot must have an overview, and the result points into it.
std::vector<const JobStanding*> ChosenJobs(const LiveSnapshot& snapshot,
                                           const OverviewChoice& choice);
std::vector<JobGroup> ChosenGroups(const LiveSnapshot& snapshot, const OverviewChoice& choice);

}  // namespace jobtop
