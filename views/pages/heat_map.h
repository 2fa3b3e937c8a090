#pragma once

#include "jobtop/v1/run.pb.h"
#include "views/json_values.h"

namespace jobtop {

// The run's nodes, each with a few figures and its strips over one common stretch of time.
Json HeatMapObject(const v1::Run& run);

}  // namespace jobtop
