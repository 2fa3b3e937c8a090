// The clusters of an archive, and how a request or a node is matched to one.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "daemon/archive/tables/schema.h"
#include "daemon/records/database.h"

namespace jobtop {

using Clusters = std::map<std::string, ClusterId>;

absl::StatusOr<Clusters> ReadClusters(Database& database);

// The cluster that a request is about. `name` is empty if the request names none. An archive that
// has no cluster yet gives kNoCluster. The errors are InvalidArgument and NotFound, and are worded
// for the user.
absl::StatusOr<ClusterId> ChooseCluster(const Clusters& clusters, const std::string& name);

// The cluster whose scheduler this host's commands ask by default, or "" if the archive lacks it.
// `own` is what this host calls its cluster.
std::string LocalCluster(const Clusters& clusters, const std::string& own);

absl::StatusOr<ClusterId> AddCluster(Database& database, const std::string& name);

// The clusters whose nodes have all gone over to another, as they do when archive.cluster is
// changed.
absl::StatusOr<std::vector<std::string>> FindDesertedClusters(Database& database);

// What the scheduler called the cluster in the latest facts of it, or "" if those do not say.
absl::StatusOr<std::string> NameInFacts(Database& database, ClusterId cluster);

// What is known of a node that pushes.
struct PushingNode {
  std::string cluster_name;               // Empty if the node does not say.
  std::optional<ClusterId> last_cluster;  // Where the node's earlier pushes went.
  bool has_store_id = false;  // A node that sends this id also names its cluster if it can.
};

// The cluster that a node's records belong to, which is added to the database and to `clusters` if
// it is new. The cluster without a name takes the node's name for it, if the two are evidently the
// same. `configured_name` is archive.cluster on this host, and says that they are. Returns
// kNoCluster if the node must first be told its cluster's name.
absl::StatusOr<ClusterId> ClusterOfNode(Database& database, const PushingNode& node,
                                        const std::string& configured_name, Clusters& clusters);

}  // namespace jobtop
