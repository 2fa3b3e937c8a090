// Works out which options a job gave, from what squeue says of its request and its allocation.
#pragma once

#include <array>

#include "jobtop/v1/run.pb.h"
#include "schedulers/values.h"

namespace jobtop {

// The fields that ReadRequestForms reads.
inline constexpr auto kFieldsOfRequest = std::to_array<absl::string_view>(
    {"MinCpus", "MinMemory", "NTPerCore", "NTPerNode", "NumTasks", "Threads", "cpus-per-task",
     "cpus-per-tres", "mem-per-tres", "tres-alloc", "tres-per-job", "tres-per-node",
     "tres-per-socket", "tres-per-task"});

// Fills in the job's tasks, and the forms in which it asked for CPUs, memory and GPUs. `fields`
// have squeue's names, and `facts` must have the job's allocation already.
void ReadRequestForms(const JobFields& fields, v1::Facts& facts);

}  // namespace jobtop
