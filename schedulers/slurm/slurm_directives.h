#pragma once

#include <string>
#include <vector>

#include "jobtop/v1/advice.pb.h"
#include "jobtop/v1/run.pb.h"

namespace jobtop {

// Implements Scheduler::Directives, with #SBATCH lines or, for an interactive job, options of
// salloc and srun.
std::vector<std::string> SlurmDirectives(const v1::Facts& facts, const v1::Change& change,
                                         const v1::Change& all);

}  // namespace jobtop
