#include "daemon/archive/tables/run_lookups.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/str_cat.h"
#include "accounting/run_details.h"
#include "common/status.h"
#include "daemon/archive/tables/stored_jobs.h"
#include "model/job_ids.h"
#include "schedulers/registry/registry.h"

namespace jobtop {
namespace {

constexpr const char* kReportColumns =
    "display_id, user_name, user_group, account, queue, fault, state, is_first, cpus, nodes, "
    "eligible_time, start_time, end_time, wall_seconds, cpu_seconds, memory_peak_bytes, "
    "memory_limit_bytes, gpus, gpu_efficiency, energy_joules, gpu_energy_joules";

JobRecord RecordOfRow(const Database::Row& row) {
  return {.job_id = row.Bytes(0),
          .is_first_run = row.Integer(7) != 0,
          .user = row.Bytes(1),
          .group = row.Bytes(2),
          .account = row.Bytes(3),
          .queue = row.Bytes(4),
          .fault = row.Bytes(5),
          .state = static_cast<v1::JobState>(row.Integer(6)),
          .cpus = static_cast<uint32_t>(row.Integer(8)),
          .nodes = static_cast<uint32_t>(row.Integer(9)),
          .eligible_time = row.Real(10),
          .start_time = row.Real(11),
          .end_time = row.Real(12),
          .wall_seconds = row.Real(13),
          .cpu_seconds = row.RealOrNull(14),
          .memory_peak_bytes = static_cast<uint64_t>(row.Integer(15)),
          .memory_limit_bytes = static_cast<uint64_t>(row.Integer(16)),
          .gpus = row.RealOrNull(17).value_or(0),
          .gpu_efficiency = row.RealOrNull(18),
          .energy_joules = row.RealOrNull(19),
          .gpu_energy_joules = row.RealOrNull(20)};
}

// The condition on the owner, who is the parameter ?2.
const char* OwnerIs(std::optional<uid_t> owner) {
  return owner ? " AND uid = ?2" : " AND ?2 IS NULL";
}

// Returns nothing for a run whose details are not in the index.
std::optional<store::RunDetails> ParseDetails(absl::string_view bytes) {
  store::RunDetails details;
  if (bytes.empty() || !details.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
    return std::nullopt;
  return details;
}

// Passes on the next `count` runs after `after`. The columns are those of RunKey, the state and, if
// the filter needs them, the details.
absl::Status ScanRuns(Database& database, ClusterId cluster, const RunSearch& search,
                      const RunKey& after, size_t count, const Database::EachRow& each) {
  const std::string& id = search.job_id;
  const char* end = id.empty() ? "end_time" : "+end_time";
  const bool needs_details =
      !search.filter.names().empty() || !search.filter.nodes().empty() ||
      std::ranges::count(search.filter.states(), v1::JOB_STATE_OUT_OF_MEMORY) > 0;
  const std::string page =
      absl::StrCat("SELECT ", end, ", job_id, start_time, uid, state, ",
                   needs_details ? "details" : "NULL", " FROM runs WHERE +cluster = ?1 AND ", end,
                   " >= ?3 AND ", end, " < ?4 AND (+end_time, job_id, start_time) > (?5, ?6, ?7)");
  std::string sql = page + OwnerIs(search.owner);
  Database::Values values = {
      cluster,
      search.owner,
      std::max({search.since_time, search.filter.running_since_time(), after.end_time}),
      search.until_time,
      after.end_time,
      after.job_id,
      after.start_time,
      count};
  if (!id.empty()) {
    const absl::string_view array = WholeJobId(id);
    sql = absl::StrCat(page, " AND job_id = ?2 UNION ", page, " AND array_id = ?9",
                       id == array ? "" : " AND display_id = ?2");
    values[1] = id;
    values.emplace_back(array);
  }
  return database.Run(sql + " ORDER BY 1, 2, 3 LIMIT ?8", values, each);
}

using DetailsOfRuns = std::map<std::pair<std::string, double>, store::RunDetails>;

// Works out the details that the index lacks, by job id and start, from the jobs' records. `runs`
// is the end of a query that selects the runs.
absl::StatusOr<DetailsOfRuns> ReadMissingDetails(Database& database, ClusterId cluster,
                                                 const std::string& runs,
                                                 const Database::Values& values) {
  std::set<std::string> job_ids;
  RETURN_IF_ERROR(
      database.Run(absl::StrCat("SELECT job_id", runs, " AND coalesce(length(details), 0) = 0"),
                   values, [&job_ids](const Database::Row& row) { job_ids.insert(row.Text(0)); }));
  DetailsOfRuns details;
  StoredJobs jobs(database, cluster);
  for (auto first = job_ids.begin(); first != job_ids.end();) {
    const auto last = std::ranges::next(first, StoredJobs::kJobsAtOnce, job_ids.end());
    RETURN_IF_ERROR(jobs.LoadWhatIsReadable({first, last}, 0));
    for (; first != last; ++first) {
      ASSIGN_OR_RETURN(const std::vector<v1::Run> attempts, jobs.Runs(*first));
      for (const v1::Run& run : attempts)
        details[{*first, run.facts().start_time()}] = DetailsOfRun(run, TraitsOf(run.facts()));
    }
  }
  return details;
}

}  // namespace

absl::StatusOr<FoundRuns> FindRuns(Database& database, ClusterId cluster, const RunSearch& search) {
  constexpr size_t kMostScannedRuns = 200'000;
  FoundRuns found;
  RunKey last = search.after;
  size_t scanned = 0;
  const auto take = [&](const Database::Row& row) {
    ++scanned;
    last = {.end_time = row.Real(0),
            .job_id = row.Text(1),
            .start_time = row.Real(2),
            .uid = row.IntegerOrNull(3)};
    if (found.keys.size() == search.most) return;
    const std::optional<store::RunDetails> details = ParseDetails(row.Bytes(5));
    if (MatchesStateAndTime(search.filter, static_cast<v1::JobState>(row.Integer(4)),
                            !details || details->ran_out_of_memory(), last.start_time,
                            last.end_time) &&
        (!details || MatchesDetails(search.filter, *details)))
      found.keys.push_back(last);
  };
  // Each round looks at as many runs as all those before it.
  for (size_t wanted = search.most; found.keys.size() < search.most; wanted *= 2) {
    if (scanned >= kMostScannedRuns) {
      found.pause = last;
      break;
    }
    RETURN_IF_ERROR(ScanRuns(database, cluster, search, RunKey(last), wanted - scanned, take));
    if (scanned < wanted) break;
  }
  return found;
}

absl::StatusOr<std::set<std::string>> FindJobIds(Database& database, ClusterId cluster,
                                                 const v1::GetRecordsRequest& request) {
  // A job that still runs, or whose node has died, is not yet among the runs.
  std::set<std::string> found(request.job_ids().begin(), request.job_ids().end());
  std::map<std::string, std::set<std::string>> tasks_of_array;
  std::set<std::string> arrays;
  for (const std::string& id : found) {
    if (const std::string array(WholeJobId(id)); array == id)
      arrays.insert(id);
    else
      tasks_of_array[array].insert(id);
  }
  const auto add = [&found](const Database::Row& row) { found.insert(row.Text(0)); };
  RETURN_IF_ERROR(database.RunForKeys(
      "SELECT job_id FROM runs WHERE +cluster = ?1 AND array_id IN ({})", {cluster}, arrays, add));
  for (const auto& [array, tasks] : tasks_of_array) {
    RETURN_IF_ERROR(database.RunForKeys(
        "SELECT job_id FROM runs WHERE +cluster = ?1 AND array_id = ?2 AND display_id IN ({})",
        {cluster, array}, tasks, add));
  }
  return found;
}

absl::StatusOr<std::vector<FeedEntry>> ReadFeed(Database& database, ClusterId cluster,
                                                std::optional<uid_t> owner, int64_t position) {
  constexpr int kMostWanted = 16;
  constexpr int kMostForOneOwner = 256;
  std::vector<FeedEntry> page;
  int wanted = 0;
  // An id that has been reused can have runs of several owners.
  RETURN_IF_ERROR(database.Run(
      "SELECT feed_position, job_id, digest, ?2 IS NULL OR EXISTS (SELECT 1 FROM runs other WHERE "
      "other.job_id = runs.job_id AND +other.cluster = ?1 AND +other.uid = ?2) FROM runs WHERE "
      "+cluster = ?1 AND feed_position > ?3 ORDER BY feed_position LIMIT ?4",
      {cluster, owner, position, owner ? kMostForOneOwner : kMostWanted},
      [&](const Database::Row& row) {
        if (wanted == kMostWanted) return;
        page.push_back({.position = row.Integer(0),
                        .job_id = row.Text(1),
                        .digest = row.Integer(2),
                        .is_wanted = row.Integer(3) != 0});
        if (page.back().is_wanted) ++wanted;
      }));
  return page;
}

absl::Status TallyRuns(Database& database, ClusterId cluster, std::optional<uid_t> owner,
                       const v1::UsageQuery& query, UsageTally& tally,
                       const std::function<bool()>& is_cancelled) {
  constexpr size_t kMostListedJobs = 200'000;
  constexpr double kDaySeconds = 86400;
  const std::string runs = absl::StrCat(" FROM runs WHERE +cluster = ?1", OwnerIs(owner),
                                        " AND end_time >= ?3 AND end_time < ?4");
  const std::string first_run = absl::StrCat("SELECT end_time", runs, " ORDER BY end_time LIMIT 1");
  const bool needs_details = NeedsDetails(query.grouping());
  const std::string days_runs =
      absl::StrCat("SELECT ", kReportColumns, needs_details ? ", job_id, details" : "", runs,
                   query.list_jobs() ? " ORDER BY end_time, job_id, start_time" : "");
  const double until_time = query.has_until_time() ? query.until_time() : INFINITY;
  for (double time = query.since_time(); time < until_time;) {
    std::optional<double> first;
    RETURN_IF_ERROR(database.Run(first_run, {cluster, owner, time, until_time},
                                 [&first](const Database::Row& row) { first = row.Real(0); }));
    if (!first) break;
    time = std::min(until_time, std::nextafter(*first + kDaySeconds, INFINITY));
    const Database::Values day = {cluster, owner, *first, time};
    ASSIGN_OR_RETURN(DetailsOfRuns missing, needs_details
                                                ? ReadMissingDetails(database, cluster, runs, day)
                                                : DetailsOfRuns());
    const auto add = [&](const Database::Row& row) {
      if (tally.listed_jobs() > kMostListedJobs) return;
      const JobRecord record = RecordOfRow(row);
      if (!needs_details) return tally.Add(record);
      const std::optional<store::RunDetails> details = ParseDetails(row.Bytes(22));
      tally.Add(record, details ? *details : missing[{row.Text(21), record.start_time}]);
    };
    RETURN_IF_ERROR(database.Run(days_runs, day, add));
    if (tally.listed_jobs() > kMostListedJobs) {
      return absl::InvalidArgumentError(
          "more than 200,000 jobs match, which is too many to list; choose fewer with --since, "
          "--until or --user");
    }
    if (is_cancelled()) return absl::CancelledError();
  }
  return absl::OkStatus();
}

}  // namespace jobtop
