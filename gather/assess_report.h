#pragma once

#include "gather/cluster.h"
#include "views/shown.h"

namespace jobtop {

// Adds grades and advice, in the syntax of each job's scheduler. For several runs, or if
// `recommend` is set, it also adds one request that fits them all.
void AssessReport(const Cluster& cluster, JobReport& report, bool recommend = false);

}  // namespace jobtop
