// What `jobtop node` prints.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "jobtop/v1/load.pb.h"
#include "model/report/report.h"

namespace jobtop {

struct ShownNode {
  std::string name;
  double time = 0;
  bool has_all_users = false;
  std::vector<AssessedRun> jobs;     // Each run has only this node, and they are in display order.
  std::optional<v1::NodeLoad> load;  // Empty unless the caller may see it.
};

// Without `verbose`, the processes of services that use next to nothing are only counted.
std::string NodeText(const ShownNode& shown, bool verbose, size_t width);
std::string NodeJson(const ShownNode& shown);

}  // namespace jobtop
