// Accounts for untracked use: what a job's owner ran on the job's nodes, but outside every job.
#pragma once

#include "jobtop/v1/node_service.pb.h"
#include "jobtop/v1/run.pb.h"

namespace jobtop {

// A part that holds untracked processes has this as its scheduler and as its job id.
inline constexpr const char* kUntracked = "untracked";

// True if the part holds untracked processes, and used too little CPU time to be worth keeping.
bool IsTrivialUntracked(const v1::Part& part);

// Returns the use in a node's report that falls within `period`, in which the job ran. `is_shared`
// means that the owner had another job on the node, which makes all of that use ambiguous.
v1::Untracked UntrackedDuring(const v1::UntrackedReport& report, const v1::Facts& facts,
                              const v1::Period& period, bool is_shared);

// Sets the run's untracked use to the sum over its nodes.
void AddUpUntracked(v1::Run& run);

// These return the untracked CPU time, and the CPUs that are busy now. Both include ambiguous use.
double AllUntrackedSeconds(const v1::Untracked& untracked);
double AllUntrackedCpus(const v1::Untracked& untracked);

// True if there is enough untracked use for it to be some of the job's work.
bool HasUntrackedWork(const v1::Run& run);

// True if there is so much untracked use that the job's own figures are misleading.
bool HasMuchUntrackedWork(const v1::Run& run);

}  // namespace jobtop
