#include "daemon/archive/archive_queries.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "accounting/run_details.h"
#include "common/instruments.h"
#include "common/status.h"
#include "common/units.h"
#include "daemon/archive/tables/clusters.h"
#include "daemon/archive/tables/run_index.h"
#include "daemon/archive/tables/run_lookups.h"
#include "daemon/archive/tables/unsettled_runs.h"
#include "model/kept_stacks.h"
#include "model/untracked.h"
#include "rpc/node_calls.h"
#include "schedulers/registry/registry.h"

namespace jobtop {
namespace {

constexpr int kLookupConnections = 12;
constexpr int kReportConnections = 8;
constexpr double kCatchUpSeconds = 0.5;
constexpr size_t kRunsOfPage = 500;
constexpr size_t kBytesOfPage = 8 * kMiB;

absl::Status NotTheirs() {
  return absl::PermissionDeniedError("a job is shown only to its owner, root and support staff");
}

void Pause(Clock& clock, double seconds) {
  absl::Mutex mutex;
  const bool never = false;
  const absl::MutexLock lock(&mutex);
  clock.Await(mutex, absl::Condition(&never), clock.Uptime() + seconds);
}

std::string TokenAfter(const RunKey& key) {
  return absl::StrFormat("%.17g %.17g %s", key.end_time, key.start_time, key.job_id);
}

absl::StatusOr<RunKey> ParseToken(const std::string& token) {
  if (token.empty()) return RunKey{.end_time = -1};
  const std::vector<std::string> words = absl::StrSplit(token, absl::MaxSplits(' ', 2));
  RunKey key{.job_id = words.back()};
  if (words.size() == 3 && absl::SimpleAtod(words[0], &key.end_time) &&
      absl::SimpleAtod(words[1], &key.start_time))
    return key;
  return absl::InvalidArgumentError("page_token is not one that the archive gave");
}

std::set<std::string> BatchOfJobIds(const std::vector<RunKey>& keys, size_t first,
                                    std::optional<uid_t> owner) {
  std::set<std::string> job_ids;
  for (size_t i = first; i < std::min(keys.size(), first + StoredJobs::kJobsAtOnce); ++i) {
    if (!owner || keys[i].uid == owner) job_ids.insert(keys[i].job_id);
  }
  return job_ids;
}

// Builds a page from the runs with these keys. With `owner`, other users' runs are left out.
absl::StatusOr<v1::ListRunsResponse> PageOfRuns(const FoundRuns& found, const v1::RunFilter& filter,
                                                std::optional<uid_t> owner, StoredJobs& jobs,
                                                double now) {
  const std::vector<RunKey>& keys = found.keys;
  v1::ListRunsResponse page;
  if (found.pause) page.set_next_page_token(TokenAfter(*found.pause));
  size_t bytes = 0;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (i == kRunsOfPage || bytes > kBytesOfPage) {
      page.set_next_page_token(TokenAfter(keys[i - 1]));
      break;
    }
    if (i % StoredJobs::kJobsAtOnce == 0)
      RETURN_IF_ERROR(jobs.LoadWhatIsReadable(BatchOfJobIds(keys, i, owner), now));
    if (owner && keys[i].uid != owner) continue;
    ASSIGN_OR_RETURN(std::vector<v1::Run> runs, jobs.Runs(keys[i].job_id));
    // Damage can have changed a run's times from those in the index.
    const bool is_only_run = runs.size() == 1 && jobs.damaged().contains(keys[i].job_id);
    for (v1::Run& run : runs) {
      if ((run.facts().start_time() != keys[i].start_time && !is_only_run) ||
          run.facts().uid() != keys[i].uid.value_or(0) ||
          !Matches(filter, run, TraitsOf(run.facts())))
        continue;
      bytes += run.ByteSizeLong();
      *page.add_runs() = std::move(run);
    }
  }
  return page;
}

absl::StatusOr<v1::GetRecordsResponse> PageOfRecords(const std::set<std::string>& job_ids,
                                                     const std::string& token,
                                                     std::optional<uid_t> owner, StoredJobs& jobs,
                                                     double now) {
  v1::GetRecordsResponse page;
  size_t bytes = 0;
  bool has_refused = false;
  std::set<std::string> loaded;
  for (auto id = job_ids.lower_bound(token); id != job_ids.end(); ++id) {
    if (bytes > kBytesOfPage) {
      page.set_next_page_token(*id);
      break;
    }
    if (id->starts_with(kUntracked)) continue;
    if (!loaded.contains(*id)) {
      loaded = {id, std::ranges::next(id, StoredJobs::kJobsAtOnce, job_ids.end())};
      RETURN_IF_ERROR(jobs.LoadWhatIsReadable(loaded, now));
    }
    absl::StatusOr<std::vector<NodeAnswer>> answers = jobs.Answers(*id, owner);
    if (absl::IsPermissionDenied(answers.status())) {
      has_refused = true;
      continue;
    }
    RETURN_IF_ERROR(answers.status());
    for (NodeAnswer& answer : *answers) {
      bytes += answer.report->ByteSizeLong();
      *page.add_reports() = *std::move(answer.report);
    }
  }
  if (has_refused && page.reports().empty() && token.empty()) return NotTheirs();
  return page;
}

// Whether a job's records have changed since it got its position, and may yet be indexed again.
bool IsOutOfPlace(const FeedEntry& entry, const std::vector<v1::Run>& runs, double now) {
  return !runs.empty() && runs.back().facts().end_time() > now - kLongestUnsettledSeconds &&
         FeedDigest(runs) != entry.digest;
}

v1::WatchRunsResponse ResponseOf(const FeedEntry& entry, std::vector<v1::Run> runs,
                                 std::optional<uid_t> owner) {
  v1::WatchRunsResponse response;
  response.set_cursor(absl::StrCat(entry.position));
  response.set_job_id(entry.job_id);
  for (v1::Run& run : runs) {
    if (!owner || (run.facts().has_uid() && run.facts().uid() == owner))
      *response.add_runs() = std::move(run);
  }
  return response;
}

}  // namespace

absl::Status ForCaller(const absl::Status& status) {
  if (!absl::IsUnavailable(status) && !absl::IsDataLoss(status) && !absl::IsInternal(status))
    return status;
  return absl::FailedPreconditionError(absl::StrCat("the database of finished jobs has a fault (",
                                                    status.message(),
                                                    "); tell the cluster's administrators"));
}

ArchiveQueries::ArchiveQueries(const Engine& engine, ArchiveWriter& writer, Maintainer& maintainer,
                               Access& access, Clock& clock)
    : engine_(engine),
      writer_(writer),
      maintainer_(maintainer),
      access_(access),
      clock_(clock),
      lookups_(engine, kLookupConnections),
      reports_(engine, kReportConnections) {}

absl::StatusOr<ClusterId> ArchiveQueries::Prepare(const std::string& cluster_name) {
  Clusters clusters;
  int64_t has_changes = 0;
  const auto read = [&](Database& database) {
    ASSIGN_OR_RETURN(clusters, ReadClusters(database));
    ASSIGN_OR_RETURN(has_changes, database.Number("SELECT 1 FROM changed LIMIT 1"));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(ForCaller(lookups_.Read(read)));
  if (has_changes != 0) maintainer_.CatchUp(kCatchUpSeconds);
  return ChooseCluster(clusters, cluster_name);
}

absl::StatusOr<size_t> ArchiveQueries::ReadJobs(
    ClusterId cluster, const std::function<absl::Status(Database&, StoredJobs&)>& work) {
  DamagedJobs damaged;
  const auto read = [&](Database& database) {
    StoredJobs jobs(database, cluster);
    absl::Status status = work(database, jobs);
    damaged = jobs.damaged();
    return status;
  };
  RETURN_IF_ERROR(ForCaller(lookups_.Read(read)));
  if (damaged.empty()) return 0;
  DamagedJobs newly_damaged;
  const auto count = [&](Database& database) {
    ASSIGN_OR_RETURN(newly_damaged, AddDamagedJobs(database, cluster, damaged));
    return absl::OkStatus();
  };
  if (writer_.Transact("count damaged records", count).ok()) LogDamage(newly_damaged);
  return damaged.size();
}

absl::StatusOr<std::vector<v1::Shortfall>> ArchiveQueries::FindShortfalls(
    const AnswerScope& scope) {
  std::vector<v1::Shortfall> found;
  const auto read = [&](Database& database) {
    ASSIGN_OR_RETURN(found, ReadShortfalls(database, scope, clock_.Now().wall));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(ForCaller(lookups_.Read(read)));
  if (writer_.may_lack_records()) found.push_back(NotStoringShortfall());
  if (engine_.AwaitsCopy()) found.push_back(NotCopiedShortfall());
  return found;
}

absl::StatusOr<std::vector<std::string>> ArchiveQueries::ListDesertedClusters() {
  std::vector<std::string> names;
  const auto read = [&names](Database& database) {
    ASSIGN_OR_RETURN(names, FindDesertedClusters(database));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(lookups_.Read(read));
  return names;
}

absl::StatusOr<v1::ListRunsResponse> ArchiveQueries::ListRuns(uid_t caller,
                                                              const v1::ListRunsRequest& request) {
  RunSearch search{.job_id = request.job_id(),
                   .since_time = request.since_time(),
                   .until_time = request.has_until_time() ? request.until_time() : INFINITY,
                   .filter = request.filter(),
                   .most = kRunsOfPage + 1};
  RETURN_IF_ERROR(CheckFilter(request.filter()));
  // Whether another user's job matches would show its name or its nodes.
  if (request.has_filter() && !search.job_id.empty())
    return absl::InvalidArgumentError("a request may have a job_id or a filter, but not both");
  if (!request.all_users()) search.owner = request.has_uid() ? request.uid() : caller;
  const std::optional<uid_t> only_owner =
      access_.SeesAll(caller) ? std::nullopt : std::optional(caller);
  if (only_owner && search.owner != only_owner) return NotTheirs();
  ASSIGN_OR_RETURN(search.after, ParseToken(request.page_token()));
  ASSIGN_OR_RETURN(const ClusterId cluster, Prepare(request.cluster()));

  v1::ListRunsResponse page;
  const auto list = [&](Database& database, StoredJobs& jobs) {
    ASSIGN_OR_RETURN(const FoundRuns found, FindRuns(database, cluster, search));
    ASSIGN_OR_RETURN(page, PageOfRuns(found, search.filter, only_owner, jobs, clock_.Now().wall));
    const bool is_anothers = only_owner && !found.keys.empty() && found.keys[0].uid != only_owner;
    return is_anothers && page.runs().empty() && request.page_token().empty() ? NotTheirs()
                                                                              : absl::OkStatus();
  };
  ASSIGN_OR_RETURN(const size_t damaged, ReadJobs(cluster, list));
  if (page.next_page_token().empty() && (search.job_id.empty() || page.runs().empty())) {
    ASSIGN_OR_RETURN(const std::vector<v1::Shortfall> shortfalls,
                     FindShortfalls({cluster, search.since_time, search.until_time}));
    page.mutable_shortfalls()->Assign(shortfalls.begin(), shortfalls.end());
  }
  if (damaged > 0 && std::ranges::count(page.shortfalls(), kDamagedId, &v1::Shortfall::id) == 0)
    *page.add_shortfalls() = DamageShortfall(damaged);
  return page;
}

absl::StatusOr<v1::GetRecordsResponse> ArchiveQueries::GetRecords(
    uid_t caller, const v1::GetRecordsRequest& request) {
  if (request.job_ids_size() > kMaxSelectedJobs)
    return absl::InvalidArgumentError("a request may name at most 10,000 jobs");
  const std::optional<uid_t> owner = access_.SeesAll(caller) ? std::nullopt : std::optional(caller);
  ASSIGN_OR_RETURN(const ClusterId cluster, Prepare(request.cluster()));
  v1::GetRecordsResponse page;
  const auto read = [&](Database& database, StoredJobs& jobs) {
    ASSIGN_OR_RETURN(const std::set<std::string> job_ids, FindJobIds(database, cluster, request));
    ASSIGN_OR_RETURN(page,
                     PageOfRecords(job_ids, request.page_token(), owner, jobs, clock_.Now().wall));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(ReadJobs(cluster, read).status());
  for (v1::NodeReport& report : *page.mutable_reports()) {
    if (!request.kept_stacks()) WithholdKeptStacks(report);
  }
  return page;
}

absl::StatusOr<v1::GetUsageResponse> ArchiveQueries::GetUsage(
    uid_t caller, const v1::GetUsageRequest& request, const std::function<bool()>& is_cancelled) {
  const v1::UsageQuery& query = request.query();
  const std::optional<uid_t> owner = access_.SeesAll(caller) ? std::nullopt : std::optional(caller);
  ASSIGN_OR_RETURN(const ClusterId cluster, Prepare(request.cluster()));
  v1::GetUsageResponse response;
  response.set_only_own(owner.has_value());
  const auto add_up = [&](Database& database) {
    UsageTally tally(query);
    RETURN_IF_ERROR(TallyRuns(database, cluster, owner, query, tally, is_cancelled));
    *response.mutable_report() = std::move(tally).Finish();
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(ForCaller(reports_.Read(add_up)));
  ASSIGN_OR_RETURN(const std::vector<v1::Shortfall> shortfalls,
                   FindShortfalls({cluster, query.since_time(),
                                   query.has_until_time() ? query.until_time() : INFINITY}));
  response.mutable_shortfalls()->Assign(shortfalls.begin(), shortfalls.end());
  return response;
}

struct ArchiveQueries::FeedPage {
  std::vector<FeedEntry> entries;
  std::map<std::string, std::vector<v1::Run>> runs_of_job;  // Has the wanted entries' jobs.
};

absl::StatusOr<ArchiveQueries::FeedPage> ArchiveQueries::ReadFeedPage(ClusterId cluster,
                                                                      std::optional<uid_t> owner,
                                                                      int64_t position) {
  FeedPage page;
  const auto read = [&](Database& database, StoredJobs& jobs) {
    ASSIGN_OR_RETURN(page.entries, ReadFeed(database, cluster, owner, position));
    std::set<std::string> job_ids;
    for (const FeedEntry& entry : page.entries) {
      if (entry.is_wanted) job_ids.insert(entry.job_id);
    }
    RETURN_IF_ERROR(jobs.LoadWhatIsReadable(job_ids, clock_.Now().wall));
    for (const std::string& job_id : job_ids) {
      const Timed timed({"rpc_gather", "WatchRuns"});
      ASSIGN_OR_RETURN(page.runs_of_job[job_id], jobs.Runs(job_id));
    }
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(ReadJobs(cluster, read).status());
  return page;
}

absl::Status ArchiveQueries::WatchRuns(uid_t caller, const v1::WatchRunsRequest& request,
                                       const Send& send) {
  int64_t position = 0;
  if (!request.cursor().empty() && !absl::SimpleAtoi(request.cursor(), &position))
    return absl::InvalidArgumentError("cursor is not one that the archive gave");
  const auto check_cursor = [&](Database& database) {
    ASSIGN_OR_RETURN(const int64_t last, database.Number("SELECT feed_position FROM archive"));
    return position > std::max(last, static_cast<int64_t>(clock_.Now().wall * 1e6))
               ? absl::InvalidArgumentError("cursor is later than any that the archive gave")
               : absl::OkStatus();
  };
  RETURN_IF_ERROR(ForCaller(lookups_.Read(check_cursor)));
  ClusterId cluster = kNoCluster;
  std::set<std::string> moved;  // A job that keeps changing is postponed only once.
  while (send(nullptr)) {
    if (cluster == kNoCluster) {
      ASSIGN_OR_RETURN(cluster, Prepare(request.cluster()));
    }
    const std::optional<uid_t> owner =
        access_.SeesAll(caller) ? std::nullopt : std::optional(caller);
    ASSIGN_OR_RETURN(FeedPage page, ReadFeedPage(cluster, owner, position));
    for (const FeedEntry& entry : page.entries) {
      position = entry.position;
      if (!entry.is_wanted) continue;
      std::vector<v1::Run> runs = std::exchange(page.runs_of_job[entry.job_id], {});
      const double now = clock_.Now().wall;
      const auto move = [&](Database& database) {
        return MoveToEndOfFeed(database, cluster, entry.job_id, FeedDigest(runs), now);
      };
      // Sent under the old cursor, the same runs would come again once they had been indexed.
      if (moved.erase(entry.job_id) == 0 && IsOutOfPlace(entry, runs, now) &&
          writer_.Transact("order the stream of runs", move).ok()) {
        moved.insert(entry.job_id);
        continue;
      }
      const v1::WatchRunsResponse job = ResponseOf(entry, std::move(runs), owner);
      if (!job.runs().empty() && !send(&job)) return absl::OkStatus();
    }
    if (page.entries.empty()) Pause(clock_, 0.5);
  }
  return absl::OkStatus();
}

}  // namespace jobtop
