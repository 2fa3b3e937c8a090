#include "daemon/archive/tables/upgrade.h"

#include <spdlog/spdlog.h>

#include "absl/strings/str_cat.h"
#include "common/clock.h"
#include "common/status.h"
#include "daemon/archive/tables/record_rows.h"
#include "daemon/archive/tables/unsettled_runs.h"
#include "daemon/records/age_clock.h"
#include "daemon/records/packing.h"
#include "gather/archive_client.h"
#include "model/untracked.h"

namespace jobtop {
namespace {

// Format 2 has one cluster, and no name for it.
constexpr ClusterId kOnlyCluster = 1;
constexpr int kRowsOfMove = 1000;

// A record that cannot be read is moved as it is, and so stays damaged.
absl::Status MoveParts(Database& database, double now) {
  std::vector<PartRow> parts;
  std::set<std::string> changed;
  int64_t last_id = 0;
  const auto convert = [&](const Database::Row& row) {
    last_id = row.Integer(0);
    const std::string filed_under = row.Text(1);
    v1::Part part;
    const bool is_readable = ParseRecord(row.Bytes(9), part).ok() &&
                             static_cast<int64_t>(part.sequence()) == row.Integer(3);
    if (!is_readable) {
      part.Clear();
      part.set_boot_id(row.Text(2));
    }
    // Format 2 has no GPUs in its index of runs.
    const bool has_gpus = !part.equipment().gpus().empty();
    PartRow& moved = parts.emplace_back(PartRow::Of(std::move(part), filed_under));
    if (!is_readable) {
      moved.sequence = row.Integer(3);
      moved.job_id = row.Text(4);
      moved.uid = row.IntegerOrNull(5);
      moved.end_time = row.Real(6);
      moved.is_final = row.Integer(7) != 0;
      moved.record = row.Text(9);
    }
    moved.renewed_time = row.RealOrNull(8);
    // Format 2 filed the parts of a renamed node under both names, which spoilt their jobs'
    // figures.
    if (!is_readable || has_gpus || ShortName(moved.node) != filed_under)
      changed.insert(moved.job_id);
  };
  RETURN_IF_ERROR(
      database.Run("SELECT rowid, node, boot_id, sequence, job_id, uid, end_time, is_final, "
                   "renewed_time, record FROM old_parts ORDER BY rowid LIMIT ?1",
                   {kRowsOfMove}, convert));
  RETURN_IF_ERROR(database.Run("DELETE FROM old_parts WHERE rowid <= ?1", {last_id}));
  std::vector<const PartRow*> rows;
  rows.reserve(parts.size());
  for (const PartRow& part : parts) rows.push_back(&part);
  RETURN_IF_ERROR(WriteParts(database, kOnlyCluster, rows));
  std::erase_if(changed, [](const std::string& id) { return id.starts_with(kUntracked); });
  return MarkChanged(database, kOnlyCluster, changed, now);
}

absl::Status MoveFacts(Database& database, double now) {
  std::vector<FactsRow> all;
  std::set<std::string> changed;
  int64_t last_id = 0;
  const auto convert = [&](const Database::Row& row) {
    last_id = row.Integer(0);
    v1::Facts facts;
    const bool is_readable =
        ParseRecord(row.Bytes(4), facts).ok() && facts.job_id() == row.Bytes(1);
    if (!is_readable || facts.gpu_count() > 0) changed.insert(row.Text(1));
    all.push_back({.job_id = row.Text(1),
                   .start_time = row.Real(2),
                   .end_time = row.Real(3),
                   .record = is_readable ? PackRecord(facts) : row.Text(4)});
  };
  RETURN_IF_ERROR(database.Run(
      "SELECT rowid, job_id, start_time, end_time, record FROM old_facts ORDER BY rowid LIMIT ?1",
      {kRowsOfMove}, convert));
  RETURN_IF_ERROR(database.Run("DELETE FROM old_facts WHERE rowid <= ?1", {last_id}));
  std::vector<const FactsRow*> rows;
  rows.reserve(all.size());
  for (const FactsRow& facts : all) rows.push_back(&facts);
  RETURN_IF_ERROR(WriteFacts(database, kOnlyCluster, rows));
  return MarkChanged(database, kOnlyCluster, changed, now);
}

// Each job keeps its position in the feed, so that the cursors of WatchRuns stay valid.
absl::Status MoveRuns(Database& database, double /*now*/) {
  double last_time = 0;
  RETURN_IF_ERROR(
      database.Run("SELECT end_time FROM old_runs ORDER BY end_time LIMIT ?1", {kRowsOfMove},
                   [&last_time](const Database::Row& row) { last_time = row.Real(0); }));
  RETURN_IF_ERROR(database.Run(
      "INSERT INTO runs SELECT r.end_time, r.job_id, start_time, ?2, display_id, "
      "array_id, uid, user, user_group, account, queue, fault, state, is_first, cpus, "
      "nodes, eligible_time, wall_seconds, cpu_seconds, memory_peak_bytes, "
      "memory_limit_bytes, position, digest, NULL, NULL, NULL, NULL, NULL FROM old_runs r "
      "LEFT JOIN old_feed f ON "
      "f.job_id = r.job_id AND f.end_time = r.end_time WHERE r.end_time <= ?1",
      {last_time, kOnlyCluster}));
  return database.Run("DELETE FROM old_runs WHERE end_time <= ?1", {last_time});
}

absl::Status MoveSmallTables(Database& database, double now) {
  const std::string cluster_name = kUnnamedCluster;
  const std::string no_store = absl::StrCat(kOnlyCluster);
  RETURN_IF_ERROR(
      database.Run("INSERT INTO clusters VALUES (?1, ?2)", {kOnlyCluster, cluster_name}));
  RETURN_IF_ERROR(database.Run("INSERT INTO nodes SELECT node, ?1, ?2, bookmark, ?3 FROM old_nodes",
                               {no_store, kOnlyCluster, now}));
  RETURN_IF_ERROR(database.Run(
      "INSERT INTO periods SELECT node, node, ?1, start_time, end_time FROM old_periods",
      {kOnlyCluster}));
  RETURN_IF_ERROR(database.Run(
      "INSERT INTO awaited SELECT node, job_id, ?1, end_time FROM old_awaited", {kOnlyCluster}));
  RETURN_IF_ERROR(database.Run(
      "INSERT OR IGNORE INTO changed SELECT job_id, ?1, ?2 FROM old_changed", {kOnlyCluster, now}));
  // Indexing finds out which of the recent runs are unsettled.
  return database.Run(
      "INSERT OR IGNORE INTO changed SELECT job_id, cluster, ?1 FROM runs WHERE end_time >= ?2 AND "
      "(state = ?3 OR NOT EXISTS (SELECT 1 FROM facts WHERE facts.job_id = runs.job_id AND "
      "facts.start_time = runs.start_time))",
      {now, now - kLongestUnsettledSeconds, static_cast<int>(v1::JOB_STATE_ENDED)});
}

// The clock starts at the archive's last use, in case it is wrong during the upgrade.
absl::Status MoveState(Database& database) {
  ASSIGN_OR_RETURN(const int64_t position, database.Number("SELECT max(position) FROM old_feed"));
  ASSIGN_OR_RETURN(const int64_t last_time,
                   database.Number("SELECT CAST(max(end_time) AS INTEGER) FROM runs"));
  const std::string clock = last_time > 0 ? AgeClock::StateAt(static_cast<double>(last_time)) : "";
  return database.Run("UPDATE archive SET feed_position = ?1, clock = ?2", {position, clock});
}

constexpr std::array kOldTables = {"parts",   "facts",   "runs",  "feed",
                                   "changed", "awaited", "nodes", "periods"};

}  // namespace

absl::Status BeginUpgrade(Database& database) {
  // A damaged page would stop the upgrade halfway, in a format that the release cannot open either.
  spdlog::info("checking the archive before upgrading it");
  ASSIGN_OR_RETURN(const int64_t is_sound,
                   database.Number("SELECT quick_check = 'ok' FROM pragma_quick_check LIMIT 1"));
  if (is_sound == 0)
    return absl::DataLossError("it fails SQLite's check, and has not been upgraded");
  std::string script;
  for (const char* index : {"parts_by_job", "parts_by_owner", "parts_by_end", "parts_open",
                            "facts_by_end", "runs_by_job", "runs_by_array", "runs_by_owner"})
    absl::StrAppend(&script, "DROP INDEX ", index, ";");
  for (const char* table : kOldTables)
    absl::StrAppend(&script, "ALTER TABLE ", table, " RENAME TO old_", table, ";");
  return database.RunScript(script + SqliteTables());
}

absl::Status FinishUpgrade(Database& database, double now) {
  constexpr double kLogSeconds = 30;
  ASSIGN_OR_RETURN(const int64_t is_unfinished,
                   database.Number("SELECT 1 FROM sqlite_master WHERE name = 'old_parts'"));
  if (is_unfinished == 0) return absl::OkStatus();
  spdlog::info(
      "upgrading the archive to format {}; it is safe to stop, and goes on at the next start",
      kArchiveFormat);
  double log_uptime = Uptime() + kLogSeconds;
  for (const auto& [table, move] : {std::pair("parts", &MoveParts), std::pair("facts", &MoveFacts),
                                    std::pair("runs", &MoveRuns)}) {
    const std::string any_row = absl::StrCat("SELECT 1 FROM old_", table, " LIMIT 1");
    for (uint64_t moved = 0;; moved += kRowsOfMove) {
      ASSIGN_OR_RETURN(const int64_t has_rows, database.Number(any_row));
      if (has_rows == 0) break;
      RETURN_IF_ERROR(database.Transact(std::bind_front(move, std::ref(database), now)));
      if (Uptime() < log_uptime) continue;
      log_uptime = Uptime() + kLogSeconds;
      spdlog::info("the upgrade has moved {} {}", moved, table);
    }
  }
  const auto finish = [&] {
    RETURN_IF_ERROR(MoveSmallTables(database, now));
    RETURN_IF_ERROR(MoveState(database));
    std::string script;
    for (const char* table : kOldTables) absl::StrAppend(&script, "DROP TABLE old_", table, ";");
    return database.RunScript(script);
  };
  RETURN_IF_ERROR(database.Transact(finish));
  spdlog::info("the archive is upgraded");
  return absl::OkStatus();
}

}  // namespace jobtop
