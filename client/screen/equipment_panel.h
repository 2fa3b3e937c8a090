#pragma once

#include "jobtop/v1/run.pb.h"
#include "views/line.h"

namespace jobtop {

// A meter for each GPU, and a line for power and traffic. Empty where there is none of them.
Lines EquipmentPanel(const v1::Equipment& equipment, size_t width);

}  // namespace jobtop
