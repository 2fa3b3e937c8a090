// What `jobtop perflog` prints.
#pragma once

#include <string>

#include "jobtop/v1/admin_service.pb.h"
#include "views/json_values.h"

namespace jobtop {

// "on, every 5 min, to FILE", or "off".
std::string PerfLogState(const v1::PerfLogSettings& settings);

// A table, and the likely cause of each slow operation.
std::string PerfPeriodText(const v1::PerfPeriod& period);

Json PerfPeriodObject(const v1::PerfPeriod& period);

}  // namespace jobtop
