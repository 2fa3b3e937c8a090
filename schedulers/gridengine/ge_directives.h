#pragma once

#include <string>
#include <vector>

#include "jobtop/v1/advice.pb.h"
#include "jobtop/v1/run.pb.h"

namespace jobtop {

// Implements Scheduler::Directives, with #$ lines or, for an interactive job, options of qrsh and
// qlogin.
std::vector<std::string> GeDirectives(const v1::Facts& facts, const v1::Change& change,
                                      const v1::Change& all);

}  // namespace jobtop
