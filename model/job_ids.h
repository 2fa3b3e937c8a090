// Relates the ids of array tasks and of heterogeneous jobs' components to the id of the whole job,
// in every scheduler's spelling: 40_1, 40[1], 40.1 and 17+1.
#pragma once

#include "absl/strings/string_view.h"
#include "jobtop/v1/run.pb.h"

namespace jobtop {

// Returns the id of the array or heterogeneous job to which `id` belongs. Any other id is returned
// as it is.
absl::string_view WholeJobId(absl::string_view id);

// True if the facts describe a task or a component, and not a job that stands alone.
bool IsPartOfLargerJob(const v1::Facts& facts);

// Orders jobs by the numbers in the ids that users write, so that 40_9 comes before 40_10.
bool InDisplayOrder(const v1::Facts& a, const v1::Facts& b);
bool IsEarlierId(absl::string_view a, absl::string_view b);

}  // namespace jobtop
