// How the ids of arrays, their tasks and the components of heterogeneous jobs relate, in the
// spellings of every scheduler: 40_1, 40[1], 40.1 and 17+1.
#pragma once

#include "absl/strings/string_view.h"
#include "jobtop/v1/run.pb.h"

namespace jobtop {

// The id of the array or the whole job that `id` is a part of. Any other id is returned as it is.
absl::string_view WholeJobId(absl::string_view id);

// Whether the facts are those of a task or a component, and not of a job that stands alone.
bool IsPartOfLargerJob(const v1::Facts& facts);

// Orders jobs by the numbers in the ids that users write, so that 40_9 comes before 40_10.
bool InDisplayOrder(const v1::Facts& a, const v1::Facts& b);

}  // namespace jobtop
