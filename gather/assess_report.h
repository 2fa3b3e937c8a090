#pragma once

#include "gather/cluster.h"
#include "model/job_kinds.h"
#include "model/report/report.h"

namespace jobtop {

// How the runs of a report came together.
enum class Selection {
  kById,    // The user named the runs, and so takes them to be alike.
  kByTime,  // The runs are all those of a period or a file, and may be unrelated.
  kByKind,  // The runs are those of one kind of job, perhaps only one.
};

JobKind KindOfRun(const v1::Run& run);

// Adds a run's grade and advice, in the syntax of the job's scheduler.
void AssessRun(const Cluster& cluster, AssessedRun& shown);

// For several runs, or for a kind of job, adds to the report one request for them all, and the
// failed tasks of arrays. Two named jobs of one kind are also compared.
void JudgeTogether(const Cluster& cluster, const RunReader& runs, Selection selection,
                   JobReport& report);

// Does both for a report that holds its runs, which the user has named.
void AssessReport(const Cluster& cluster, JobReport& report);

}  // namespace jobtop
