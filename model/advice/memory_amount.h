// Works out how much memory to ask for on one node.
#pragma once

#include "jobtop/v1/run.pb.h"
#include "model/advice/evidence.h"

namespace jobtop {

struct MemoryAmount {
  double bytes = 0;  // kMargin is included, and the amount is not rounded.
  // The -Xmx that must go with `bytes`, or Java would take too small a heap. 0 if none is needed.
  double java_heap_bytes = 0;
  double fewest_cores = 1;  // With fewer cores, a JVM would use a slower collector.
};

// Returns the amount for a node, from the job's need there and what it held. A language runtime can
// require more than it used, because it sizes its heap from the limit, or lets the heap grow to a
// ceiling that the user has set.
MemoryAmount AmountFor(const v1::Run& run, const NodeUse& use);

// Returns an -Xmx that is enough for a JVM with this runtime's memory peak.
double JavaHeapFor(const v1::Runtime& runtime);

}  // namespace jobtop
