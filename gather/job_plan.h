#pragma once

#include <string>
#include <vector>

#include "gather/job_report.h"
#include "rpc/fan_out.h"

namespace jobtop {

// Which nodes to ask about which jobs.
struct JobPlan {
  JobQuestion question;
  std::string step;  // Empty unless the id named a step.
  std::vector<NodeAddress> nodes;
  std::vector<v1::JobSelector> selector_of_node;
};

}  // namespace jobtop
