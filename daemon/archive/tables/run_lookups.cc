#include "daemon/archive/tables/run_lookups.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/str_cat.h"
#include "common/status.h"
#include "model/job_ids.h"

namespace jobtop {
namespace {

constexpr const char* kReportColumns =
    "display_id, user_name, user_group, account, queue, fault, state, is_first, cpus, nodes, "
    "eligible_time, start_time, end_time, wall_seconds, cpu_seconds, memory_peak_bytes, "
    "memory_limit_bytes, gpus, gpu_efficiency, energy_joules, gpu_energy_joules";

JobRecord RecordOfRow(const Database::Row& row) {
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

}  // namespace

absl::StatusOr<std::vector<RunKey>> FindRuns(Database& database, ClusterId cluster,
                                             const RunSearch& search) {
  const std::string& id = search.job_id;
  const char* end = id.empty() ? "end_time" : "+end_time";
  const std::string page = absl::StrCat(
      "SELECT ", end, ", job_id, start_time, uid FROM runs WHERE +cluster = ?1 AND ", end,
      " >= ?3 AND ", end, " < ?4 AND (+end_time, job_id, start_time) > (?5, ?6, ?7)");
  std::string sql = page + OwnerIs(search.owner);
  Database::Values values = {cluster,
                             search.owner,
                             std::max(search.since_time, search.after.end_time),
                             search.until_time,
                             search.after.end_time,
                             search.after.job_id,
                             search.after.start_time,
                             search.most};
  if (!id.empty()) {
    const absl::string_view array = WholeJobId(id);
    sql = absl::StrCat(page, " AND job_id = ?2 UNION ", page, " AND array_id = ?9",
                       id == array ? "" : " AND display_id = ?2");
    values[1] = id;
    values.emplace_back(array);
  }
  std::vector<RunKey> keys;
  RETURN_IF_ERROR(
      database.Run(sql + " ORDER BY 1, 2, 3 LIMIT ?8", values, [&keys](const Database::Row& row) {
        keys.push_back({.end_time = row.Real(0),
                        .job_id = row.Text(1),
                        .start_time = row.Real(2),
                        .uid = row.IntegerOrNull(3)});
      }));
  return keys;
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
  const std::string days_runs =
      absl::StrCat("SELECT ", kReportColumns, runs,
                   query.list_jobs() ? " ORDER BY end_time, job_id, start_time" : "");
  const double until_time = query.has_until_time() ? query.until_time() : INFINITY;
  for (double time = query.since_time(); time < until_time;) {
    std::optional<double> first;
    RETURN_IF_ERROR(database.Run(first_run, {cluster, owner, time, until_time},
                                 [&first](const Database::Row& row) { first = row.Real(0); }));
    if (!first) break;
    time = std::min(until_time, std::nextafter(*first + kDaySeconds, INFINITY));
    const auto add = [&](const Database::Row& row) {
      if (tally.listed_jobs() <= kMostListedJobs) tally.Add(RecordOfRow(row));
    };
    RETURN_IF_ERROR(database.Run(days_runs, {cluster, owner, *first, time}, add));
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
