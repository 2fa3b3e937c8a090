#include "daemon/archive/facts_filler.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <map>

#include "common/clock.h"
#include "common/instruments.h"
#include "common/status.h"
#include "common/text.h"
#include "gather/archive_client.h"
#include "model/attempts.h"
#include "model/facts_merge.h"
#include "model/job_states.h"
#include "schedulers/registry/registry.h"

namespace jobtop {
namespace {

// At the default interval, this keeps up with nearly three million jobs a day.
constexpr size_t kJobsOfQuery = 2000;
constexpr double kLeastTimeoutSeconds = 20;

// Asks `scheduler` about those of `runs` that it ran, and returns the facts of the runs whose
// ending it knows.
absl::StatusOr<std::vector<v1::Facts>> FindFinalFacts(const Scheduler& scheduler,
                                                      const std::vector<v1::Facts>& runs) {
  std::multimap<std::string, const v1::Facts*> runs_of_job;
  std::vector<std::string> job_ids;
  for (const v1::Facts& run : runs) {
    if (run.scheduler() != scheduler.name()) continue;
    if (!runs_of_job.contains(run.job_id())) job_ids.push_back(run.job_id());
    runs_of_job.emplace(run.job_id(), &run);
  }
  if (job_ids.empty() || !scheduler.FindCommand()) return absl::UnimplementedError("");
  const Timed timed({"scheduler", "FindManyEnded"});
  ASSIGN_OR_RETURN(std::vector<v1::Facts> records, scheduler.FindManyEnded(job_ids));
  std::vector<v1::Facts> found;
  for (v1::Facts& facts : AttemptsInRecords(std::move(records))) {
    if (!HasKnownEnding(facts.state()) || !facts.has_start_time()) continue;
    // A run that was inferred from parts has the times of its node's clock.
    const auto is_same_run = [&facts](const auto& entry) {
      const v1::Facts& run = *entry.second;
      return (!run.has_uid() || run.uid() == facts.uid()) &&
             run.start_time() <= facts.end_time() + kMaxClockSkewSeconds &&
             run.end_time() >= facts.start_time() - kMaxClockSkewSeconds;
    };
    const auto [first, last] = runs_of_job.equal_range(facts.job_id());
    if (std::none_of(first, last, is_same_run)) continue;
    // The record is worth having even without its queue's limits, which a client can add later.
    scheduler.AddDetails(facts).IgnoreError();
    found.push_back(std::move(facts));
  }
  return found;
}

}  // namespace

FactsFiller::FactsFiller(Archive& archive, Config config)
    : archive_(archive), config_(std::move(config)), thread_(&FactsFiller::KeepFilling, this) {}

FactsFiller::~FactsFiller() {
  {
    const absl::MutexLock lock(&mutex_);
    stopping_ = true;
  }
  thread_.join();
}

void FactsFiller::Configure(Config config) {
  const absl::MutexLock lock(&mutex_);
  config_ = std::move(config);
}

absl::Status FactsFiller::status() const {
  const absl::MutexLock lock(&mutex_);
  return status_;
}

std::optional<absl::Status> FactsFiller::FillCluster(ClusterId cluster, Config::Scheduler config) {
  config.timeout_seconds = std::max(config.timeout_seconds, kLeastTimeoutSeconds);
  // The archive itself reports a database that fails.
  const absl::StatusOr<std::vector<v1::Facts>> runs =
      archive_.PickUnsettled(cluster, kJobsOfQuery, config.query_interval_seconds);
  if (!runs.ok()) return std::nullopt;
  std::optional<absl::Status> outcome;
  for (const std::unique_ptr<Scheduler>& scheduler : AllSchedulers(config)) {
    if (!config.name.empty() && config.name != scheduler->name()) continue;
    if (!config.cluster.empty() && !CheckAsksOtherClusters(scheduler.get()).ok()) continue;
    const absl::StatusOr<std::vector<v1::Facts>> found = FindFinalFacts(*scheduler, *runs);
    if (!absl::IsUnimplemented(found.status())) outcome = found.status();
    if (found.ok()) archive_.AddFacts(cluster, *found).IgnoreError();
  }
  return outcome;
}

std::optional<absl::Status> FactsFiller::Fill(const Config& config) {
  const Clusters clusters = archive_.ListClusters().value_or(Clusters());
  const std::string local = LocalCluster(clusters, OwnClusterName(config));
  std::optional<absl::Status> outcome;
  for (const auto& [name, cluster] : clusters) {
    if (name != local && name == kUnnamedCluster) continue;
    Config::Scheduler asked = config.scheduler;
    asked.cluster = name == local ? "" : name;
    const std::optional<absl::Status> each = FillCluster(cluster, asked);
    if (each && (!outcome || outcome->ok())) outcome = each;
  }
  return outcome;
}

void FactsFiller::KeepFilling() {
  const absl::MutexLock lock(&mutex_);
  while (!Clock::Real().Await(mutex_, absl::Condition(&stopping_),
                              Uptime() + config_.scheduler.query_interval_seconds)) {
    const Config config = config_;
    mutex_.Unlock();
    const std::optional<absl::Status> outcome = Fill(config);
    mutex_.Lock();
    if (!outcome) continue;
    if (!outcome->ok()) CountIncident(Incident::kSchedulerError);
    if (!outcome->ok() && status_.ok())
      spdlog::warn("cannot look up how jobs ended: {}", EscapeForTerminal(CauseOf(*outcome)));
    status_ = *outcome;
  }
}

}  // namespace jobtop
