// Works out which options a job gave, from what squeue says of its request and its allocation.
#pragma once

#include "jobtop/v1/run.pb.h"
#include "schedulers/values.h"

namespace jobtop {

// Fills in the job's tasks, and the forms in which it asked for CPUs, memory and GPUs. `fields`
// have squeue's names, and `facts` must have the job's allocation already.
void ReadRequestForms(const JobFields& fields, v1::Facts& facts);

}  // namespace jobtop
