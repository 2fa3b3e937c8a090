// What a job's script says to its scheduler.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "model/scheduler_traits.h"

namespace jobtop {

// Returns the words of a line of options after the scheduler's prefix, without their quotes and
// without any comment. The result is empty for any other line.
std::vector<std::string> DirectiveWords(absl::string_view line, const SchedulerTraits& scheduler);

// Returns the name that the lines of a script give to its job, if they give one.
std::optional<std::string> JobNameInScript(const std::vector<std::string>& lines,
                                           const SchedulerTraits& scheduler);

}  // namespace jobtop
