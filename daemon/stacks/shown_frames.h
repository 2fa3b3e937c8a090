#pragma once

#include <vector>

#include "jobtop/probe/probe.pb.h"
#include "jobtop/v1/stack.pb.h"

namespace jobtop {

// Returns the frames that tell a programmer where a thread is, the innermost first. Of a call into
// MPI or another library of a known kind only the entry is left, so that threads which wait in the
// same call have equal frames. Python's frames replace those of its interpreter, and the code that
// starts a thread is left out.
std::vector<v1::Frame> ShownFrames(const probe::ThreadStack& thread);

}  // namespace jobtop
