// How a job's request divides its CPUs among cores, tasks and nodes.
#pragma once

#include <cstdint>

#include "jobtop/v1/part.pb.h"
#include "model/advice/evidence.h"

namespace jobtop {

// Returns how many hardware threads of each core the job's request counts as CPUs.
uint32_t ThreadsPerCore(const Evidence& evidence);

// Returns the fewest CPUs that one task takes.
uint32_t CpusOfTask(const Evidence& evidence);

// Returns the job's tasks divided by its nodes, rounded up. The result is at least 1.
uint32_t TasksPerNode(const Evidence& evidence);

// True if a job that asks for memory in this form may get less of it when it asks for fewer CPUs.
bool MayFollowCpus(v1::MemoryForm form);

}  // namespace jobtop
