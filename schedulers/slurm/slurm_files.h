// The files to which Slurm writes a script's output.
#pragma once

#include "absl/strings/string_view.h"
#include "jobtop/v1/run.pb.h"

namespace jobtop {

// Sets the job's paths from the patterns given to --output and --error, such as "logs/%x-%j.out".
// `facts` must have the job's ids, names, working directory and script host. A path stays unknown
// if its pattern needs something that the facts lack.
void SetSlurmFiles(absl::string_view output, absl::string_view error, v1::Facts& facts);

}  // namespace jobtop
