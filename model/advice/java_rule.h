#pragma once

#include "model/advice/rules.h"

namespace jobtop {

// For a job whose Java may have filled its heap, or whose options keep its request from shrinking.
MaybeFinding JavaHeap(const Evidence& evidence);

}  // namespace jobtop
