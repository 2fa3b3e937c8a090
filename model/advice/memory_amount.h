// How much memory to ask for on one node.
#pragma once

#include "jobtop/v1/run.pb.h"
#include "model/advice/evidence.h"

namespace jobtop {

struct MemoryAmount {
  double bytes = 0;  // With the margin, and not rounded.
  // The -Xmx without which `bytes` would leave Java too small a heap. 0 if none is needed.
  double java_heap_bytes = 0;
  double fewest_cores = 1;  // With fewer, a runtime would work in another way.
};

// Works from what the job held and needed on the node. A language runtime can need more than it
// used, since it sizes its heap from the limit, or lets it grow to a ceiling that the user has set.
MemoryAmount AmountFor(const v1::Run& run, const NodeUse& use);

// The -Xmx that is enough for a JVM that used this much.
double JavaHeapFor(const v1::Runtime& runtime);

}  // namespace jobtop
