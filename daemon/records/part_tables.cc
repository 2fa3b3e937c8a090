#include "daemon/records/part_tables.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "common/status.h"
#include "common/units.h"
#include "daemon/records/bookmark.h"
#include "daemon/records/packing.h"
#include "model/kept_stacks.h"
#include "model/untracked.h"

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
  const std::string record = PackPart(part);
  RETURN_IF_ERROR(database.Run(
      "INSERT OR IGNORE INTO parts (sequence, uid, end_time, record) VALUES (?, ?, ?, ?)",
      {sequence, part.has_uid() ? Integer(part.uid()) : Sqlite::Value(), part.end_time(), record}));
  for (const PartName& name : NamesOf(part)) {
    RETURN_IF_ERROR(database.Run("INSERT OR IGNORE INTO names VALUES (?, ?, ?)",
                                 {name.text, sequence, Integer(name.claimed ? 1 : 0)}));
  }
  return database.Run("DELETE FROM checkpoints WHERE sequence = ?", {sequence});
}

// Each of these three reads a row that starts with its id, its end time, its record and its key,
// and returns whether the record is sound. A record of format 2 has no checksum, so the key must
// agree.
bool ReadPartRow(const Sqlite::Row& row, bool details, v1::Part& part, DamagedRows& damaged) {
  const absl::string_view bytes = row.Bytes(2);
  const auto unpack = details ? UnpackPart : UnpackPartWithoutTimeline;
  const absl::Status read = IsPacked(bytes) ? unpack(bytes, part) : ParseRecord(bytes, part);
  if (!details) StripDetails(part);
  if (read.ok() && part.sequence() == static_cast<uint64_t>(row.Integer(3))) return true;
  damaged.push_back({{DamagedRow::Kind::kPart, row.Integer(0)}, row.Real(1)});
  return false;
}

absl::Status ReadEitherForm(absl::string_view bytes, google::protobuf::MessageLite& message) {
  return IsPacked(bytes) ? UnpackRecord(bytes, message) : ParseRecord(bytes, message);
}

bool ReadFactsRow(const Sqlite::Row& row, v1::Facts& facts, DamagedRows& damaged) {
  if (ReadEitherForm(row.Bytes(2), facts).ok() && facts.job_id() == row.Bytes(3)) return true;
  damaged.push_back({{DamagedRow::Kind::kFacts, row.Integer(0)}, row.Real(1)});
  return false;
}

bool ReadCheckpointRow(const Sqlite::Row& row, store::Checkpoint& checkpoint,
                       DamagedRows& damaged) {
  if (ReadEitherForm(row.Bytes(2), checkpoint).ok() &&
      checkpoint.part().sequence() == static_cast<uint64_t>(row.Integer(3)))
    return true;
  damaged.push_back({{DamagedRow::Kind::kCheckpoint, row.Integer(0)}, row.Real(1)});
  return false;
}

absl::Status LoadNodeState(Sqlite& database, double last_time, StoredState& state,
                           DamagedRows& damaged) {
  RETURN_IF_ERROR(
      database.Run("SELECT record FROM state WHERE name = 'node'", {}, [&](const Sqlite::Row& row) {
        if (UnpackRecord(row.Bytes(0), state.node).ok()) return;
        state.node.Clear();
        damaged.push_back({{DamagedRow::Kind::kState, 0}, last_time});
      }));
  return database.Run("SELECT kind, id, end_time FROM damaged", {}, [&](const Sqlite::Row& row) {
    state.known_damage.push_back(
        {{static_cast<DamagedRow::Kind>(row.Integer(0)), row.Integer(1)}, row.Real(2)});
  });
}

// Gives `add` the rows after `mark`, as many as suit one push, and moves the mark past them. `add`
// returns the bytes that it has added. Returns whether more rows are left.
absl::StatusOr<bool> AddRowsAfter(Sqlite& database, const char* table, const char* key,
                                  const char* check, Bookmark::Mark& mark, int64_t after_id,
                                  const std::function<size_t(const Sqlite::Row&)>& add) {
  constexpr int64_t kMostRows = 200;
  constexpr size_t kMostBytes = 300 * kKiB;
  int64_t rows = 0;
  size_t bytes = 0;
  bool more = false;
  RETURN_IF_ERROR(database.Run(absl::StrCat("SELECT rowid, end_time, record, ", key, ", ", check,
                                            " FROM ", table, " WHERE rowid > ? ORDER BY 1 LIMIT ?"),
                               {after_id, kMostRows + 1}, [&](const Sqlite::Row& row) {
                                 more = ++rows > kMostRows || bytes > kMostBytes;
                                 if (more) return;
                                 bytes += add(row);
                                 mark = {.id = row.Integer(0), .check = row.Integer(4)};
                               }));
  return more;
}

absl::StatusOr<std::set<int64_t>> SequencesFor(Sqlite& database, const PartFilter& filter) {
  std::set<int64_t> sequences;
  const auto add = [&sequences](const Sqlite::Row& row) { sequences.insert(row.Integer(0)); };
  // A sequence number is about the time, in microseconds, at which its part was found.
  const double last_sequence =
      std::min((filter.until_time + 60) * 1e6, static_cast<double>(filter.before_sequence - 1));
  if (filter.names.empty()) {
    // A recent period has few parts, while one user can have most of the store.
    const char* index = filter.since_time > 0 ? " INDEXED BY parts_by_end" : "";
    RETURN_IF_ERROR(database.Run(
        absl::StrCat(
            "SELECT sequence FROM parts", index, " WHERE ",
            filter.owner ? "uid = ?1" : "?1 IS NULL",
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

// Adds the part to `parts` or, if it is damaged, its names to `damaged_names`.
absl::Status AddFoundPart(Sqlite& database, int64_t sequence, const PartFilter& filter,
                          std::vector<SharedPart>& parts, std::set<std::string>& damaged_names,
                          DamagedRows& damaged) {
  const size_t known_damage = damaged.size();
  RETURN_IF_ERROR(
      database.Run("SELECT id, end_time, record, sequence FROM parts WHERE sequence = ?",
                   {sequence}, [&](const Sqlite::Row& row) {
                     auto record = std::make_shared<PartRecord>();
                     if (!ReadPartRow(row, filter.details, record->part, damaged)) return;
                     if (!filter.kept_stacks) KeptStacks().Swap(record->part.mutable_kept_stacks());
                     parts.push_back(std::move(record));
                   }));
  if (damaged.size() == known_damage) return absl::OkStatus();
  return database.Run("SELECT name FROM names WHERE sequence = ? AND NOT claimed", {sequence},
                      [&](const Sqlite::Row& row) { damaged_names.insert(row.Text(0)); });
}

}  // namespace

absl::StatusOr<StoredState> LoadState(Sqlite& database, DamagedRows& damaged) {
  StoredState state;
  ASSIGN_OR_RETURN(state.last_sequence, database.Number("SELECT max(sequence) FROM parts"));
  RETURN_IF_ERROR(database.Run("SELECT start_time, end_time FROM periods ORDER BY id", {},
                               [&state](const Sqlite::Row& row) {
                                 v1::Period& period = state.periods.emplace_back();
                                 period.set_start_time(row.Real(0));
                                 period.set_end_time(row.Real(1));
                               }));
  const double last_time =
      state.periods.empty() ? Instant::Now().wall : state.periods.back().end_time();
  RETURN_IF_ERROR(
      database.Run("SELECT sequence, ?, record, sequence FROM checkpoints ORDER BY 1", {last_time},
                   [&](const Sqlite::Row& row) {
                     state.last_sequence = std::max<uint64_t>(state.last_sequence, row.Integer(0));
                     if (!ReadCheckpointRow(row, state.checkpoints.emplace_back(), damaged))
                       state.checkpoints.pop_back();
                   }));
  ASSIGN_OR_RETURN(const int64_t version, database.Number("PRAGMA user_version"));
  if (version >= 3) RETURN_IF_ERROR(LoadNodeState(database, last_time, state, damaged));
  return state;
}

absl::Status AdvanceClock(Sqlite& database, Instant now, AgeClock& clock) {
  std::string stored;
  RETURN_IF_ERROR(database.Run("SELECT record FROM state WHERE name = 'clock'", {},
                               [&stored](const Sqlite::Row& row) { stored = row.Text(0); }));
  if (store::ClockMarks marks; !UnpackRecord(stored, marks).ok()) {
    // The wall clock may be wrong just now, so the time comes from the last daemon's records.
    RETURN_IF_ERROR(database.Run(
        "SELECT coalesce((SELECT end_time FROM periods ORDER BY id DESC LIMIT 1),"
        " (SELECT end_time FROM parts ORDER BY id DESC LIMIT 1), ?)",
        {now.wall},
        [&stored](const Sqlite::Row& row) { stored = AgeClock::StateAt(row.Real(0)); }));
  }
  stored = clock.Advance(stored, now);
  return database.Run("INSERT OR REPLACE INTO state VALUES ('clock', ?)", {stored});
}

absl::Status WriteRecords(Sqlite& database, const StoreBatch& batch) {
  for (const DamagedRow& row : batch.damaged) {
    const auto [kind, id] = row.key;
    RETURN_IF_ERROR(database.Run("INSERT OR IGNORE INTO damaged VALUES (?, ?, ?)",
                                 {static_cast<int>(kind), id, row.end_time}));
    // No part will ever close in its place.
    if (kind == DamagedRow::Kind::kCheckpoint)
      RETURN_IF_ERROR(database.Run("DELETE FROM checkpoints WHERE sequence = ?", {id}));
  }
  for (const auto& [sequence, checkpoint] : batch.checkpoints) {
    const std::string record = PackRecord(*checkpoint);
    RETURN_IF_ERROR(database.Run("INSERT OR REPLACE INTO checkpoints VALUES (?, ?)",
                                 {Integer(sequence), record}));
  }
  for (const SharedPart& record : batch.closed) RETURN_IF_ERROR(InsertPart(database, record->part));
  for (const v1::Facts& facts : batch.facts) {
    const std::string record = PackRecord(facts);
    RETURN_IF_ERROR(database.Run("INSERT OR REPLACE INTO facts VALUES (?, ?, ?, ?)",
                                 {facts.job_id(), facts.start_time(), facts.end_time(), record}));
  }
  return absl::OkStatus();
}

absl::Status WritePeriod(Sqlite& database, int64_t id, const v1::Period& period,
                         double forgotten_time) {
  RETURN_IF_ERROR(database.Run("INSERT OR REPLACE INTO periods VALUES (?, ?, ?)",
                               {id, period.start_time(), period.end_time()}));
  RETURN_IF_ERROR(
      database.Run("UPDATE periods SET start_time = ?1 WHERE start_time < ?1", {forgotten_time}));
  return database.Run(
      "DELETE FROM periods WHERE end_time < start_time"
      " OR id < (SELECT id FROM periods ORDER BY id DESC LIMIT 1 OFFSET ?)",
      {kMaxPeriods - 1});
}

absl::Status WriteNodeState(Sqlite& database, const store::NodeState& state) {
  const std::string record = PackRecord(state);
  return database.Run("INSERT OR REPLACE INTO state VALUES ('node', ?)", {record});
}

absl::StatusOr<bool> AddStoredSince(Sqlite& database, v1::PushRequest& push, DamagedRows& damaged) {
  Bookmark bookmark = Bookmark::Parse(push.previous_bookmark());
  ASSIGN_OR_RETURN(const Bookmark start, bookmark.Within(database));
  const auto add_part = [&](const Sqlite::Row& row) -> size_t {
    v1::Part part;
    if (!ReadPartRow(row, /*details=*/true, part, damaged)) return 0;
    return (*push.add_parts() = std::move(part)).ByteSizeLong();
  };
  const auto add_facts = [&](const Sqlite::Row& row) -> size_t {
    v1::Facts facts;
    if (!ReadFactsRow(row, facts, damaged)) return 0;
    return (*push.add_facts() = std::move(facts)).ByteSizeLong();
  };
  ASSIGN_OR_RETURN(const bool more_parts,
                   AddRowsAfter(database, "parts", "sequence", Bookmark::kCheckOfPart,
                                bookmark.part, start.part.id, add_part));
  ASSIGN_OR_RETURN(const bool more_facts,
                   AddRowsAfter(database, "facts", "job_id", Bookmark::kCheckOfFacts,
                                bookmark.facts, start.facts.id, add_facts));
  push.set_bookmark(bookmark.Text());
  return more_parts || more_facts;
}

absl::StatusOr<std::vector<v1::Facts>> FindFacts(Sqlite& database, const std::string& job_id,
                                                 DamagedRows& damaged) {
  std::vector<v1::Facts> found;
  RETURN_IF_ERROR(database.Run("SELECT rowid, end_time, record, job_id FROM facts WHERE job_id = ?",
                               {job_id}, [&](const Sqlite::Row& row) {
                                 if (!ReadFactsRow(row, found.emplace_back(), damaged))
                                   found.pop_back();
                               }));
  return found;
}

absl::StatusOr<std::vector<SharedPart>> FindParts(Sqlite& database, const PartFilter& filter,
                                                  DamagedRows& damaged) {
  std::vector<SharedPart> parts;
  std::set<std::string> damaged_names;
  PartFilter rest = filter;
  while (true) {
    ASSIGN_OR_RETURN(const std::set<int64_t> sequences, SequencesFor(database, rest));
    for (const int64_t sequence : sequences)
      RETURN_IF_ERROR(AddFoundPart(database, sequence, filter, parts, damaged_names, damaged));
    if (!damaged_names.empty()) {
      std::erase_if(parts, [&damaged_names](const SharedPart& record) {
        return record->part.scheduler() != kUntracked &&
               damaged_names.contains(record->part.job_id());
      });
    }
    // A list that is short of its limit would pass for the last page, so it is filled up.
    if (sequences.size() < rest.limit || parts.size() >= filter.limit) return parts;
    if (filter.names.empty()) {
      rest.after_sequence = *sequences.rbegin();
    } else {
      rest.before_sequence = *sequences.begin();
    }
    rest.limit = filter.limit - parts.size();
  }
}

}  // namespace jobtop
