// Writes a planned request as a v1::Change, in the form in which the job asked: for example, memory
// for each CPU if the job's request had that.
#pragma once

#include <cstdint>

#include "jobtop/v1/advice.pb.h"
#include "model/advice/evidence.h"
#include "model/advice/request_plan.h"

namespace jobtop {

// Returns the GPUs that the job would have on each node with the suggested request.
uint32_t GpusPerNode(const Evidence& evidence, const RequestPlan& plan);

// Adds the suggested nodes, tasks and CPUs to `change`. It also adds the memory if the new shape
// alone would give the job too little, or more than its queue allows, or if the job is to stop
// asking for whole nodes.
void AddShape(const Evidence& evidence, const RequestPlan& plan, v1::Change& change);

// Adds the suggested memory to `change`, with the Java heap that has to go with it.
void AddMemory(const Evidence& evidence, const RequestPlan& plan, v1::Change& change);

}  // namespace jobtop
