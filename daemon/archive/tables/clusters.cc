#include "daemon/archive/tables/clusters.h"

#include <spdlog/spdlog.h>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/status.h"
#include "common/text.h"
#include "daemon/records/packing.h"
#include "gather/archive_client.h"

namespace jobtop {
namespace {

std::string ListOfNames(const Clusters& clusters) {
  return absl::StrJoin(clusters, ", ",
                       [](std::string* list, const auto& cluster) { *list += cluster.first; });
}

// Whether the cluster without a name is the one that `node` names.
absl::StatusOr<bool> IsNodesCluster(Database& database, ClusterId unnamed,
                                    const PushingNode& node) {
  ASSIGN_OR_RETURN(const int64_t has_parts,
                   database.Number("SELECT 1 FROM parts WHERE +cluster = ?1 LIMIT 1", {unnamed}));
  ASSIGN_OR_RETURN(const std::string name, NameInFacts(database, unnamed));
  return name.empty() ? has_parts == 0 || node.last_cluster == unnamed : name == node.cluster_name;
}

}  // namespace

absl::StatusOr<Clusters> ReadClusters(Database& database) {
  Clusters clusters;
  RETURN_IF_ERROR(database.Run("SELECT name, id FROM clusters", {}, [&](const Database::Row& row) {
    clusters.emplace(row.Text(0), row.Integer(1));
  }));
  return clusters;
}

absl::StatusOr<ClusterId> ChooseCluster(const Clusters& clusters, const std::string& name) {
  if (clusters.empty()) return kNoCluster;
  if (const auto found = clusters.find(name); found != clusters.end()) return found->second;
  // Slurm ignores the case of a cluster's name, and reports it in lower case.
  if (const auto found = clusters.find(absl::AsciiStrToLower(name)); found != clusters.end())
    return found->second;
  if (!name.empty()) {
    return absl::NotFoundError(
        absl::StrCat("it has no cluster called '", name,
                     "'; give --cluster with one of: ", ListOfNames(clusters)));
  }
  if (clusters.size() == 1) return clusters.begin()->second;
  return absl::InvalidArgumentError("it holds several clusters; give --cluster with one of: " +
                                    ListOfNames(clusters));
}

std::string LocalCluster(const Clusters& clusters, const std::string& own) {
  if (clusters.contains(own)) return own;
  if (clusters.contains(kUnnamedCluster)) return kUnnamedCluster;
  return own.empty() && clusters.size() == 1 ? clusters.begin()->first : "";
}

absl::StatusOr<ClusterId> AddCluster(Database& database, const std::string& name) {
  ASSIGN_OR_RETURN(const ClusterId last, database.Number("SELECT max(id) FROM clusters"));
  RETURN_IF_ERROR(database.Run("INSERT INTO clusters VALUES (?1, ?2)", {last + 1, name}));
  spdlog::info("adding the cluster '{}'", EscapeForTerminal(name));
  return last + 1;
}

absl::StatusOr<std::vector<std::string>> FindDesertedClusters(Database& database) {
  std::vector<std::string> names;
  RETURN_IF_ERROR(
      database.Run("SELECT name FROM clusters WHERE id NOT IN (SELECT cluster FROM nodes) AND "
                   "EXISTS (SELECT 1 FROM nodes) ORDER BY name",
                   {}, [&names](const Database::Row& row) { names.push_back(row.Text(0)); }));
  return names;
}

absl::StatusOr<std::string> NameInFacts(Database& database, ClusterId cluster) {
  std::string name;
  RETURN_IF_ERROR(
      database.Run("SELECT record FROM facts WHERE +cluster = ?1 ORDER BY end_time DESC LIMIT 100",
                   {cluster}, [&name](const Database::Row& row) {
                     if (v1::Facts facts; name.empty() && UnpackRecord(row.Bytes(0), facts).ok())
                       name = facts.cluster();
                   }));
  return name;
}

absl::StatusOr<ClusterId> ClusterOfNode(Database& database, const PushingNode& node,
                                        const std::string& configured_name, Clusters& clusters) {
  const bool is_named = !node.cluster_name.empty();
  if (!is_named && node.last_cluster) return *node.last_cluster;
  const std::string name = is_named ? node.cluster_name : kUnnamedCluster;
  if (const auto found = clusters.find(name); found != clusters.end()) return found->second;
  if (!is_named && !clusters.empty())
    return clusters.size() == 1 && !node.has_store_id ? clusters.begin()->second : kNoCluster;

  if (const auto unnamed = clusters.find(kUnnamedCluster); unnamed != clusters.end()) {
    const ClusterId id = unnamed->second;
    ASSIGN_OR_RETURN(const bool is_same, IsNodesCluster(database, id, node));
    if (is_same || name == configured_name) {
      RETURN_IF_ERROR(database.Run("UPDATE clusters SET name = ?1 WHERE id = ?2", {name, id}));
      spdlog::info("the cluster '{}' is now called '{}'", kUnnamedCluster, EscapeForTerminal(name));
      clusters.erase(unnamed);
      return clusters[name] = id;
    }
  }
  ASSIGN_OR_RETURN(const ClusterId id, AddCluster(database, name));
  return clusters[name] = id;
}

}  // namespace jobtop
