// Reads slurm.conf itself, for what Slurm's commands do not show or would ask the controller for.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace jobtop {

// Returns the value of each line that sets `key`, in the file at `path` and in those it includes.
std::vector<std::string> ValuesInSlurmConf(const std::string& path, absl::string_view key);

// Returns the first of the usual places that has a slurm.conf, or "".
std::string SlurmConfPath();

// Whether the text of a gres.conf sets AutoDetect for the host. Slurm then numbers the host's GPUs
// in the order of the PCI bus, and otherwise in the order of the files that gres.conf names.
bool DetectsGpus(absl::string_view gres_conf, const std::string& host);

// Returns ClusterName as Slurm spells it, or "" if slurm.conf is in none of its usual places.
std::string SlurmClusterName();

}  // namespace jobtop
