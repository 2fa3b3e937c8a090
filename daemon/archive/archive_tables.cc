#include "daemon/archive/archive_tables.h"

#include <zlib.h>

#include "absl/strings/str_cat.h"
#include "common/status.h"
#include "common/users.h"
#include "daemon/archive/stored_runs.h"
#include "daemon/records/packing.h"
#include "model/advice/assess.h"
#include "model/efficiency.h"
#include "model/facts_merge.h"
#include "model/job_ids.h"
#include "model/submissions.h"
#include "model/untracked.h"
#include "schedulers/registry/registry.h"

namespace jobtop {
namespace {

using Value = Sqlite::Value;

Value Whole(uint64_t number) { return static_cast<int64_t>(number); }

absl::Status MarkChanged(Sqlite& database, const std::string& job_id) {
  return database.Run("INSERT OR IGNORE INTO changed VALUES (?)", {job_id});
}

// A closed part replaces a checkpoint, even one that CloseSilentParts has closed. Nothing replaces
// a closed part.
absl::Status StorePart(Sqlite& database, const std::string& node, const v1::Part& part,
                       double now) {
  const std::string record = part.SerializeAsString();
  const std::string id = part.scheduler() == kUntracked
                             ? absl::StrCat(kUntracked, " ", part.uid(), " ", node)
                             : part.job_id();
  RETURN_IF_ERROR(
      database.Run("INSERT INTO parts VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9) ON CONFLICT "
                   "(node, boot_id, sequence) DO UPDATE"
                   " SET job_id = ?4, uid = ?5, end_time = ?6, is_final = ?7, renewed_time = ?8, "
                   "record = ?9 WHERE NOT is_final AND (?7 OR end_time <= ?6)",
                   {node, part.boot_id(), Whole(part.sequence()), id,
                    part.has_uid() ? Whole(part.uid()) : Value(), part.end_time(),
                    Whole(part.closed() ? 1 : 0), part.closed() ? Value() : Value(now), record}));
  if (part.scheduler() != kUntracked) return MarkChanged(database, id);
  return absl::OkStatus();
}

absl::Status StoreFacts(Sqlite& database, const v1::Facts& facts) {
  const std::string record = facts.SerializeAsString();
  RETURN_IF_ERROR(database.Run("INSERT OR REPLACE INTO facts VALUES (?, ?, ?, ?)",
                               {facts.job_id(), facts.start_time(), facts.end_time(), record}));
  return MarkChanged(database, facts.job_id());
}

// The facts that the archive already has of the same run.
absl::StatusOr<std::optional<v1::Facts>> FindStoredFacts(Sqlite& database, const v1::Facts& facts) {
  std::optional<v1::Facts> found;
  RETURN_IF_ERROR(database.Run(
      "SELECT record FROM facts WHERE job_id = ?", {facts.job_id()}, [&](const Sqlite::Row& row) {
        v1::Facts stored;
        if (ParseRecord(row.Bytes(0), stored).ok() && IsSameAttempt(stored, facts))
          found = std::move(stored);
      }));
  return found;
}

// A node that never learnt how a job ended must not undo what the archive has looked up.
absl::Status StorePushedFacts(Sqlite& database, v1::Facts facts) {
  if (facts.state() == v1::JOB_STATE_ENDED) {
    ASSIGN_OR_RETURN(const std::optional<v1::Facts> stored, FindStoredFacts(database, facts));
    if (stored) FillFacts(*stored, facts);
  }
  return StoreFacts(database, facts);
}

absl::Status StorePeriod(Sqlite& database, const std::string& node, const v1::Period& period) {
  const std::vector<Value> values = {node, period.start_time(), period.end_time()};
  RETURN_IF_ERROR(
      database.Run("UPDATE periods SET end_time = max(end_time, ?3) WHERE node = ?1 AND start_time "
                   "<= ?2 AND end_time >= ?2",
                   values));
  return database.Run(
      "INSERT OR IGNORE INTO periods SELECT ?1, ?2, ?3 WHERE NOT EXISTS (SELECT 1 FROM periods "
      "WHERE node = ?1 AND start_time <= ?2 AND end_time >= ?3)",
      values);
}

absl::Status IndexRun(Sqlite& database, const v1::Run& run, bool is_first, const Config& config) {
  const v1::Facts& facts = run.facts();
  const v1::Assessment assessment = Assess(run, config, TraitsOf(run.facts()));
  const std::string fault = assessment.advice().empty() ? "" : assessment.advice(0).id();
  const std::string user =
      facts.user().empty() && facts.has_uid() ? UserName(facts.uid()) : facts.user();
  const std::string array = std::string(WholeJobId(facts.display_id()));
  // A job's owner can forge its environment, and must not choose whom a report charges.
  const std::string account = run.facts_inferred() ? "" : facts.account();
  // A run that lacks a node would pass for an idle one.
  const bool is_known =
      run.usage().has_cpu_seconds() && MissingNodes(run).empty() && !facts.hosts_incomplete();
  RETURN_IF_ERROR(
      database.Run("INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, "
                   "?, ?, ?, ?, ?, ?)",
                   {facts.end_time(),
                    facts.job_id(),
                    facts.start_time(),
                    facts.display_id(),
                    array,
                    facts.has_uid() ? Whole(facts.uid()) : Value(),
                    user,
                    facts.group(),
                    account,
                    facts.queue(),
                    fault,
                    Whole(facts.state()),
                    Whole(is_first ? 1 : 0),
                    Whole(facts.allocation().cpus()),
                    Whole(run.nodes_size()),
                    facts.has_eligible_time() ? facts.eligible_time() : facts.submit_time(),
                    run.wall_seconds(),
                    is_known ? Value(run.usage().cpu_seconds()) : Value(),
                    Whole(is_known ? run.usage().memory_peak_bytes() : 0),
                    Whole(facts.allocation().memory_bytes())}));
  for (const std::string& host : MissingNodes(run)) {
    const std::string node = ShortName(host);
    RETURN_IF_ERROR(
        database.Run("INSERT OR IGNORE INTO awaited SELECT ?1, ?2, ?3 WHERE NOT EXISTS (SELECT 1 "
                     "FROM periods WHERE node = ?1 AND end_time >= ?3)",
                     {node, facts.job_id(), facts.end_time()}));
  }
  return absl::OkStatus();
}

}  // namespace

int64_t FeedDigest(const std::vector<v1::Run>& runs) {
  uLong digest = 0;
  for (const v1::Run& run : runs) {
    const std::string bytes = run.SerializeAsString();
    digest = crc32_z(digest, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  }
  return static_cast<int64_t>(digest);
}

// A position is the time in microseconds, so that it still rises after a restore from a backup.
absl::Status AddToFeed(Sqlite& database, const std::string& job_id,
                       const std::vector<v1::Run>& runs, double now) {
  if (runs.empty()) return absl::OkStatus();
  return database.Run(
      "INSERT OR REPLACE INTO feed SELECT max(?1, (SELECT coalesce(max(position), 0) + 1 FROM "
      "feed)), ?2, ?3, ?4 "
      "WHERE NOT EXISTS (SELECT 1 FROM feed WHERE job_id = ?2 AND digest = ?4)",
      {static_cast<int64_t>(now * 1e6), job_id, runs.back().facts().end_time(), FeedDigest(runs)});
}

const Schema& ArchiveSchema() {
  // A part's renewed_time is null unless it is a checkpoint of a job that may still run. A job is
  // in the table `awaited` while one of its nodes has not reported since the job's end.
  constexpr const char* kFirst = R"(
    CREATE TABLE parts (
      node BLOB NOT NULL, boot_id BLOB NOT NULL, sequence INTEGER NOT NULL, job_id BLOB NOT NULL,
      uid INTEGER, end_time REAL NOT NULL, is_final INTEGER NOT NULL, renewed_time REAL,
      record BLOB NOT NULL, UNIQUE (node, boot_id, sequence));
    CREATE INDEX parts_by_job ON parts (job_id, end_time);
    CREATE INDEX parts_by_owner ON parts (node, uid, end_time);
    CREATE INDEX parts_by_end ON parts (end_time);
    CREATE INDEX parts_open ON parts (renewed_time) WHERE renewed_time IS NOT NULL;
    CREATE TABLE facts (
      job_id BLOB NOT NULL, start_time REAL NOT NULL, end_time REAL NOT NULL, record BLOB NOT NULL,
      PRIMARY KEY (job_id, start_time));
    CREATE INDEX facts_by_end ON facts (end_time);
    CREATE TABLE nodes (node BLOB PRIMARY KEY, bookmark BLOB NOT NULL) WITHOUT ROWID;
    CREATE TABLE periods (
      node BLOB NOT NULL, start_time REAL NOT NULL, end_time REAL NOT NULL,
      PRIMARY KEY (node, start_time)) WITHOUT ROWID;
    CREATE TABLE changed (job_id BLOB PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE awaited (
      node BLOB NOT NULL, job_id BLOB NOT NULL, end_time REAL NOT NULL,
      PRIMARY KEY (node, job_id)) WITHOUT ROWID;
    CREATE TABLE runs (
      end_time REAL NOT NULL, job_id BLOB NOT NULL, start_time REAL NOT NULL, display_id BLOB,
      array_id BLOB, uid INTEGER, user BLOB, user_group BLOB, account BLOB, queue BLOB, fault BLOB,
      state INTEGER, is_first INTEGER, cpus INTEGER, nodes INTEGER, eligible_time REAL,
      wall_seconds REAL, cpu_seconds REAL, memory_peak_bytes INTEGER, memory_limit_bytes INTEGER,
      PRIMARY KEY (end_time, job_id, start_time)) WITHOUT ROWID;
    CREATE INDEX runs_by_job ON runs (job_id);
    CREATE INDEX runs_by_array ON runs (array_id, display_id);
    CREATE INDEX runs_by_owner ON runs (uid, end_time);
  )";
  // The feed has each job at the position of its last change. The digest of its runs tells whether
  // indexing has changed anything.
  constexpr const char* kSecond = R"(
    CREATE TABLE feed (
      position INTEGER PRIMARY KEY, job_id BLOB NOT NULL UNIQUE, end_time REAL NOT NULL, digest INTEGER);
    CREATE INDEX feed_by_end ON feed (end_time);
    INSERT INTO feed (job_id, end_time) SELECT job_id, max(end_time) FROM runs GROUP BY job_id ORDER BY 2;
  )";
  static const Schema kSchema{.file = "archive.db",
                              .application_id = 0x6a6f6261,  // "joba"
                              .version = 2,
                              .tables = absl::StrCat(kFirst, kSecond),
                              .is_small = false};
  return kSchema;
}

absl::StatusOr<std::string> StorePush(Sqlite& database, const v1::PushRequest& push, double now) {
  const std::string node = ShortName(push.node().name());
  for (const v1::Part& part : push.parts()) RETURN_IF_ERROR(StorePart(database, node, part, now));
  for (const v1::Facts& facts : push.facts()) RETURN_IF_ERROR(StorePushedFacts(database, facts));
  std::string bookmark;
  RETURN_IF_ERROR(
      database.Run("SELECT bookmark FROM nodes WHERE node = ?", {node},
                   [&bookmark](const Sqlite::Row& row) { bookmark = std::string(row.Bytes(0)); }));
  if (bookmark != push.previous_bookmark()) return bookmark;
  RETURN_IF_ERROR(
      database.Run("INSERT OR REPLACE INTO nodes VALUES (?, ?)", {node, push.bookmark()}));
  for (const v1::Period& period : push.node().complete_periods()) {
    RETURN_IF_ERROR(StorePeriod(database, node, period));
    RETURN_IF_ERROR(database.Run(
        "INSERT OR IGNORE INTO changed SELECT job_id FROM awaited WHERE node = ? AND end_time <= ?",
        {node, period.end_time()}));
    RETURN_IF_ERROR(database.Run("DELETE FROM awaited WHERE node = ? AND end_time <= ?",
                                 {node, period.end_time()}));
  }
  return push.bookmark();
}

absl::Status StoreFoundFacts(Sqlite& database, const v1::Facts& found) {
  ASSIGN_OR_RETURN(std::optional<v1::Facts> stored, FindStoredFacts(database, found));
  if (!stored) return StoreFacts(database, found);
  FillFacts(found, *stored);
  return StoreFacts(database, *stored);
}

absl::Status MarkUnsettled(Sqlite& database, double since_time) {
  return database.Run(
      "INSERT OR IGNORE INTO changed SELECT job_id FROM runs WHERE end_time >= ?1 AND (state = ?2 "
      "OR "
      "NOT EXISTS (SELECT 1 FROM facts WHERE facts.job_id = runs.job_id AND facts.start_time = "
      "runs.start_time))",
      {since_time, Whole(v1::JOB_STATE_ENDED)});
}

absl::Status CloseSilentParts(Sqlite& database, double time) {
  RETURN_IF_ERROR(database.Run(
      "INSERT OR IGNORE INTO changed SELECT job_id FROM parts WHERE renewed_time < ?", {time}));
  return database.Run("UPDATE parts SET renewed_time = NULL WHERE renewed_time < ?", {time});
}

absl::StatusOr<bool> IndexChangedJobs(Sqlite& database, const Config& config, int most, double now,
                                      UnsettledRuns& unsettled) {
  std::vector<std::string> ids;
  RETURN_IF_ERROR(database.Run("SELECT job_id FROM changed LIMIT ?", {Whole(most)},
                               [&ids](const Sqlite::Row& row) { ids.emplace_back(row.Bytes(0)); }));
  for (const std::string& id : ids) {
    RETURN_IF_ERROR(database.Run("DELETE FROM changed WHERE job_id = ?", {id}));
    // One damaged record must not hold up all other jobs.
    const absl::StatusOr<std::vector<v1::Run>> runs = JoinRuns(database, id);
    if (absl::IsDataLoss(runs.status())) continue;
    RETURN_IF_ERROR(runs.status());
    RETURN_IF_ERROR(database.Run("DELETE FROM runs WHERE job_id = ?", {id}));
    for (size_t i = 0; i < runs->size(); ++i) {
      const v1::Run& run = (*runs)[i];
      const bool is_first =
          i == 0 || GroupBySubmission({&(*runs)[i - 1].facts(), &run.facts()}).size() > 1;
      RETURN_IF_ERROR(IndexRun(database, run, is_first, config));
    }
    RETURN_IF_ERROR(AddToFeed(database, id, *runs, now));
    unsettled.Note(id, *runs);
  }
  return std::ssize(ids) == most;
}

absl::StatusOr<bool> RemoveOlderThan(Sqlite& database, double time) {
  // Runs are removed first, and their parts a day later, so that no run is left with only some of
  // its parts.
  const double margin = time - 86400;
  bool more = false;
  for (const auto& [sql, limit] :
       {std::pair("DELETE FROM runs WHERE (end_time, job_id, start_time) IN (SELECT end_time, "
                  "job_id, start_time FROM runs WHERE end_time < ? LIMIT 1000)",
                  time),
        std::pair("DELETE FROM parts WHERE rowid IN (SELECT rowid FROM parts WHERE end_time < ?1 "
                  "AND NOT EXISTS (SELECT 1 FROM runs WHERE runs.job_id = parts.job_id AND "
                  "runs.start_time <= parts.end_time) LIMIT 1000)",
                  margin),
        std::pair("DELETE FROM facts WHERE rowid IN (SELECT rowid FROM facts WHERE end_time < ? "
                  "LIMIT 1000)",
                  margin),
        std::pair("DELETE FROM feed WHERE position IN (SELECT position FROM feed WHERE end_time < "
                  "? LIMIT 1000)",
                  time),
        std::pair("DELETE FROM awaited WHERE end_time < ?", time),
        std::pair("DELETE FROM periods WHERE end_time < ?", margin)}) {
    RETURN_IF_ERROR(database.Run(sql, {limit}));
    ASSIGN_OR_RETURN(const int64_t removed, database.Number("SELECT changes()"));
    more = more || removed > 0;
  }
  return more;
}

}  // namespace jobtop
