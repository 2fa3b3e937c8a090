#pragma once

#include "model/report/report.h"
#include "views/json_values.h"

namespace jobtop {

// Adds what a report says of its runs together: the recommendation, and the failed tasks of arrays.
void PutSeveralRuns(Json& object, const JobReport& report);

}  // namespace jobtop
