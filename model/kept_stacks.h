// The stacks that nodes took unasked, on their way from parts into a run.
#pragma once

#include <vector>

#include "jobtop/v1/run.pb.h"
#include "model/node_answers.h"

namespace jobtop {

using KeptStacks = google::protobuf::RepeatedPtrField<v1::Stacks>;

// Adds the stacks of other nodes to `total`, which has at most one entry for each reason.
void AddKeptStacks(const KeptStacks& addend, KeptStacks& total);

// Sets the run's kept stacks to those that `answers` hold of its parts. Of two copies of a part,
// the first prevails. Stacks of a hang are left out unless the whole run has stalled.
void FillKeptStacks(const std::vector<NodeAnswer>& answers, v1::Run& run);

// Whether `answers` hold the final record of each of the run's parts.
bool HoldsClosedPartsOf(const std::vector<NodeAnswer>& answers, const v1::Run& run);

// Returns the run's stacks that were kept for this reason, or null.
const v1::Stacks* FindKeptStacks(const v1::Run& run, v1::StackReason reason);

// Removes the stacks from the parts of a report, for a caller that has not asked for them.
void WithholdKeptStacks(v1::NodeReport& report);

}  // namespace jobtop
