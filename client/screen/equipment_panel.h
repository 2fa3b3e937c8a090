#pragma once

#include "jobtop/v1/run.pb.h"
#include "views/line.h"

namespace jobtop {

// Draws a meter for each GPU, and one line for power and network traffic. The result is empty if
// the job has none of these.
Lines EquipmentPanel(const v1::Run& run, size_t width);

}  // namespace jobtop
