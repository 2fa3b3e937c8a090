#include "daemon/archive/tables/run_index.h"

#include <zlib.h>

#include <deque>

#include "accounting/run_details.h"
#include "common/clock.h"
#include "common/status.h"
#include "common/users.h"
#include "daemon/archive/tables/record_rows.h"
#include "daemon/archive/tables/unsettled_runs.h"
#include "model/advice/assess.h"
#include "model/efficiency.h"
#include "model/equipment.h"
#include "model/gpu_use.h"
#include "model/job_ids.h"
#include "model/submissions.h"
#include "schedulers/registry/registry.h"

namespace jobtop {
namespace {

// An id can come from a job's environment, and PostgreSQL cannot index a long one.
constexpr size_t kMostIdBytes = 512;

// Pushes wait meanwhile, and PostgreSQL takes a daemon that is silent for long to be frozen.
constexpr double kMostIndexingSeconds = 2;

absl::Status MarkUnchanged(Database& database, ClusterId cluster,
                           const std::set<std::string>& job_ids) {
  return database.RunForKeys("DELETE FROM changed WHERE +cluster = ?1 AND job_id IN ({})",
                             {cluster}, job_ids);
}

// Takes `count` positions in the feed, and returns the first. A position is the time in
// microseconds, so that it still rises after a restore from a backup.
absl::StatusOr<int64_t> TakePositions(Database& database, size_t count, double now) {
  ASSIGN_OR_RETURN(const int64_t last, database.Number("SELECT feed_position FROM archive"));
  const int64_t first = std::max(last + 1, static_cast<int64_t>(now * 1e6));
  RETURN_IF_ERROR(database.Run("UPDATE archive SET feed_position = ?1", {first + count - 1}));
  return first;
}

std::optional<double> EnergyOfRun(const v1::Run& run) {
  const std::optional<double> measured = EnergyOf(run.equipment(), run.equipment().totals());
  return measured || !run.facts().has_accounted_energy_joules()
             ? measured
             : run.facts().accounted_energy_joules();
}

// Indexes some jobs of one cluster.
class Indexing {
 public:
  Indexing(Database& database, ClusterId cluster, const Config& config, double now)
      : database_(database),
        cluster_(cluster),
        config_(config),
        now_(now),
        stored_(database, cluster),
        unsettled_(cluster, config.scheduler.query_interval_seconds, now) {}

  absl::StatusOr<Indexed> Index(const std::set<std::string>& job_ids) && {
    const double deadline_uptime = Uptime() + kMostIndexingSeconds;
    RETURN_IF_ERROR(stored_.Load(job_ids));
    RETURN_IF_ERROR(ReadPlaces(job_ids));
    ASSIGN_OR_RETURN(next_position_, TakePositions(database_, job_ids.size(), now_));
    std::set<std::string> done;
    for (const std::string& job_id : job_ids) {
      RETURN_IF_ERROR(AddJob(job_id));
      done.insert(job_id);
      if (Uptime() >= deadline_uptime) break;
    }
    RETURN_IF_ERROR(MarkUnchanged(database_, cluster_, done));
    RETURN_IF_ERROR(database_.RunForKeys("DELETE FROM runs WHERE +cluster = ?1 AND job_id IN ({})",
                                         {cluster_}, replaced_));
    RETURN_IF_ERROR(database_.RunForKeys(
        "DELETE FROM damaged WHERE +cluster = ?1 AND job_id IN ({})", {cluster_}, whole_));
    RETURN_IF_ERROR(database_.AddMonths(kRunsTable.name, kRunsTable.units_per_second, end_times_));
    RETURN_IF_ERROR(database_.RunOver("INSERT INTO runs VALUES {} ON CONFLICT DO NOTHING", runs_));
    RETURN_IF_ERROR(
        database_.RunOver("INSERT INTO awaited VALUES {} ON CONFLICT DO NOTHING", awaited_));
    RETURN_IF_ERROR(unsettled_.Write(database_));
    Indexed indexed{.jobs = done.size(), .has_more = done.size() < job_ids.size()};
    ASSIGN_OR_RETURN(indexed.newly_damaged, AddDamagedJobs(database_, cluster_, stored_.damaged()));
    return indexed;
  }

 private:
  // A job's place in the feed.
  struct Place {
    std::optional<int64_t> position;
    std::optional<int64_t> digest;
  };

  absl::Status ReadPlaces(const std::set<std::string>& job_ids) {
    return database_.RunForKeys(
        "SELECT job_id, feed_position, digest FROM runs WHERE +cluster = ?1 AND job_id IN ({})",
        {cluster_}, job_ids, [this](const Database::Row& row) {
          Place& place = places_[row.Text(0)];
          if (!row.IsNull(1)) place = {.position = row.Integer(1), .digest = row.IntegerOrNull(2)};
        });
  }

  absl::Status AddJob(const std::string& job_id) {
    ASSIGN_OR_RETURN(const std::vector<v1::Run> runs, stored_.Runs(job_id));
    const auto damage = stored_.damaged().find(job_id);
    size_t first = 0;
    if (damage == stored_.damaged().end()) {
      whole_.insert(job_id);
      if (places_.contains(job_id)) replaced_.insert(job_id);
    } else if (places_.contains(job_id)) {
      // The figures that were taken before the damage are better than those that are left. So only
      // the runs after it are indexed anew, such as those of a later job with the same id.
      while (first < runs.size() && runs[first].facts().start_time() <= damage->second) ++first;
      if (first == runs.size()) return absl::OkStatus();
      RETURN_IF_ERROR(KeepRunsUpTo(job_id, damage->second));
    }
    Place place = places_[job_id];
    if (const int64_t digest = FeedDigest(runs); place.digest != digest)
      place = {.position = next_position_++, .digest = digest};
    for (size_t i = first; i < runs.size(); ++i) {
      const bool is_first =
          i == 0 || GroupBySubmission({&runs[i - 1].facts(), &runs[i].facts()}).size() > 1;
      AddRun(runs[i], is_first, i + 1 == runs.size() ? place : Place());
    }
    unsettled_.Note(job_id, runs);
    return absl::OkStatus();
  }

  absl::Status KeepRunsUpTo(const std::string& job_id, double time) {
    RETURN_IF_ERROR(
        database_.Run("DELETE FROM runs WHERE job_id = ?1 AND +cluster = ?2 AND +start_time > ?3",
                      {job_id, cluster_, time}));
    return database_.Run(
        "UPDATE runs SET feed_position = NULL, digest = NULL WHERE job_id = ?1 AND +cluster = ?2",
        {job_id, cluster_});
  }

  Database::Value Kept(absl::string_view text) { return texts_.emplace_back(text); }

  void AddRun(const v1::Run& run, bool is_first, const Place& place) {
    const v1::Facts& facts = run.facts();
    const v1::Assessment assessment = Assess(run, config_, TraitsOf(facts));
    const std::string display_id = facts.display_id().substr(0, kMostIdBytes);
    const std::vector<std::string> missing = MissingNodes(run);
    // A run that lacks a node would pass for an idle one.
    const bool is_known =
        run.usage().has_cpu_seconds() && missing.empty() && !facts.hosts_incomplete();
    const v1::Meters& meters = run.equipment().totals();
    end_times_.push_back(facts.end_time());
    runs_.push_back({
        facts.end_time(),
        Kept(facts.job_id()),
        facts.start_time(),
        cluster_,
        Kept(display_id),
        Kept(WholeJobId(display_id)),
        facts.has_uid() ? std::optional(facts.uid()) : std::nullopt,
        Kept(facts.user().empty() && facts.has_uid() ? NameOfUser(facts.uid()) : facts.user()),
        Kept(facts.group()),
        // A job's owner can forge its environment, and must not choose whom a report charges.
        Kept(run.facts_inferred() ? absl::string_view() : facts.account()),
        Kept(facts.queue()),
        Kept(assessment.advice().empty() ? absl::string_view() : assessment.advice(0).id()),
        static_cast<int>(facts.state()),
        is_first,
        facts.allocation().cpus(),
        run.nodes_size(),
        facts.has_eligible_time() ? facts.eligible_time() : facts.submit_time(),
        run.wall_seconds(),
        is_known ? std::optional(run.usage().cpu_seconds()) : std::nullopt,
        is_known ? run.usage().memory_peak_bytes() : 0,
        facts.allocation().memory_bytes(),
        place.position,
        place.digest,
        HeldGpus(run) > 0 ? std::optional(HeldGpus(run)) : std::nullopt,
        GpuEfficiency(run),
        EnergyOfRun(run),
        meters.has_gpu_energy_joules() ? std::optional(meters.gpu_energy_joules()) : std::nullopt,
        Kept(DetailsOfRun(run, TraitsOf(facts)).SerializeAsString()),
    });
    for (const std::string& host : missing) {
      if (!stored_.HasReportedSince(host, facts.end_time()))
        awaited_.push_back(
            {Kept(ShortName(host)), Kept(facts.job_id()), cluster_, facts.end_time()});
    }
  }

  // A lookup can go to a directory server.
  const std::string& NameOfUser(uid_t uid) {
    const auto [entry, is_new] = user_names_.try_emplace(uid);
    if (is_new) entry->second = UserName(uid);
    return entry->second;
  }

  Database& database_;
  const ClusterId cluster_;
  const Config& config_;
  const double now_;
  StoredJobs stored_;
  UnsettledJobs unsettled_;
  std::map<std::string, Place> places_;  // Has each job that has runs already.
  int64_t next_position_ = 0;
  std::map<uid_t, std::string> user_names_;

  std::set<std::string> replaced_;
  std::set<std::string> whole_;
  std::deque<std::string> texts_;  // What the rows below point into.
  std::vector<Database::Values> runs_;
  std::vector<Database::Values> awaited_;
  std::vector<double> end_times_;
};

}  // namespace

absl::StatusOr<ChangedJobs> FindChangedJobs(Database& database, size_t most, double wait_seconds,
                                            double now) {
  // A change that is dated later than this is from before the clock was set back.
  const double latest_time = now + 2 * wait_seconds;
  ChangedJobs jobs;
  RETURN_IF_ERROR(database.Run(
      "SELECT cluster, job_id FROM changed WHERE since_time <= ?1 OR since_time > ?2 ORDER BY "
      "job_id, cluster LIMIT ?3",
      {now - wait_seconds, latest_time, most},
      [&jobs](const Database::Row& row) { jobs[row.Integer(0)].insert(row.Text(1)); }));
  return jobs;
}

absl::StatusOr<Indexed> IndexJobs(Database& database, const Config& config, const ChangedJobs& jobs,
                                  double now) {
  Indexed indexed;
  for (const auto& [cluster, job_ids] : jobs) {
    ASSIGN_OR_RETURN(Indexed each, Indexing(database, cluster, config, now).Index(job_ids));
    indexed.jobs += each.jobs;
    indexed.has_more = indexed.has_more || each.has_more;
    indexed.newly_damaged.merge(each.newly_damaged);
  }
  return indexed;
}

absl::StatusOr<Indexed> SkipJobs(Database& database, const ChangedJobs& jobs, double now) {
  Indexed indexed;
  for (const auto& [cluster, job_ids] : jobs) {
    RETURN_IF_ERROR(MarkUnchanged(database, cluster, job_ids));
    for (const std::string& job_id : job_ids) {
      ASSIGN_OR_RETURN(DamagedJobs damaged, AddDamagedJobs(database, cluster, {{job_id, now}}));
      indexed.newly_damaged.merge(damaged);
      ++indexed.jobs;
    }
  }
  return indexed;
}

absl::StatusOr<DamagedJobs> AddDamagedJobs(Database& database, ClusterId cluster,
                                           DamagedJobs jobs) {
  std::set<std::string> job_ids;
  for (const auto& [job_id, end_time] : jobs) job_ids.insert(job_id);
  RETURN_IF_ERROR(database.RunForKeys(
      "SELECT job_id FROM damaged WHERE +cluster = ?1 AND job_id IN ({})", {cluster}, job_ids,
      [&jobs](const Database::Row& row) { jobs.erase(row.Text(0)); }));
  std::vector<Database::Values> rows;
  for (const auto& [job_id, end_time] : jobs) rows.push_back({job_id, cluster, end_time});
  RETURN_IF_ERROR(database.RunOver("INSERT INTO damaged VALUES {}", rows));
  return jobs;
}

int64_t FeedDigest(const std::vector<v1::Run>& runs) {
  uLong digest = 0;
  for (const v1::Run& run : runs) {
    const std::string bytes = run.SerializeAsString();
    digest = crc32_z(digest, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  }
  return static_cast<int64_t>(digest);
}

absl::Status MoveToEndOfFeed(Database& database, ClusterId cluster, const std::string& job_id,
                             int64_t digest, double now) {
  ASSIGN_OR_RETURN(const int64_t position, TakePositions(database, 1, now));
  return database.Run(
      "UPDATE runs SET feed_position = ?1, digest = ?2 WHERE job_id = ?3 AND +cluster = ?4 AND "
      "+feed_position > 0 AND (digest IS NULL OR digest <> ?2)",
      {position, digest, job_id, cluster});
}

}  // namespace jobtop
