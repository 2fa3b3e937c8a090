#pragma once

#include <string>

#include "jobtop/v1/process.pb.h"
#include "model/process_folds.h"

namespace jobtop {

// The processes that a live view wants from the nodes.
struct ProcessRequest {
  v1::ProcessQuery query;
  std::string node;            // If this is not empty, only that node needs to answer the query.
  bool for_lists_too = false;  // Without this, nodes send no processes for a list of jobs.
  bool with_details = false;   // Nodes send a job's commands and phases even while it runs.
};

}  // namespace jobtop
