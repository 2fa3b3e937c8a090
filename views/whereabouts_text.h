// Where a job was when it hung or ran out of time, in its summary.
#pragma once

#include "jobtop/v1/run.pb.h"
#include "views/json_values.h"
#include "views/line.h"

namespace jobtop {

// Returns the sentences, the first of which starts with `lead`, and for a job that hung a few lines
// of its stacks. There are no lines if there is nothing to say.
Lines WhereaboutsLines(const v1::Run& run, const Line& lead, size_t columns);

// Sets `stalled_since_time`, `whereabouts` and `kept_stacks`, as far as they are known.
void PutWhereabouts(Json& object, const v1::Run& run);

}  // namespace jobtop
