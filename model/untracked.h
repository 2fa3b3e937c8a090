// What a job's owner ran beside the job.
#pragma once

#include "jobtop/v1/node_service.pb.h"
#include "jobtop/v1/run.pb.h"

namespace jobtop {

// The scheduler and the job id of the parts that hold such processes.
inline constexpr const char* kUntracked = "untracked";

// Whether it is such a part, and too small to be worth keeping.
bool IsTrivialUntracked(const v1::Part& part);

// The share of a node's report that falls within the job, which ran during `period`.
v1::Untracked UntrackedDuring(const v1::UntrackedReport& report, const v1::Facts& facts,
                              const v1::Period& period, bool is_shared);

// Sums the nodes' figures.
void AddUpUntracked(v1::Run& run);

// Ambiguous use counts in each of these.
double AllUntrackedSeconds(const v1::Untracked& untracked);
double AllUntrackedCpus(const v1::Untracked& untracked);

// Whether there is enough to be some of the job's work, and enough to make its figures mislead.
bool HasUntrackedWork(const v1::Run& run);
bool HasMuchUntrackedWork(const v1::Run& run);

}  // namespace jobtop
