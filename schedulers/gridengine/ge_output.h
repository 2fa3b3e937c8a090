// What Grid Engine's qstat, qhost and qconf print.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "schedulers/values.h"

namespace jobtop {

// `qstat -g t -r -xml`: one entry for each task that has started, and for each range that waits.
absl::StatusOr<std::vector<v1::Facts>> ParseGeListing(absl::string_view xml, double now);

// `qstat -j -xml`: what holds for all tasks of each job. The job id is its number alone, and the
// paths of its files still have variables in them.
absl::StatusOr<std::vector<v1::Facts>> ParseGeDetails(absl::string_view xml);

// `qhost -xml`.
absl::StatusOr<std::vector<SchedulerHost>> ParseGeHosts(absl::string_view xml);

// `task` is empty outside arrays.
void SetGeIds(absl::string_view number, absl::string_view task, v1::Facts& facts);

// What the job asked for with -l. Call it once its CPUs are known.
void AddGeResources(const JobFields& resources, v1::Facts& facts);

// Settles whether the job's memory is for each slot or for the whole job, by the output of
// `qconf -sc`. It does nothing if that does not list the job's resource.
void SettleGeMemoryScope(absl::string_view complexes, v1::Facts& facts);

// Replaces $JOB_ID and its like in the paths that ParseGeDetails gave, for one task that has
// started.
void ExpandGeFiles(v1::Facts& facts);

// Of a list such as "1-9:2,12".
uint32_t CountGeTasks(absl::string_view ranges);
bool HasGeTask(absl::string_view ranges, uint64_t task);

// In a resource list, k, m and g are powers of 1,000, and K, M and G of 1,024.
std::optional<uint64_t> ParseGeMemory(absl::string_view text);

// In the output of qconf. Values for single hosts follow the queue's own, and are left out.
std::string GeSetting(absl::string_view text, absl::string_view name);

}  // namespace jobtop
