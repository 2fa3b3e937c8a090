// A job's GPUs, in words and in JSON.
#pragma once

#include <string>
#include <vector>

#include "jobtop/v1/run.pb.h"
#include "views/json_values.h"

namespace jobtop {

// Each of these returns one line of a summary, or "" if there is nothing to say: how many GPUs
// worked, and what they did inside. The text is not escaped for a terminal.
std::string GpusText(const v1::Run& run);
std::string GpuActivityText(const v1::Run& run);

// A table with a row for each GPU, or "" if the run has none.
std::string GpuTable(const v1::Run& run);

Json GpuObject(const v1::Gpu& gpu, double wall_seconds);

// Adds the keys about all the run's GPUs together.
void PutGpuUse(Json& object, const v1::Run& run);

}  // namespace jobtop
