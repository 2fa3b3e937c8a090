// The scheduling priority of the daemon's threads.
#pragma once

namespace jobtop {

// The unit raises the daemon's priority so that the sampler wakes at once on a busy node. If it is
// raised, this call gives the calling thread a short time slice, to the same end. After
// this call, the threads and programs that the calling thread starts have the normal priority, so
// that serving callers never outranks sampling or the jobs.
void KeepRaisedPriorityToThisThread();

}  // namespace jobtop
