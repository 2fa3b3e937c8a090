// Asks a job's nodes for its stacks, and merges their answers.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "gather/job_plan.h"
#include "gather/tree/questions.h"
#include "model/report/stack_report.h"

namespace jobtop {

// The query that goes with a request for stacks. It tells the node the step, and lets the first
// fresh sample serve for the stacks too. Its one row is not used.
v1::ProcessQuery QueryForStacks();

// The request that has a tree take the stacks of a plan's jobs.
TreeRequest RequestForStacks(const JobPlan& plan);

// Merges the stacks of the report's runs, which were built from the same answers as `builder`.
// Nodes without stacks give warnings. Fails, with their reasons, if no node has taken any.
absl::StatusOr<StackReport> MergeStacks(const JobReport& report, const RunBuilder& builder);

}  // namespace jobtop
