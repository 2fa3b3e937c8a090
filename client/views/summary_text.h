#pragma once

#include <string>

#include "client/views/shown.h"

namespace jobtop {

// What each run of the report used. Earlier attempts get a line each, or all that the latest gets.
std::string SummaryText(const JobReport& report, bool all_attempts);

}  // namespace jobtop
