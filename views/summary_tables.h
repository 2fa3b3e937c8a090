// The tables of a verbose summary. Each is empty if it would have no rows.
#pragma once

#include <string>

#include "jobtop/v1/run.pb.h"

namespace jobtop {

std::string NodeTable(const v1::Run& run);
std::string StepTable(const v1::Run& run);
std::string CommandsTable(const v1::Run& run);

}  // namespace jobtop
