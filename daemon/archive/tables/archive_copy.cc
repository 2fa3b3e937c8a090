#include "daemon/archive/tables/archive_copy.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <deque>

#include "absl/strings/str_cat.h"
#include "common/clock.h"
#include "common/status.h"
#include "daemon/archive/tables/clusters.h"
#include "daemon/archive/tables/record_rows.h"
#include "daemon/records/packing.h"
#include "gather/archive_client.h"

namespace jobtop {
namespace {

using ClusterMap = std::map<ClusterId, ClusterId>;  // From the source's ids to the target's.

constexpr size_t kRowsOfCopy = 1024;

// The cluster without a name is the one that nodes have named in the target, if any.
absl::StatusOr<ClusterMap> CopyClusters(Database& source, Database& target,
                                        const std::string& configured_cluster) {
  ASSIGN_OR_RETURN(const Clusters from, ReadClusters(source));
  ASSIGN_OR_RETURN(const Clusters to, ReadClusters(target));
  ClusterMap ids;
  for (const auto& [name, id] : from) {
    auto found = to.find(name);
    if (found == to.end() && name == kUnnamedCluster) {
      ASSIGN_OR_RETURN(const std::string in_facts, NameInFacts(source, id));
      found = to.find(to.contains(configured_cluster) ? configured_cluster : in_facts);
    }
    ASSIGN_OR_RETURN(ids[id], found == to.end() ? AddCluster(target, name) : found->second);
  }
  return ids;
}

// The source may have gone on since an earlier copy, so its row wins where that is the later one.
const char* OnConflictIn(const std::string& table) {
  if (table == kPartsTable.name) return kOnPartsConflict;
  if (table == "periods") return kOnPeriodsConflict;
  if (table == "losses") return kOnLossesConflict;
  if (table == "deliveries")
    return "ON CONFLICT (name, channel, is_dry) DO UPDATE SET due_time = NULL, sent_time = "
           "excluded.sent_time WHERE excluded.sent_time IS NOT NULL";
  return "ON CONFLICT DO NOTHING";
}

// Copies the rows of one table, by the names and types that the source gives its columns.
class TableCopy {
 public:
  TableCopy(Database& target, std::string table, const ClusterMap& clusters, double now)
      : target_(target), table_(std::move(table)), clusters_(clusters), now_(now) {}

  absl::StatusOr<int64_t> CopyFrom(Database& source) && {
    RETURN_IF_ERROR(source.Run(absl::StrCat("PRAGMA table_info(", table_, ")"), {},
                               [this](const Database::Row& row) {
                                 names_.push_back(row.Text(1));
                                 types_.push_back(row.Text(2));
                               }));
    absl::Status written;
    RETURN_IF_ERROR(source.Run("SELECT * FROM " + table_, {}, [&](const Database::Row& row) {
      if (!written.ok()) return;
      Add(row);
      if (rows_.size() == kRowsOfCopy) written = Flush();
    }));
    RETURN_IF_ERROR(written);
    RETURN_IF_ERROR(Flush());
    return count_;
  }

 private:
  int Column(absl::string_view name) const {
    return static_cast<int>(std::ranges::find(names_, name) - names_.begin());
  }

  void Add(const Database::Row& row) {
    const ClusterId old_cluster = row.Integer(Column("cluster"));
    const ClusterId cluster =
        clusters_.contains(old_cluster) ? clusters_.at(old_cluster) : kNoCluster;
    Database::Values& values = rows_.emplace_back();
    for (int i = 0; i < std::ssize(names_); ++i) {
      if (names_[i] == "cluster") {
        values.emplace_back(cluster);
      } else if (names_[i] == "store" && row.Bytes(i) == absl::StrCat(old_cluster)) {
        values.emplace_back(texts_.emplace_back(absl::StrCat(cluster)));
      } else if (types_[i] == "BLOB") {
        values.emplace_back(texts_.emplace_back(row.Bytes(i)));
      } else {
        values.push_back(types_[i] == "REAL" ? Database::Value(row.RealOrNull(i))
                                             : Database::Value(row.IntegerOrNull(i)));
      }
    }
    for (const MonthlyTable& monthly : kMonthlyTables) {
      if (table_ == monthly.name) month_keys_.push_back(row.Real(Column(monthly.column)));
    }
    if (table_ != kRunsTable.name && table_ != kFactsTable.name) return;
    job_ids_[cluster].insert(row.Text(Column("job_id")));
    if (table_ == kFactsTable.name)
      facts_[{cluster, row.Text(Column("job_id")), row.Real(Column("start_time"))}] =
          row.Text(Column("record"));
  }

  // A job that is in both archives may have more records in the two together than in either.
  absl::Status MarkJobsInBoth(ClusterId cluster, const std::set<std::string>& job_ids) {
    std::set<std::string> in_both;
    RETURN_IF_ERROR(target_.RunForKeys(
        "SELECT job_id FROM runs WHERE +cluster = ?1 AND job_id IN ({})", {cluster}, job_ids,
        [&in_both](const Database::Row& row) { in_both.insert(row.Text(0)); }));
    return MarkChanged(target_, cluster, in_both, now_);
  }

  // Either archive may know more than the other about how a job ended.
  absl::Status MergeFactsInBoth(ClusterId cluster, const std::set<std::string>& job_ids) {
    std::vector<v1::Facts> differing;
    const auto compare = [&](const Database::Row& row) {
      const auto own = facts_.find({cluster, row.Text(0), row.Real(1)});
      v1::Facts facts;
      if (own != facts_.end() && own->second != row.Bytes(2) &&
          UnpackRecord(own->second, facts).ok())
        differing.push_back(std::move(facts));
    };
    RETURN_IF_ERROR(target_.RunForKeys(
        "SELECT job_id, start_time, record FROM facts WHERE +cluster = ?1 AND job_id IN ({})",
        {cluster}, job_ids, compare));
    for (const v1::Facts& facts : differing)
      RETURN_IF_ERROR(MergeIntoFacts(target_, cluster, facts, Prevailing::kStoredFacts));
    return absl::OkStatus();
  }

  absl::Status Write() {
    for (const auto& [cluster, job_ids] : job_ids_) {
      RETURN_IF_ERROR(table_ == kFactsTable.name ? MergeFactsInBoth(cluster, job_ids)
                                                 : MarkJobsInBoth(cluster, job_ids));
    }
    for (const MonthlyTable& monthly : kMonthlyTables) {
      if (table_ == monthly.name)
        RETURN_IF_ERROR(target_.AddMonths(table_, monthly.units_per_second, month_keys_));
    }
    return target_.RunOver(
        absl::StrCat("INSERT INTO ", table_, " VALUES {} ", OnConflictIn(table_)), rows_);
  }

  absl::Status Flush() {
    constexpr double kLogSeconds = 10;
    RETURN_IF_ERROR(target_.Transact([this] { return Write(); }));
    count_ += std::ssize(rows_);
    rows_.clear();
    texts_.clear();
    month_keys_.clear();
    job_ids_.clear();
    facts_.clear();
    if (Uptime() >= log_uptime_ + kLogSeconds) {
      log_uptime_ = Uptime();
      spdlog::info("copied {} {} so far", count_, table_);
    }
    return absl::OkStatus();
  }

  Database& target_;
  const std::string table_;
  const ClusterMap& clusters_;
  const double now_;
  std::vector<std::string> names_;
  std::vector<std::string> types_;
  int64_t count_ = 0;
  double log_uptime_ = Uptime();

  std::vector<Database::Values> rows_;
  std::deque<std::string> texts_;  // What rows_ point into.
  std::vector<double> month_keys_;
  std::map<ClusterId, std::set<std::string>> job_ids_;
  std::map<std::tuple<ClusterId, std::string, double>, std::string> facts_;  // The packed records.
};

absl::Status CopyState(Database& source, Database& target) {
  int64_t position = 0;
  std::string clock;
  RETURN_IF_ERROR(
      source.Run("SELECT feed_position, clock FROM archive", {}, [&](const Database::Row& row) {
        position = row.Integer(0);
        clock = row.Text(1);
      }));
  RETURN_IF_ERROR(
      target.Run("UPDATE archive SET feed_position = ?1 WHERE feed_position < ?1", {position}));
  return target.Run("UPDATE archive SET clock = ?1 WHERE clock IS NULL", {clock});
}

}  // namespace

absl::StatusOr<int64_t> CopyTables(Database& source, Database& target,
                                   const std::string& configured_cluster, double now) {
  ClusterMap clusters;
  const auto begin = [&] {
    ASSIGN_OR_RETURN(clusters, CopyClusters(source, target, configured_cluster));
    return CopyState(source, target);
  };
  RETURN_IF_ERROR(target.Transact(begin));
  int64_t runs = 0;
  // Records come before what refers to them. Bookmarks come last, so that nodes take nothing for
  // stored that has not been copied.
  for (const std::string table :
       {"parts", "facts", "periods", "runs", "changed", "awaited", "unsettled", "damaged", "losses",
        "watched", "alerts", "deliveries", "mail_refusals", "nodes"}) {
    ASSIGN_OR_RETURN(const int64_t rows, TableCopy(target, table, clusters, now).CopyFrom(source));
    if (table == kRunsTable.name) runs = rows;
  }
  return runs;
}

}  // namespace jobtop
