// Ranks, as the environments of their processes give them.
#pragma once

#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "jobtop/v1/process.pb.h"

namespace jobtop {

// The rank that two variables give. A size that cannot be right is left out.
std::optional<v1::Rank> RankInVariables(absl::string_view environment, const std::string& group,
                                        absl::string_view number_variable,
                                        absl::string_view size_variable);

// Whether a process of this name starts ranks. The scheduler may have given it a task's number, but
// it is no rank itself.
bool StartsRanks(absl::string_view process_name);

// The rank that an MPI launcher gave a process, unless that only repeats `of_scheduler`. Under
// mpirun the scheduler's rank is that of the launcher's own daemon.
std::optional<v1::Rank> ChooseRank(absl::string_view environment,
                                   std::optional<v1::Rank> of_scheduler);

}  // namespace jobtop
