#pragma once

#include <string>
#include <vector>

#include "jobtop/v1/advice.pb.h"
#include "jobtop/v1/run.pb.h"

namespace jobtop {

// With select= for a job that has it, and otherwise in Torque's form.
std::vector<std::string> PbsDirectives(const v1::Facts& facts, const v1::Change& change,
                                       const v1::Change& all);

}  // namespace jobtop
