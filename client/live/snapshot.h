// Merging what nodes last said into one frame's data. Pure functions.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "client/live/process_request.h"
#include "gather/job_report.h"

namespace jobtop {

// Whether it is shown as a table of jobs: somebody's jobs, an array, or a heterogeneous job.
bool IsList(const JobQuestion& question);

Snapshot BuildSnapshot(const JobQuestion& question, const std::vector<NodeAnswer>& answers,
                       std::map<std::string, Silence> silences, const ProcessRequest& wish,
                       double time);

}  // namespace jobtop
