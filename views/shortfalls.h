// The archive's reasons why a report may lack jobs. They go inside pages and JSON, because those
// are often saved by a timer and read when standard error is long gone.
#pragma once

#include <string>
#include <vector>

#include "jobtop/v1/archive_service.pb.h"
#include "views/json_values.h"

namespace jobtop {

// Sets the key "shortfalls", unless there are none.
void PutShortfalls(Json& object, const std::vector<v1::Shortfall>& shortfalls);

}  // namespace jobtop
