// Python's own frames, from py-spy.
#pragma once

#include <sys/types.h>

#include "absl/strings/string_view.h"
#include "jobtop/probe/probe.pb.h"

namespace jobtop {

// Whether one of the threads is in Python's interpreter.
bool RunsPython(const probe::ProcessStacks& stacks);

// Sets the threads' python_frames, or else the problem. It runs the py-spy that PATH gives for at
// most `seconds`, in the mode that does not stop the process. Call it only as the process's owner.
void AddPythonFrames(pid_t pid, double seconds, probe::ProcessStacks& stacks);

// Sets the threads' python_frames from the output of `py-spy dump --json`, and returns whether
// that was understood.
bool ApplyPySpyDump(absl::string_view json, probe::ProcessStacks& stacks);

}  // namespace jobtop
