// Stacks as JSON. The keys are a public interface, which docs/json.md describes.
#pragma once

#include <string>

#include "model/report/stack_report.h"
#include "views/json_values.h"

namespace jobtop {

// One element of `groups`, without the keys that say of which job and moment it is.
Json StackGroupObject(const v1::StackGroup& group);

// What `jobtop stack` prints. `all_threads` is as for ChooseStackGroups.
std::string StackReportJson(const StackReport& report, bool all_threads);

}  // namespace jobtop
