// Shows which commands ran when.
#pragma once

#include <cstddef>

#include "jobtop/v1/run.pb.h"
#include "views/json_values.h"
#include "views/line.h"

namespace jobtop {

// A table of the run's phases, at most `width` wide. A run of one phase, or of only a few seconds,
// gets no lines.
Lines PhaseLines(const v1::Run& run, size_t width);

// Sets "phases", unless they are unknown.
void PutPhases(Json& object, const v1::Run& run);

}  // namespace jobtop
