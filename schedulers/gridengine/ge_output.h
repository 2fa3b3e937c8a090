// Parsers for what Grid Engine's qstat, qhost and qconf print.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "schedulers/values.h"

namespace jobtop {

// Parses `qstat -g t -r -xml` into an entry for each task that has started, and for each range of
// tasks that waits.
absl::StatusOr<std::vector<v1::Facts>> ParseGeListing(absl::string_view xml, double now);

// Parses `qstat -j -xml` into what holds for all tasks of each job. The job id is the job's number
// alone, and the paths of its files still have variables in them.
absl::StatusOr<std::vector<v1::Facts>> ParseGeDetails(absl::string_view xml);

// Parses `qhost -xml`.
absl::StatusOr<std::vector<SchedulerHost>> ParseGeHosts(absl::string_view xml);

// Sets the scheduler and the job's ids. `task` is empty outside arrays.
void SetGeIds(absl::string_view number, absl::string_view task, v1::Facts& facts);

// Adds what the job asked for with -l. `facts` must have the job's CPUs already.
void AddGeResources(const JobFields& resources, v1::Facts& facts);

// Works out from the output of `qconf -sc` whether the job's memory is for each slot or for the
// whole job. This does nothing if that output does not list the job's resource.
void ResolveGeMemoryScope(absl::string_view complexes, v1::Facts& facts);

// Replaces $JOB_ID and its like in the paths that ParseGeDetails gave, for one task that has
// started.
void ExpandGeFiles(v1::Facts& facts);

// These take a list of an array's tasks, such as "1-9:2,12".
uint32_t CountGeTasks(absl::string_view ranges);
bool HasGeTask(absl::string_view ranges, uint64_t task);

// Parses a size in a resource list, where k, m and g are powers of 1,000, and K, M and G of 1,024.
std::optional<uint64_t> ParseGeMemory(absl::string_view text);

// Returns a setting in the output of qconf, or "" if there is none. Values for single hosts follow
// the queue's own value, and are left out.
std::string GeSetting(absl::string_view text, absl::string_view name);

}  // namespace jobtop
