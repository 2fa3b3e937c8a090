#pragma once

#include "gather/cluster.h"
#include "model/report/report.h"

namespace jobtop {

// How the runs of a report came together.
enum class Selection {
  kById,    // The user named them, and so takes them to be alike.
  kByTime,  // They are all that a period or a file holds, and may be unrelated.
  kByKind,  // They are those of one kind, perhaps only one.
};

// Adds grades and advice, in the syntax of each job's scheduler. For several runs, or for a kind,
// it also adds one request for them all and the failed tasks of arrays. Those point into the runs.
void AssessReport(const Cluster& cluster, JobReport& report,
                  Selection selection = Selection::kById);

}  // namespace jobtop
