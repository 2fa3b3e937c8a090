// Ranks, as the environments of their processes give them.
#pragma once

#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "jobtop/v1/process.pb.h"

namespace jobtop {

// Returns the rank that two variables give. A group size that cannot be right is left out.
std::optional<v1::Rank> RankInVariables(absl::string_view environment, const std::string& group,
                                        absl::string_view number_variable,
                                        absl::string_view size_variable);

// Returns whether a process of this name starts ranks. The scheduler may have given such a process
// a task's number, but it is not a rank itself.
bool StartsRanks(absl::string_view process_name);

// Returns the rank that an MPI launcher gave a process, or `of_scheduler` if there is none or both
// are the same. The launcher's comes first, because under mpirun the scheduler's rank is that of
// mpirun's own daemon.
std::optional<v1::Rank> ChooseRank(absl::string_view environment,
                                   std::optional<v1::Rank> of_scheduler);

}  // namespace jobtop
