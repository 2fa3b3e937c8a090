#pragma once

#include <string>
#include <vector>

#include "jobtop/v1/advice.pb.h"
#include "jobtop/v1/run.pb.h"

namespace jobtop {

// Implements Scheduler::Directives, with select= for a job that has it, and otherwise in Torque's
// form.
std::vector<std::string> PbsDirectives(const v1::Facts& facts, const v1::Change& change,
                                       const v1::Change& all);

// Implements Scheduler::ArrayDirectives, with -J for PBS and -t for Torque.
std::vector<std::string> PbsArrayDirectives(const v1::Facts& facts,
                                            const std::vector<uint32_t>& tasks);

}  // namespace jobtop
