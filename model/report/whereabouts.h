// Says in a sentence where a job was when it hung, or when its time ran out.
#pragma once

#include <optional>
#include <string>

#include "jobtop/v1/run.pb.h"

namespace jobtop {

struct Whereabouts {
  std::optional<double> stall_time;    // Empty if the job was still working.
  const v1::Stacks* stacks = nullptr;  // Points into the run. Null if the run came without any.
  std::string text;                    // Whole sentences, which are not escaped.
};

// Returns nothing for a run that neither stalled nor has stacks from before its time limit.
std::optional<Whereabouts> FindWhereabouts(const v1::Run& run);

// Returns the little of `stacks` that a summary has room for: the main threads of the ranks, or
// else of the job's other programs, with the few calls that say the most.
v1::Stacks BriefStacks(const v1::Stacks& stacks);

}  // namespace jobtop
