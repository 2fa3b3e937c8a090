// The rule java-heap.
#pragma once

#include "model/advice/rules.h"

namespace jobtop {

// Finds a failed job whose JVM may have filled its heap, or a completed job whose JVM options keep
// its memory request from shrinking.
MaybeFinding JavaHeap(const Evidence& evidence);

}  // namespace jobtop
