#pragma once

#include <string>
#include <vector>

#include "jobtop/v1/advice.pb.h"
#include "jobtop/v1/run.pb.h"

namespace jobtop {

// Implements Scheduler::Directives, with #BSUB lines or, for an interactive job, options of bsub.
std::vector<std::string> LsfDirectives(const v1::Facts& facts, const v1::Change& change,
                                       const v1::Change& all);

// Implements Scheduler::ArrayDirectives.
std::vector<std::string> LsfArrayDirectives(const v1::Facts& facts,
                                            const std::vector<uint32_t>& tasks);

}  // namespace jobtop
