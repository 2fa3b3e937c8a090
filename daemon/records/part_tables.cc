#include "daemon/records/part_tables.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/status.h"
#include "common/units.h"
#include "daemon/records/packing.h"

namespace jobtop {
namespace {

constexpr int64_t kMaxPeriods = 16;

Sqlite::Value Integer(uint64_t number) {
  return static_cast<int64_t>(std::min<uint64_t>(number, INT64_MAX));
}

Sqlite::Value IntegerOrNull(std::optional<uint64_t> number) {
  return number ? Integer(*number) : Sqlite::Value();
}

absl::Status InsertPart(Sqlite& database, const v1::Part& part) {
  const Sqlite::Value sequence = Integer(part.sequence());
  const std::string record = part.SerializeAsString();
  RETURN_IF_ERROR(database.Run(
      "INSERT OR IGNORE INTO parts (sequence, uid, end_time, record) VALUES (?, ?, ?, ?)",
      {sequence, part.has_uid() ? Integer(part.uid()) : Sqlite::Value(), part.end_time(), record}));
  for (const PartName& name : NamesOf(part)) {
    RETURN_IF_ERROR(database.Run("INSERT OR IGNORE INTO names VALUES (?, ?, ?)",
                                 {name.text, sequence, Integer(name.claimed ? 1 : 0)}));
  }
  return database.Run("DELETE FROM checkpoints WHERE sequence = ?", {sequence});
}

// The write-ahead log is emptied at this size, and the database leaves room for twice as much.
int64_t LogBytes(uint64_t max_bytes) {
  return static_cast<int64_t>(std::min(max_bytes / 8, 2 * kMiB));
}

absl::StatusOr<int64_t> BytesInUse(Sqlite& database) {
  ASSIGN_OR_RETURN(const int64_t pages, database.Number("PRAGMA page_count"));
  ASSIGN_OR_RETURN(const int64_t free_pages, database.Number("PRAGMA freelist_count"));
  ASSIGN_OR_RETURN(const int64_t page_bytes, database.Number("PRAGMA page_size"));
  return (pages - free_pages) * page_bytes;
}

absl::Status Prune(Sqlite& database, const StoreBatch& batch, double& pruned_end_time) {
  const int64_t budget = static_cast<int64_t>(batch.max_bytes) - 2 * LogBytes(batch.max_bytes);
  while (true) {
    std::optional<int64_t> id;
    double end_time = 0;
    RETURN_IF_ERROR(database.Run("SELECT id, end_time FROM parts ORDER BY end_time LIMIT 1", {},
                                 [&](const Sqlite::Row& row) {
                                   id = row.Integer(0);
                                   end_time = row.Real(1);
                                 }));
    ASSIGN_OR_RETURN(const int64_t bytes, BytesInUse(database));
    if (!id || (bytes <= budget && end_time >= batch.oldest_end_time)) return absl::OkStatus();
    RETURN_IF_ERROR(database.Run("DELETE FROM parts WHERE id = ?", {*id}));
    RETURN_IF_ERROR(database.Run("DELETE FROM facts WHERE end_time < ?", {end_time}));
    pruned_end_time = end_time;
  }
}

absl::Status WritePeriods(Sqlite& database, const StoreBatch& batch, double pruned_end_time) {
  RETURN_IF_ERROR(
      database.Run("INSERT OR REPLACE INTO periods VALUES (?, ?, ?)",
                   {batch.period_id, batch.period.start_time(), batch.period.end_time()}));
  RETURN_IF_ERROR(
      database.Run("UPDATE periods SET start_time = ?1 WHERE start_time < ?1", {pruned_end_time}));
  return database.Run(
      "DELETE FROM periods WHERE end_time < start_time"
      " OR id < (SELECT id FROM periods ORDER BY id DESC LIMIT 1 OFFSET ?)",
      {kMaxPeriods - 1});
}

absl::StatusOr<std::set<int64_t>> SequencesFor(Sqlite& database, const PartFilter& filter) {
  std::set<int64_t> sequences;
  const auto add = [&sequences](const Sqlite::Row& row) { sequences.insert(row.Integer(0)); };
  // A sequence number is about the time, in microseconds, at which its part was found.
  const double last_sequence =
      std::min((filter.until_time + 60) * 1e6, static_cast<double>(filter.before_sequence - 1));
  if (filter.names.empty()) {
    RETURN_IF_ERROR(database.Run(
        absl::StrCat(
            "SELECT sequence FROM parts WHERE ", filter.owner ? "uid = ?1" : "?1 IS NULL",
            " AND sequence > ?2 AND end_time >= ?4 AND sequence <= ?5 AND NOT EXISTS"
            " (SELECT 1 FROM names WHERE name = CAST('untracked' AS BLOB) AND names.sequence = "
            "parts.sequence) ORDER BY sequence LIMIT ?3"),
        {IntegerOrNull(filter.owner), Integer(filter.after_sequence), Integer(filter.limit),
         filter.since_time, last_sequence},
        add));
  }
  for (const std::string& name : filter.names) {
    RETURN_IF_ERROR(database.Run(
        "SELECT sequence FROM names JOIN parts USING (sequence) WHERE name = ?1"
        " AND (NOT claimed OR uid = ?2) AND coalesce(uid = ?3, TRUE) AND sequence > ?4"
        " AND end_time >= ?6 AND sequence <= ?7 ORDER BY sequence DESC LIMIT ?5",
        {name, Integer(filter.claimant), IntegerOrNull(filter.owner),
         Integer(filter.after_sequence), Integer(filter.limit), filter.since_time, last_sequence},
        add));
    while (sequences.size() > filter.limit) sequences.erase(sequences.begin());
  }
  return sequences;
}

}  // namespace

absl::StatusOr<StoredState> LoadState(Sqlite& database) {
  StoredState state;
  ASSIGN_OR_RETURN(state.last_sequence, database.Number("SELECT max(sequence) FROM parts"));
  absl::Status parsed;
  RETURN_IF_ERROR(
      database.Run("SELECT sequence, record FROM checkpoints ORDER BY sequence", {},
                   [&](const Sqlite::Row& row) {
                     state.last_sequence = std::max<uint64_t>(state.last_sequence, row.Integer(0));
                     parsed.Update(ParseRecord(row.Bytes(1), state.checkpoints.emplace_back()));
                   }));
  RETURN_IF_ERROR(parsed);
  RETURN_IF_ERROR(database.Run("SELECT start_time, end_time FROM periods ORDER BY id", {},
                               [&state](const Sqlite::Row& row) {
                                 v1::Period& period = state.periods.emplace_back();
                                 period.set_start_time(row.Real(0));
                                 period.set_end_time(row.Real(1));
                               }));
  return state;
}

absl::StatusOr<double> WriteBatch(Sqlite& database, const StoreBatch& batch) {
  // Only finished parts are worth waiting for the disk: a power cut ends running jobs anyway.
  const int64_t log_bytes = LogBytes(batch.max_bytes);
  RETURN_IF_ERROR(database.RunScript(
      absl::StrCat("PRAGMA synchronous = ", batch.closed.empty() ? "NORMAL" : "FULL",
                   "; PRAGMA journal_size_limit = ", log_bytes,
                   "; PRAGMA wal_autocheckpoint = ", log_bytes / 4096)));
  double pruned_end_time = 0;
  const auto work = [&] {
    for (const auto& [sequence, checkpoint] : batch.checkpoints) {
      const std::string record = checkpoint->SerializeAsString();
      RETURN_IF_ERROR(database.Run("INSERT OR REPLACE INTO checkpoints VALUES (?, ?)",
                                   {Integer(sequence), record}));
    }
    for (const SharedPart& record : batch.closed)
      RETURN_IF_ERROR(InsertPart(database, record->part));
    for (const v1::Facts& facts : batch.facts) {
      const std::string record = facts.SerializeAsString();
      RETURN_IF_ERROR(database.Run("INSERT OR REPLACE INTO facts VALUES (?, ?, ?, ?)",
                                   {facts.job_id(), facts.start_time(), facts.end_time(), record}));
    }
    RETURN_IF_ERROR(Prune(database, batch, pruned_end_time));
    return WritePeriods(database, batch, pruned_end_time);
  };
  RETURN_IF_ERROR(database.Transact(work));
  return pruned_end_time;
}

absl::StatusOr<bool> AddStoredSince(Sqlite& database, v1::PushRequest& push) {
  constexpr int64_t kMostRows = 200;
  constexpr size_t kMostBytes = 300 * kKiB;
  // A bookmark has two words for each table: the id of a row, and a value that tells that row from
  // a later one with the same id.
  std::vector<std::string> marks = absl::StrSplit(push.previous_bookmark(), ' ');
  marks.resize(4, "0");
  bool more = false;
  absl::Status parsed;
  for (const size_t first : {0, 2}) {
    const char* table = first == 0 ? "parts" : "facts";
    const char* check = first == 0 ? "sequence" : "CAST(end_time * 1000 AS INTEGER)";
    const Sqlite::Value id = Integer(ParseUnsigned(marks[first]).value_or(0));
    ASSIGN_OR_RETURN(
        const int64_t value,
        database.Number(absl::StrCat("SELECT ", check, " FROM ", table, " WHERE rowid = ?"), {id}));
    int64_t rows = 0;
    size_t bytes = 0;
    RETURN_IF_ERROR(
        database.Run(absl::StrCat("SELECT rowid, ", check, ", record FROM ", table,
                                  " WHERE rowid > ? ORDER BY rowid LIMIT ?"),
                     {absl::StrCat(value) == marks[first + 1] ? id : Integer(0), kMostRows + 1},
                     [&](const Sqlite::Row& row) {
                       if (++rows > kMostRows || bytes > kMostBytes) {
                         more = true;
                         return;
                       }
                       bytes += row.Bytes(2).size();
                       parsed.Update(first == 0 ? ParseRecord(row.Bytes(2), *push.add_parts())
                                                : ParseRecord(row.Bytes(2), *push.add_facts()));
                       marks[first] = absl::StrCat(row.Integer(0));
                       marks[first + 1] = absl::StrCat(row.Integer(1));
                     }));
  }
  RETURN_IF_ERROR(parsed);
  push.set_bookmark(absl::StrJoin(marks, " "));
  return more;
}

absl::StatusOr<std::vector<v1::Facts>> FindFacts(Sqlite& database, const std::string& job_id) {
  std::vector<v1::Facts> found;
  absl::Status parsed;
  RETURN_IF_ERROR(database.Run("SELECT record FROM facts WHERE job_id = ?", {job_id},
                               [&](const Sqlite::Row& row) {
                                 parsed.Update(ParseRecord(row.Bytes(0), found.emplace_back()));
                               }));
  RETURN_IF_ERROR(parsed);
  return found;
}

absl::StatusOr<std::vector<SharedPart>> FindParts(Sqlite& database, const PartFilter& filter) {
  ASSIGN_OR_RETURN(const std::set<int64_t> sequences, SequencesFor(database, filter));
  std::vector<SharedPart> parts;
  absl::Status parsed;
  for (const int64_t sequence : sequences) {
    RETURN_IF_ERROR(database.Run("SELECT record FROM parts WHERE sequence = ?", {sequence},
                                 [&](const Sqlite::Row& row) {
                                   auto record = std::make_shared<PartRecord>();
                                   parsed.Update(ParseRecord(row.Bytes(0), record->part));
                                   if (!filter.details) StripDetails(record->part);
                                   parts.push_back(std::move(record));
                                 }));
    RETURN_IF_ERROR(parsed);
  }
  return parts;
}

}  // namespace jobtop
