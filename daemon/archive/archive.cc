#include "daemon/archive/archive.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/base/thread_annotations.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "accounting/usage_tally.h"
#include "common/clock.h"
#include "common/instruments.h"
#include "common/status.h"
#include "common/units.h"
#include "daemon/archive/archive_tables.h"
#include "daemon/archive/stored_runs.h"
#include "model/job_ids.h"
#include "model/untracked.h"
#include "rpc/node_calls.h"

namespace jobtop {
namespace {

constexpr int64_t kRunsOfPage = 500;
constexpr size_t kBytesOfPage = 8 * kMiB;
constexpr size_t kMaxListedJobs = 200'000;

absl::Status NotTheirs() {
  return absl::PermissionDeniedError("a job is shown only to its owner, root and support staff");
}

// Words a database error for the user who made the call.
absl::Status ForCaller(const absl::Status& status) {
  return status.ok() ? status
                     : absl::FailedPreconditionError(
                           absl::StrCat("the database of finished jobs has a fault (",
                                        status.message(), "); tell the cluster's administrators"));
}

void Pause(Clock& clock, double seconds) {
  absl::Mutex mutex;
  const bool never = false;
  const absl::MutexLock lock(&mutex);
  clock.Await(mutex, absl::Condition(&never), clock.Uptime() + seconds);
}

struct RunKey {
  double end_time = 0;
  std::string job_id;
  double start_time = 0;
  std::optional<uid_t> uid;
};

absl::StatusOr<RunKey> ParseToken(const std::string& token) {
  if (token.empty()) return RunKey{.end_time = -1};
  const std::vector<std::string> words = absl::StrSplit(token, absl::MaxSplits(' ', 2));
  RunKey key{.job_id = words.back()};
  if (words.size() == 3 && absl::SimpleAtod(words[0], &key.end_time) &&
      absl::SimpleAtod(words[1], &key.start_time))
    return key;
  return absl::InvalidArgumentError("page_token is not one that the archive gave");
}

absl::StatusOr<std::vector<RunKey>> FindRuns(Sqlite& database, const v1::ListRunsRequest& request,
                                             std::optional<uid_t> owner, const RunKey& after) {
  constexpr absl::string_view kColumns = "SELECT end_time, job_id, start_time, uid FROM runs ";
  constexpr absl::string_view kPage =
      " AND end_time >= ?1 AND end_time < ?2 AND (end_time, job_id, start_time) > (?3, ?4, ?5)";
  const std::string& id = request.job_id();
  const std::string array = std::string(WholeJobId(id));
  std::string sql = absl::StrCat(kColumns, owner ? "WHERE uid = ?7" : "WHERE ?7 IS NULL", kPage);
  std::vector<Sqlite::Value> values = {std::max(request.since_time(), after.end_time),
                                       request.has_until_time() ? request.until_time() : INFINITY,
                                       after.end_time,
                                       after.job_id,
                                       after.start_time,
                                       kRunsOfPage + 1,
                                       owner ? Sqlite::Value(int64_t{*owner}) : Sqlite::Value()};
  if (!id.empty()) {
    sql = absl::StrCat(kColumns, "INDEXED BY runs_by_job WHERE job_id = ?7", kPage, " UNION ",
                       kColumns, "INDEXED BY runs_by_array WHERE array_id = ?8",
                       id == array ? "" : " AND display_id = ?7", kPage);
    values.back() = id;
    values.emplace_back(array);
  }
  std::vector<RunKey> keys;
  RETURN_IF_ERROR(ForCaller(
      database.Run(sql + " ORDER BY 1, 2, 3 LIMIT ?6", values, [&keys](const Sqlite::Row& row) {
        keys.push_back(
            {.end_time = row.Real(0),
             .job_id = std::string(row.Bytes(1)),
             .start_time = row.Real(2),
             .uid = row.IsNull(3) ? std::nullopt : std::optional<uid_t>(row.Integer(3))});
      })));
  return keys;
}

struct FeedEntry {
  int64_t position = 0;
  std::string job_id;
  int64_t digest = 0;  // The digest of the job's runs when it got this position.
  bool is_wanted = false;
};

// Reads the next few jobs after `position` in the feed of changes. With an owner, only that user's
// jobs are marked as wanted.
absl::StatusOr<std::vector<FeedEntry>> ReadFeed(Sqlite& database, std::optional<uid_t> owner,
                                                int64_t position) {
  std::vector<FeedEntry> page;
  RETURN_IF_ERROR(ForCaller(database.Run(
      "SELECT position, job_id, digest, ?2 IS NULL OR EXISTS (SELECT 1 FROM runs INDEXED BY "
      "runs_by_job WHERE runs.job_id = feed.job_id AND uid = ?2) FROM feed WHERE position > ?1 "
      "ORDER BY position LIMIT 16",
      {position, owner ? Sqlite::Value(int64_t{*owner}) : Sqlite::Value()},
      [&page](const Sqlite::Row& row) {
        page.push_back({.position = row.Integer(0),
                        .job_id = std::string(row.Bytes(1)),
                        .digest = row.Integer(2),
                        .is_wanted = row.Integer(3) != 0});
      })));
  return page;
}

// Whether a job's records have changed since it got its position, and may yet be indexed again.
bool IsOutOfPlace(const FeedEntry& entry, const std::vector<v1::Run>& runs, double now) {
  return !runs.empty() &&
         runs.back().facts().end_time() > now - UnsettledRuns::kLongestAgeSeconds &&
         FeedDigest(runs) != entry.digest;
}

v1::WatchRunsResponse ResponseOf(const FeedEntry& entry, std::vector<v1::Run> runs, uid_t caller,
                                 bool sees_all) {
  v1::WatchRunsResponse response;
  response.set_cursor(absl::StrCat(entry.position));
  response.set_job_id(entry.job_id);
  for (v1::Run& run : runs) {
    if (sees_all || (run.facts().has_uid() && run.facts().uid() == caller))
      *response.add_runs() = std::move(run);
  }
  return response;
}

// Expands the request's ids, which may name arrays, to the ids by which nodes know the jobs.
absl::StatusOr<std::set<std::string>> FindJobIds(Sqlite& database,
                                                 const v1::GetRecordsRequest& request) {
  std::set<std::string> found;
  for (const std::string& id : request.job_ids()) {
    // A job that still runs, or whose node has died, is not yet among the runs.
    found.insert(id);
    const absl::string_view array = WholeJobId(id);
    RETURN_IF_ERROR(ForCaller(database.Run(
        "SELECT job_id FROM runs INDEXED BY runs_by_array WHERE array_id = ?1 AND (?1 = ?2 OR "
        "display_id = ?2)",
        {array, id}, [&found](const Sqlite::Row& row) { found.emplace(row.Bytes(0)); })));
  }
  return found;
}

JobRecord RecordOfRow(const Sqlite::Row& row) {
  return {.job_id = row.Bytes(0),
          .user = row.Bytes(1),
          .group = row.Bytes(2),
          .account = row.Bytes(3),
          .queue = row.Bytes(4),
          .fault = row.Bytes(5),
          .state = static_cast<v1::JobState>(row.Integer(6)),
          .count = row.Integer(7) != 0 ? JobRecord::Count::kYes : JobRecord::Count::kNo,
          .cpus = static_cast<uint32_t>(row.Integer(8)),
          .nodes = static_cast<uint32_t>(row.Integer(9)),
          .eligible_time = row.Real(10),
          .start_time = row.Real(11),
          .end_time = row.Real(12),
          .wall_seconds = row.Real(13),
          .cpu_seconds = row.IsNull(14) ? std::nullopt : std::optional(row.Real(14)),
          .memory_peak_bytes = static_cast<uint64_t>(row.Integer(15)),
          .memory_limit_bytes = static_cast<uint64_t>(row.Integer(16))};
}

}  // namespace

Archive::Archive(const Config& config, Access& access, Clock& clock)
    : access_(access),
      clock_(clock),
      folder_(config.archive.directory, ArchiveSchema()),
      config_(config),
      unsettled_(clock) {}

void Archive::Configure(const Config& config) {
  const absl::MutexLock lock(&mutex_);
  config_ = config;
}

absl::StatusOr<std::unique_ptr<Archive>> Archive::Open(const Config& config, Access& access,
                                                       Clock& clock) {
  auto archive = std::make_unique<Archive>(config, access, clock);
  absl::StatusOr<std::unique_ptr<Sqlite>> writer = archive->folder_.OpenToWrite();
  if (absl::IsFailedPrecondition(writer.status())) return writer.status();
  if (!writer.ok()) {
    return absl::FailedPreconditionError(
        absl::StrCat("cannot use ", archive->path(), ": ", writer.status().message(),
                     "; restore it from a backup, or choose another --state-dir"));
  }
  RETURN_IF_ERROR(
      (*writer)->RunScript("PRAGMA synchronous = FULL; PRAGMA cache_size = -32768; PRAGMA "
                           "journal_size_limit = 67108864"));
  const absl::MutexLock lock(&archive->mutex_);
  archive->writer_ = *std::move(writer);
  archive->thread_ = std::thread(&Archive::KeepMaintaining, archive.get());
  return archive;
}

Archive::~Archive() {
  if (!thread_.joinable()) return;
  {
    const absl::MutexLock lock(&mutex_);
    stopping_ = true;
  }
  thread_.join();
  writer_->FlushLogOnClose(true);
}

bool Archive::IndexSome() {
  const absl::MutexLock lock(&mutex_);
  if (!has_changes_ || stopping_) return false;
  const Timed timed({"store_index", "IndexChangedJobs"});
  const absl::Status status = writer_->Transact([this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    ASSIGN_OR_RETURN(has_changes_,
                     IndexChangedJobs(*writer_, config_, 200, clock_.Now().wall, unsettled_));
    return absl::OkStatus();
  });
  has_changes_ = has_changes_ || !status.ok();
  return status.ok() && has_changes_;
}

bool Archive::RemoveSome() {
  const absl::MutexLock lock(&mutex_);
  bool more = false;
  const absl::Status status = writer_->Transact([&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    ASSIGN_OR_RETURN(
        more, RemoveOlderThan(*writer_, clock_.Now().wall -
                                            config_.archive.max_age.seconds.value_or(INFINITY)));
    return absl::OkStatus();
  });
  if (!status.ok()) spdlog::error("cannot write {}: {}", path(), std::string(status.message()));
  return status.ok() && more && !stopping_;
}

void Archive::KeepMaintaining() {
  const double start = clock_.Uptime();
  {
    const absl::MutexLock lock(&mutex_);
    const absl::Status status =
        MarkUnsettled(*writer_, clock_.Now().wall - UnsettledRuns::kLongestAgeSeconds);
    if (!status.ok()) spdlog::error("cannot write {}: {}", path(), std::string(status.message()));
    has_changes_ = true;
  }
  double removal_uptime = 0;
  while (true) {
    if (clock_.Uptime() >= removal_uptime && !RemoveSome()) removal_uptime = clock_.Uptime() + 3600;
    // The short sleep lets pushes have the mutex between two batches.
    while (IndexSome()) absl::SleepFor(absl::Milliseconds(1));
    const absl::MutexLock lock(&mutex_);
    const double pause = clock_.Uptime() >= removal_uptime ? 0.02 : 1;
    if (clock_.Await(mutex_, absl::Condition(&stopping_), clock_.Uptime() + pause)) return;
    // Nodes need time to call again after the archive's own absence.
    const double silence = 3 * config_.archive.checkpoint_interval_seconds;
    if (clock_.Uptime() - start < silence) continue;
    writer_
        ->Transact([&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
          return CloseSilentParts(*writer_, clock_.Now().wall - silence);
        })
        .IgnoreError();
    has_changes_ = true;
  }
}

absl::StatusOr<std::unique_ptr<Sqlite>> Archive::OpenReader() {
  for (const double until = clock_.Uptime() + 0.5; IndexSome() && clock_.Uptime() < until;) {
  }
  absl::StatusOr<std::unique_ptr<Sqlite>> reader = folder_.OpenToRead();
  RETURN_IF_ERROR(ForCaller(reader.status()));
  RETURN_IF_ERROR(ForCaller((*reader)->Run("BEGIN")));
  return reader;
}

absl::StatusOr<v1::PushResponse> Archive::Push(uid_t caller, const v1::PushRequest& request) {
  if (!access_.IsDaemon(caller))
    return absl::PermissionDeniedError("only jobtopd may add to the archive");
  if (request.node().name().empty()) return absl::InvalidArgumentError("a push must name its node");
  v1::PushResponse response;
  const absl::MutexLock lock(&mutex_);
  RETURN_IF_ERROR(ForCaller(writer_->Transact([&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    ASSIGN_OR_RETURN(*response.mutable_bookmark(), StorePush(*writer_, request, clock_.Now().wall));
    return absl::OkStatus();
  })));
  has_changes_ = true;
  return response;
}

absl::StatusOr<v1::ListRunsResponse> Archive::ListRuns(uid_t caller,
                                                       const v1::ListRunsRequest& request) {
  const std::optional<uid_t> owner =
      request.all_users() ? std::nullopt
                          : std::optional(request.has_uid() ? request.uid() : caller);
  const bool sees_all = access_.SeesAll(caller);
  if (owner != caller && !sees_all) return NotTheirs();
  ASSIGN_OR_RETURN(const RunKey after, ParseToken(request.page_token()));
  ASSIGN_OR_RETURN(const std::unique_ptr<Sqlite> reader, OpenReader());
  ASSIGN_OR_RETURN(const std::vector<RunKey> keys, FindRuns(*reader, request, owner, after));
  v1::ListRunsResponse response;
  size_t bytes = 0;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (i == kRunsOfPage || bytes > kBytesOfPage) {
      response.set_next_page_token(absl::StrFormat("%.17g %.17g %s", keys[i - 1].end_time,
                                                   keys[i - 1].start_time, keys[i - 1].job_id));
      return response;
    }
    if (!sees_all && keys[i].uid != caller) continue;
    absl::StatusOr<std::vector<v1::Run>> runs = JoinRuns(*reader, keys[i].job_id);
    RETURN_IF_ERROR(ForCaller(runs.status()));
    for (v1::Run& run : *runs) {
      if (run.facts().start_time() != keys[i].start_time ||
          run.facts().uid() != keys[i].uid.value_or(0))
        continue;
      bytes += run.ByteSizeLong();
      *response.add_runs() = std::move(run);
    }
  }
  if (response.runs().empty() && !keys.empty() && request.page_token().empty() && !sees_all &&
      keys[0].uid != caller)
    return NotTheirs();
  return response;
}

absl::StatusOr<v1::GetRecordsResponse> Archive::GetRecords(uid_t caller,
                                                           const v1::GetRecordsRequest& request) {
  if (request.job_ids_size() > kMaxSelectedJobs)
    return absl::InvalidArgumentError("a request may name at most 10,000 jobs");
  const std::optional<uid_t> owner = access_.SeesAll(caller) ? std::nullopt : std::optional(caller);
  ASSIGN_OR_RETURN(const std::unique_ptr<Sqlite> reader, OpenReader());
  ASSIGN_OR_RETURN(const std::set<std::string> job_ids, FindJobIds(*reader, request));
  v1::GetRecordsResponse response;
  size_t bytes = 0;
  bool has_refused = false;
  for (auto id = job_ids.lower_bound(request.page_token()); id != job_ids.end(); ++id) {
    if (bytes > kBytesOfPage) {
      response.set_next_page_token(*id);
      break;
    }
    // The archive files untracked work under names that no job has.
    if (id->starts_with(kUntracked)) continue;
    absl::StatusOr<std::vector<NodeAnswer>> answers = LoadRecords(*reader, *id, owner);
    if (absl::IsPermissionDenied(answers.status())) {
      has_refused = true;
      continue;
    }
    RETURN_IF_ERROR(ForCaller(answers.status()));
    for (NodeAnswer& answer : *answers) {
      bytes += answer.report->ByteSizeLong();
      *response.add_reports() = *std::move(answer.report);
    }
  }
  if (has_refused && response.reports().empty() && request.page_token().empty()) return NotTheirs();
  return response;
}

std::vector<v1::Facts> Archive::PickUnsettled(size_t most, double interval_seconds) {
  const absl::MutexLock lock(&mutex_);
  return unsettled_.PickDue(most, interval_seconds);
}

absl::Status Archive::AddFacts(const std::vector<v1::Facts>& found) {
  const absl::MutexLock lock(&mutex_);
  has_changes_ = true;
  return writer_->Transact([&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    for (const v1::Facts& facts : found) RETURN_IF_ERROR(StoreFoundFacts(*writer_, facts));
    return absl::OkStatus();
  });
}

absl::Status Archive::WatchRuns(uid_t caller, const v1::WatchRunsRequest& request,
                                const std::function<bool(const v1::WatchRunsResponse*)>& send) {
  int64_t position = 0;
  if (!request.cursor().empty() && !absl::SimpleAtoi(request.cursor(), &position))
    return absl::InvalidArgumentError("cursor is not one that the archive gave");
  ASSIGN_OR_RETURN(const std::unique_ptr<Sqlite> reader, folder_.OpenToRead());
  ASSIGN_OR_RETURN(const int64_t last, reader->Number("SELECT max(position) FROM feed"));
  if (position > std::max(last, static_cast<int64_t>(clock_.Now().wall * 1e6)))
    return absl::InvalidArgumentError("cursor is later than any that the archive gave");
  std::set<std::string> moved;  // A job that keeps changing is postponed only once.
  while (send(nullptr)) {
    const bool sees_all = access_.SeesAll(caller);
    ASSIGN_OR_RETURN(const std::vector<FeedEntry> page,
                     ReadFeed(*reader, sees_all ? std::nullopt : std::optional(caller), position));
    for (const FeedEntry& entry : page) {
      position = entry.position;
      if (!entry.is_wanted) continue;
      absl::StatusOr<std::vector<v1::Run>> runs = [&] {
        const Timed timed({"rpc_gather", "WatchRuns"});
        return JoinRuns(*reader, entry.job_id);
      }();
      if (absl::IsDataLoss(runs.status())) continue;
      RETURN_IF_ERROR(ForCaller(runs.status()));
      // Sent under the old cursor, the same runs would come again once they had been indexed.
      if (moved.erase(entry.job_id) == 0 && IsOutOfPlace(entry, *runs, clock_.Now().wall) &&
          MoveToEndOfFeed(entry.job_id, *runs)) {
        moved.insert(entry.job_id);
        continue;
      }
      const v1::WatchRunsResponse job = ResponseOf(entry, *std::move(runs), caller, sees_all);
      if (!job.runs().empty() && !send(&job)) return absl::OkStatus();
    }
    if (page.empty()) Pause(clock_, 0.5);
  }
  return absl::OkStatus();
}

bool Archive::MoveToEndOfFeed(const std::string& job_id, const std::vector<v1::Run>& runs) {
  const absl::MutexLock lock(&mutex_);
  return writer_
      ->Transact([&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
        return AddToFeed(*writer_, job_id, runs, clock_.Now().wall);
      })
      .ok();
}

absl::StatusOr<v1::GetUsageResponse> Archive::GetUsage(uid_t caller,
                                                       const v1::GetUsageRequest& request) {
  const v1::UsageQuery& query = request.query();
  v1::GetUsageResponse response;
  response.set_only_own(!access_.SeesAll(caller));
  ASSIGN_OR_RETURN(const std::unique_ptr<Sqlite> reader, OpenReader());
  UsageTally tally(query);
  RETURN_IF_ERROR(ForCaller(reader->Run(
      absl::StrCat("SELECT display_id, user, user_group, account, queue, fault, state, is_first, "
                   "cpus, nodes, eligible_time, start_time, end_time, wall_seconds, cpu_seconds, "
                   "memory_peak_bytes, memory_limit_bytes FROM runs WHERE ",
                   response.only_own() ? "uid = ?1" : "?1 NOT NULL",
                   " AND end_time >= ?2 AND end_time < ?3"),
      {int64_t{caller}, query.since_time(), query.has_until_time() ? query.until_time() : INFINITY},
      [&tally](const Sqlite::Row& row) {
        if (tally.listed_jobs() <= kMaxListedJobs) tally.Add(RecordOfRow(row));
      })));
  if (tally.listed_jobs() > kMaxListedJobs)
    return absl::InvalidArgumentError(
        "more than 200,000 jobs match, which is too many to list; choose fewer with --since, "
        "--until or --user");
  *response.mutable_report() = std::move(tally).Finish();
  return response;
}

}  // namespace jobtop
