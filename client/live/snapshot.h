// Pure functions that merge the nodes' latest answers into the data of one frame.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "client/live/process_request.h"
#include "gather/job_report.h"
#include "model/report/live_snapshot.h"

namespace jobtop {

// Whether the question is shown as a table of jobs. That is so for somebody's jobs, for an array,
// and for a heterogeneous job.
bool IsList(const JobQuestion& question);

LiveSnapshot BuildSnapshot(const JobQuestion& question, const std::vector<NodeAnswer>& answers,
                           std::map<std::string, SilentNode> silences,
                           const ProcessRequest& request, double time);

}  // namespace jobtop
