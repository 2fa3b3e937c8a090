#include "daemon/archive/maintainer.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "common/instruments.h"
#include "common/status.h"
#include "common/text.h"
#include "daemon/archive/tables/record_rows.h"
#include "daemon/archive/tables/run_index.h"
#include "daemon/archive/tables/unsettled_runs.h"

namespace jobtop {
namespace {

constexpr double kRoundSeconds = 1;

// The parts of a job on many nodes arrive over a second or so, and are best joined once.
constexpr double kArrivalSeconds = 1.5;

constexpr const char* kIndexingTask = "index jobs";

}  // namespace

void LogDamage(const DamagedJobs& jobs) {
  for (const auto& [job_id, end_time] : jobs)
    spdlog::error("a record of job {} is damaged, and is skipped", EscapeForTerminal(job_id));
}

Maintainer::Maintainer(ArchiveWriter& writer, const Current<const Config>& config, Clock& clock)
    : writer_(writer),
      config_(config),
      clock_(clock),
      expirer_(writer, clock),
      thread_(&Maintainer::KeepMaintaining, this) {}

Maintainer::~Maintainer() {
  {
    const absl::MutexLock lock(&mutex_);
    stopping_ = true;
  }
  thread_.join();
}

void Maintainer::CatchUp(double most_seconds) {
  const absl::MutexLock lock(&mutex_);
  const uint64_t ticket = ++asked_;
  const auto is_served = [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return served_ >= ticket; };
  clock_.Await(mutex_, absl::Condition(&is_served), clock_.Uptime() + most_seconds);
}

void Maintainer::KeepMaintaining() {
  const auto has_call = [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return stopping_ || asked_ > served_;
  };
  const absl::MutexLock lock(&mutex_);
  while (!stopping_) {
    const uint64_t ticket = asked_;
    const double wait_seconds = asked_ > served_ ? 0 : kArrivalSeconds;
    mutex_.Unlock();
    const std::shared_ptr<const Config> config = config_.get();
    const bool has_more_to_index = IndexSome(*config, wait_seconds);
    CloseSilent(config->archive);
    const bool has_more_to_expire = expirer_.ExpireSome(config->archive.max_age);
    mutex_.Lock();
    if (has_more_to_index) continue;
    served_ = ticket;
    if (!has_more_to_expire)
      clock_.Await(mutex_, absl::Condition(&has_call), clock_.Uptime() + kRoundSeconds);
  }
}

bool Maintainer::IndexSome(const Config& config, double wait_seconds) {
  const Timed timed({"store_index", "IndexChangedJobs"});
  const size_t most = careful_jobs_ > 0 ? 1 : batch_jobs_;
  ChangedJobs jobs;
  Indexed indexed;
  absl::Status status = writer_.Transact(kIndexingTask, [&](Database& database) {
    const double now = clock_.Now().wall;
    ASSIGN_OR_RETURN(jobs, FindChangedJobs(database, most, wait_seconds, now));
    ASSIGN_OR_RETURN(indexed, IndexJobs(database, config, jobs, now));
    return has_renewed_tries_ ? absl::OkStatus() : RenewTries(database, now);
  });
  // One damaged page must not hold up all other jobs.
  if (absl::IsDataLoss(status) && !jobs.empty()) {
    if (most > 1) {
      careful_jobs_ = most;
      return true;
    }
    status = writer_.Transact(kIndexingTask, [&](Database& database) {
      ASSIGN_OR_RETURN(indexed, SkipJobs(database, jobs, clock_.Now().wall));
      return absl::OkStatus();
    });
  }
  if (!status.ok()) return false;
  has_renewed_tries_ = true;
  careful_jobs_ = careful_jobs_ > 0 && !jobs.empty() ? careful_jobs_ - 1 : 0;
  LogDamage(indexed.newly_damaged);
  if (!indexed.has_more && indexed.jobs < most) return false;
  batch_jobs_ = std::min(2 * indexed.jobs, StoredJobs::kJobsAtOnce);
  return true;
}

void Maintainer::CloseSilent(const Config::Archive& config) {
  // Nodes need time to call again after the archive's own absence.
  const double silence = 3 * config.checkpoint_interval_seconds;
  const Instant now = clock_.Now();
  if (now.uptime < silence_uptime_ || now.uptime - writer_.last_failure_uptime() < silence) return;
  silence_uptime_ = now.uptime + kRoundSeconds;
  writer_
      .Transact("close the jobs of silent nodes",
                [&](Database& database) {
                  return CloseSilentParts(database, now.wall - silence, now.wall);
                })
      .IgnoreError();
}

}  // namespace jobtop
