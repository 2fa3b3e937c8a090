#include "daemon/archive/tables/periods.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "common/status.h"
#include "daemon/archive/tables/record_rows.h"

namespace jobtop {
namespace {

// A period's start moves on as the node's store is pruned, so the period extends whichever stored
// one contains that start.
void ExtendPeriods(const NodePeriod& period, std::vector<NodePeriod>& stored) {
  const auto found = std::ranges::find_if(stored, [&period](const NodePeriod& each) {
    return each.name == period.name && each.start_time <= period.start_time &&
           each.end_time >= period.start_time;
  });
  if (found == stored.end())
    stored.push_back(period);
  else
    found->end_time = std::max(found->end_time, period.end_time);
}

absl::Status EndWaits(Database& database, ClusterId cluster, const PeriodsOfNodes& periods,
                      const std::set<std::string>& short_names, std::set<std::string>& changed) {
  std::map<std::string, double> reported_time;
  for (const auto& [node, list] : periods) {
    for (const NodePeriod& period : list)
      reported_time[node] = std::max(reported_time[node], period.end_time);
  }
  std::set<std::string> awaited_nodes;
  RETURN_IF_ERROR(database.RunForKeys(
      "SELECT node, job_id, end_time FROM awaited WHERE +cluster = ?1 AND node IN ({})", {cluster},
      short_names, [&](const Database::Row& row) {
        if (row.Real(2) > reported_time[row.Text(0)]) return;
        awaited_nodes.insert(row.Text(0));
        changed.insert(row.Text(1));
      }));
  for (const std::string& node : awaited_nodes) {
    RETURN_IF_ERROR(
        database.Run("DELETE FROM awaited WHERE node = ?1 AND +cluster = ?2 AND end_time <= ?3",
                     {node, cluster, reported_time[node]}));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<PeriodsOfNodes> ReadPeriods(Database& database, ClusterId cluster,
                                           const std::set<std::string>& short_names,
                                           double since_time) {
  PeriodsOfNodes periods;
  RETURN_IF_ERROR(database.RunForKeys(
      "SELECT node, name, start_time, end_time FROM periods WHERE +cluster = ?1 AND end_time >= ?2 "
      "AND node IN ({})",
      {cluster, since_time}, short_names, [&periods](const Database::Row& row) {
        periods[row.Text(0)].push_back(
            {.name = row.Text(1), .start_time = row.Real(2), .end_time = row.Real(3)});
      }));
  for (auto& [node, list] : periods) std::ranges::sort(list, {}, &NodePeriod::start_time);
  return periods;
}

absl::Status AddPeriods(Database& database, ClusterId cluster,
                        const std::vector<const v1::NodeInfo*>& nodes,
                        std::set<std::string>& changed) {
  std::set<std::string> short_names;
  for (const v1::NodeInfo* node : nodes) short_names.insert(ShortName(node->name()));
  ASSIGN_OR_RETURN(const PeriodsOfNodes before,
                   ReadPeriods(database, cluster, short_names, -INFINITY));
  PeriodsOfNodes after = before;
  for (const v1::NodeInfo* node : nodes) {
    for (const v1::Period& period : node->complete_periods()) {
      if (period.end_time() < period.start_time()) continue;
      ExtendPeriods(
          {.name = node->name(), .start_time = period.start_time(), .end_time = period.end_time()},
          after[ShortName(node->name())]);
    }
  }
  std::vector<Database::Values> rows;
  for (const auto& [node, list] : after) {
    const auto old = before.find(node);
    for (size_t i = 0; i < list.size(); ++i) {
      const bool is_new = old == before.end() || i >= old->second.size();
      if (is_new || old->second[i].end_time != list[i].end_time)
        rows.push_back({node, list[i].name, cluster, list[i].start_time, list[i].end_time});
    }
  }
  RETURN_IF_ERROR(
      database.RunOver(absl::StrCat("INSERT INTO periods VALUES {} ", kOnPeriodsConflict), rows));
  return EndWaits(database, cluster, after, short_names, changed);
}

}  // namespace jobtop
