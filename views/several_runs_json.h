#pragma once

#include "model/report/report.h"
#include "views/json_values.h"

namespace jobtop {

// What a report says of its runs together.
Json RecommendationObject(const Recommendation& recommendation);
Json ComparisonObject(const Comparison& comparison);
Json FailedTasksObject(const FailedTasks& array);

}  // namespace jobtop
