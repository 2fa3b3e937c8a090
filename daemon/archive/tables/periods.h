// The periods for which the archive has every part of a node. A node that has no part of a job in
// such a period was idle, and otherwise it is missing. The archive then awaits its next period.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "daemon/archive/tables/schema.h"
#include "daemon/records/database.h"
#include "jobtop/v1/node_service.pb.h"

namespace jobtop {

struct NodePeriod {
  std::string name;  // The node's own name, which may have a domain.
  double start_time = 0;
  double end_time = 0;
};

// The key is the node's ShortName.
using PeriodsOfNodes = std::map<std::string, std::vector<NodePeriod>>;

// Reads the periods that ended at or after `since_time`.
absl::StatusOr<PeriodsOfNodes> ReadPeriods(Database& database, ClusterId cluster,
                                           const std::set<std::string>& short_names,
                                           double since_time);

// Stores the nodes' periods, and adds the jobs that were awaiting them to `changed`.
absl::Status AddPeriods(Database& database, ClusterId cluster,
                        const std::vector<const v1::NodeInfo*>& nodes,
                        std::set<std::string>& changed);

}  // namespace jobtop
