// The objects that several JSON views hold.
#pragma once

#include <vector>

#include "jobtop/v1/process.pb.h"
#include "jobtop/v1/run.pb.h"
#include "model/report/live_snapshot.h"
#include "views/json_values.h"

namespace jobtop {

// Describes a run without its lists of nodes and steps.
Json JobObject(const v1::Run& run);

Json EventObject(const v1::Event& event, const v1::Run& run);
Json WarningObjects(const std::vector<LiveWarning>& warnings);

void PutAllocation(Json& object, const v1::Resources& allocation);
void PutProcess(Json& object, const v1::Process& process);

// Adds a frame's stale nodes and its warnings.
void PutFrameProblems(Json& object, const LiveSnapshot& snapshot);

// Sets "missing_nodes" to the nodes that any of the report's runs lacks.
void PutMissingNodes(Json& object, const JobReport& report);

}  // namespace jobtop
