// Reads slurm.conf itself, for what Slurm's commands do not show or would ask the controller for.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace jobtop {

// Returns the value of each line that sets `key`, in the file at `path` and in those it includes.
std::vector<std::string> ValuesInSlurmConf(const std::string& path, absl::string_view key);

// Returns ClusterName as Slurm spells it, or "" if slurm.conf is in none of its usual places.
std::string SlurmClusterName();

}  // namespace jobtop
