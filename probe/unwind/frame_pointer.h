#pragma once

#include "probe/unwind/stack_walker.h"

namespace jobtop {

// Walks a thread's whole stack, even if its frame pointer is unknown.
//
// The kernel does not tell the frame pointer of a sleeping thread. A function that was built
// without optimisation, or that has arrays of variable size, cannot be left without it, unless one
// of the inner calls has saved it. So this tries the places on the stack that look like the
// function's frame, and takes one only if the walk then reaches the start of the thread.
WalkedStack WalkWithAnyFramePointer(StackWalker& walker, const ThreadSnapshot& thread);

}  // namespace jobtop
