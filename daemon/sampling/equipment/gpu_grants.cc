#include "daemon/sampling/equipment/gpu_grants.h"

#include <algorithm>
#include <cmath>

namespace jobtop {
namespace {

constexpr int kMostGpuQueries = 4;

void SetGrant(std::vector<uint32_t> indices, GpuHolding& holding) {
  holding.may_have_any = !indices.empty();
  holding.new_indices = holding.indices = std::move(indices);
  holding.query_uptime = INFINITY;
}

void TakeGpuAnswer(double uptime, GpuHolding& holding) {
  if (!holding.answer.valid() ||
      holding.answer.wait_for(std::chrono::seconds(0)) != std::future_status::ready)
    return;
  absl::StatusOr<std::vector<uint32_t>> answer = holding.answer.get();
  if (answer.ok()) return SetGrant(*std::move(answer), holding);
  holding.may_have_any = true;
  holding.query_uptime =
      holding.queries == kMostGpuQueries ? INFINITY : uptime + 30 * holding.queries;
}

// A job's owner can forge its environment, to be shown another job's GPU. So if two jobs have one
// GPU, the scheduler is asked after all.
void VerifySharedGpus(const MeteredJob& job, const std::vector<MeteredJob>& jobs, double uptime) {
  GpuHolding& holding = job.account->gpu_holding();
  const auto shares_one = [&](const MeteredJob& other) {
    const std::vector<uint32_t>& others = other.account->gpu_holding().indices;
    return &other != &job &&
           std::ranges::find_first_of(holding.indices, others) != holding.indices.end();
  };
  if (!holding.is_from_claims || std::ranges::none_of(jobs, shares_one)) return;
  holding.is_from_claims = false;
  holding.query_uptime = uptime;
}

}  // namespace

void GpuGrants::Query(const MeteredJob& job, double uptime) {
  GpuHolding& holding = job.account->gpu_holding();
  if (holding.query_uptime == 0)
    holding.query_uptime =
        uptime + finder_.spread_seconds * std::uniform_real_distribution(0.1, 1.0)(random_);
  if (uptime < holding.query_uptime || holding.answer.valid() || job.job_id.empty()) return;
  const auto task = std::make_shared<std::packaged_task<absl::StatusOr<std::vector<uint32_t>>()>>(
      std::bind_front(finder_.find, job.scheduler, job.job_id));
  auto answer = task->get_future();
  if (!query_pool_.TrySubmit([task] { (*task)(); })) return;
  holding.answer = std::move(answer);
  ++holding.queries;
}

void GpuGrants::Update(const std::vector<MeteredJob>& jobs, bool has_driver, Instant now) {
  for (const MeteredJob& job : jobs) {
    GpuHolding& holding = job.account->gpu_holding();
    if (job.scheduler == "run") holding.may_have_any = true;
    TakeGpuAnswer(now.uptime, holding);
    if (std::isfinite(holding.query_uptime) && job.claims != nullptr &&
        !std::exchange(holding.has_read_claims, true) && job.claims->lists_gpus()) {
      SetGrant({job.claims->gpus().begin(), job.claims->gpus().end()}, holding);
      holding.is_from_claims = true;
    }
    if (!has_driver || !std::isfinite(holding.query_uptime)) continue;
    if (finder_.can_find(job.scheduler)) {
      Query(job, now.uptime);
    } else if (!holding.may_have_any) {
      holding.may_have_any = finder_.may_have_gpus(job.job_id);
    }
  }
  for (const MeteredJob& job : jobs) VerifySharedGpus(job, jobs, now.uptime);
}

}  // namespace jobtop
