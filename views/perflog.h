// What `jobtop perflog` prints.
#pragma once

#include <string>

#include "jobtop/v1/admin_service.pb.h"
#include "views/json_values.h"

namespace jobtop {

// Describes the settings, as in "on, every 5m, to FILE" or "off".
std::string PerfLogState(const v1::PerfLogSettings& settings);

// A table of one period's operations, followed by the likely cause of each slow one.
std::string PerfPeriodText(const v1::PerfPeriod& period);

Json PerfPeriodObject(const v1::PerfPeriod& period);

}  // namespace jobtop
