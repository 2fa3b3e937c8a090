#pragma once

#include "gather/cluster.h"
#include "model/report/report.h"

namespace jobtop {

// How the runs of a report came together.
enum class Selection {
  kById,    // The user named the runs, and so takes them to be alike.
  kByTime,  // The runs are all those of a period or a file, and may be unrelated.
  kByKind,  // The runs are those of one kind of job, perhaps only one.
};

// Adds grades and advice, in the syntax of each job's scheduler. For several runs, or for a kind of
// job, it also adds one request for them all, and lists the failed tasks of arrays. Both of those
// point into the report's runs.
void AssessReport(const Cluster& cluster, JobReport& report,
                  Selection selection = Selection::kById);

}  // namespace jobtop
