// Turns the snapshot of a process into the calls of its threads, which have no names yet.
#pragma once

#include "jobtop/probe/probe.pb.h"
#include "probe/snapshot/process_snapshot.h"

namespace jobtop {

// Gives each thread only a frame with the name of the module that it is in. It opens no file.
probe::ProcessStacks InnermostCalls(const ProcessSnapshot& process);

// Opens the process's modules, so call it only as the process's owner.
probe::ProcessStacks Unwind(const ProcessSnapshot& process);

}  // namespace jobtop
