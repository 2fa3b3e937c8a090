#include <algorithm>
#include <cmath>
#include <random>

#include "common/clock.h"
#include "common/instruments.h"
#include "daemon/sampling/equipment/source.h"

namespace jobtop {
namespace {

constexpr double kMostGpuWatts = 5000;
constexpr int kMostGpuQueries = 4;

std::optional<double> CardWatts(const GpuReading& before, const GpuReading& now, double seconds) {
  // The energy counter moves in steps of about a tenth of a second, so it serves only over a second
  // or more.
  if (before.card_joules && now.card_joules && seconds >= 1) {
    const double watts = (*now.card_joules - *before.card_joules) / seconds;
    if (watts > 0 && watts < kMostGpuWatts) return watts;
  }
  return now.card_watts < kMostGpuWatts ? now.card_watts : std::nullopt;
}

bool WasGiven(const MeteredJob& job, uint32_t index) {
  return std::ranges::count(job.account->allocation().indices, index) > 0;
}

// A job's owner can forge its environment, to be shown another job's GPU. So if two jobs have one
// GPU, the scheduler is asked after all.
void VerifySharedGpus(const MeteredJob& job, const std::vector<MeteredJob>& jobs) {
  EquipmentAccount::Allocation& allocation = job.account->allocation();
  const auto shares_one = [&](const MeteredJob& other) {
    const auto has = [&other](uint32_t index) { return WasGiven(other, index); };
    return &other != &job && std::ranges::any_of(allocation.indices, has);
  };
  if (!allocation.is_from_claims || std::ranges::none_of(jobs, shares_one)) return;
  allocation.is_from_claims = false;
  allocation.query_uptime = Uptime();
}

class GpuSource final : public EquipmentSource {
 public:
  explicit GpuSource(GpuFinder find) : find_(std::move(find)) {}

  bool exists() const override { return has_gpus_; }

  // An open library keeps administrators from resetting or slicing a GPU.
  bool PlanRelease() override { return is_releasing_ = library_ != nullptr; }

  void CreditJobs(std::vector<MeteredJob>& jobs, std::optional<TimeSpan> span) override {
    if (latest_.empty()) return;
    for (const MeteredJob& job : jobs) UpdateAllocation(job);
    for (const MeteredJob& job : jobs) VerifySharedGpus(job, jobs);
    if (span && previous_.size() == latest_.size()) {
      std::vector<std::vector<GpuShare>> shares(jobs.size());
      for (uint32_t index = 0; index < latest_.size(); ++index)
        ShareOut(index, span->seconds(), jobs, shares);
      for (size_t i = 0; i < jobs.size(); ++i)
        CreditJob(jobs[i], std::move(shares[i]), jobs[i].During(*span));
    }
    previous_ = latest_;
  }

 private:
  void Perform() override {
    const Timed timed({"collect_gpu", "ReadNvml"});
    latest_.clear();
    if (std::exchange(is_releasing_, false)) return library_.reset();
    if (library_ == nullptr) library_ = OpenGpuLibrary();
    has_gpus_ = library_ != nullptr;
    if (has_gpus_) latest_ = library_->Read();
  }

  // Learns which GPUs the job was given: from its environment if that says, and else from the
  // scheduler, on another thread.
  void UpdateAllocation(const MeteredJob& job) {
    EquipmentAccount::Allocation& allocation = job.account->allocation();
    if (allocation.answer.valid()) {
      if (allocation.answer.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
      const absl::StatusOr<std::vector<uint32_t>> answer = allocation.answer.get();
      for (const uint32_t index : allocation.indices) {
        if (answer.ok() && std::ranges::count(*answer, index) == 0 &&
            !job.account->HasOpened(index))
          job.account->DropGpu(index);
      }
      if (answer.ok()) allocation.indices = *answer;
      allocation.query_uptime = answer.ok() || allocation.queries == kMostGpuQueries
                                    ? INFINITY
                                    : Uptime() + 30 * allocation.queries;
    }
    if (std::isfinite(allocation.query_uptime) && job.claims != nullptr &&
        !std::exchange(allocation.has_read_claims, true) && job.claims->lists_gpus()) {
      allocation.indices.assign(job.claims->gpus().begin(), job.claims->gpus().end());
      allocation.is_from_claims = true;
      allocation.query_uptime = INFINITY;
    }
    if (allocation.query_uptime == 0)
      allocation.query_uptime =
          Uptime() + find_.spread_seconds * std::uniform_real_distribution(0.1, 1.0)(random_);
    if (Uptime() < allocation.query_uptime || job.job_id.empty()) return;
    const auto task = std::make_shared<std::packaged_task<absl::StatusOr<std::vector<uint32_t>>()>>(
        std::bind_front(find_.find, job.scheduler, job.job_id));
    auto answer = task->get_future();
    if (!query_pool_.TrySubmit([task] { (*task)(); })) return;
    allocation.answer = std::move(answer);
    ++allocation.queries;
  }

  // A GPU's work and power go to the jobs with a process on it or else, as under an MPS server, to
  // those that hold it.
  void ShareOut(uint32_t index, double seconds, const std::vector<MeteredJob>& jobs,
                std::vector<std::vector<GpuShare>>& shares) const {
    const GpuReading& reading = latest_[index];
    const auto processes =
        reading.memory_of_process.value_or(decltype(GpuShare::memory_of_process)());
    std::vector<GpuShare*> holders;
    for (size_t i = 0; i < jobs.size(); ++i) {
      GpuShare share{.index = index, .reading = &reading};
      std::ranges::copy_if(processes,
                           std::inserter(share.memory_of_process, share.memory_of_process.end()),
                           [&](const auto& entry) { return jobs[i].has_process(entry.first); });
      share.is_open = !share.memory_of_process.empty();
      if (share.is_open || WasGiven(jobs[i], index) || jobs[i].account->HasOpened(index))
        holders.push_back(&shares[i].emplace_back(std::move(share)));
    }
    const auto users = std::ranges::count_if(holders, &GpuShare::is_open);

    const double payers =
        users > 0 ? static_cast<double>(users) : static_cast<double>(holders.size());
    const std::optional<double> watts = CardWatts(previous_[index], reading, seconds);
    for (GpuShare* share : holders) {
      const double weight = users == 0 || share->is_open ? 1 : 0;
      if (reading.utilization) share->utilization = weight * *reading.utilization;
      if (watts) share->watts = weight * *watts * reading.share_of_card / payers;
    }
  }

  // A job that opens a GPU other than its own shows that the scheduler numbers them otherwise.
  void CreditJob(const MeteredJob& job, std::vector<GpuShare> shares, TimeSpan span) const {
    const size_t given = job.account->allocation().indices.size();
    const auto is_unopened = [&job](const GpuShare& share) {
      return !share.is_open && !job.account->HasOpened(share.index);
    };
    while (given > 0 && shares.size() > given) {
      const auto wrong = std::ranges::find_if(shares, is_unopened);
      if (wrong == shares.end()) break;
      job.account->DropGpu(wrong->index);
      shares.erase(wrong);
      job.account->allocation().indices.clear();
      for (const GpuShare& share : shares) job.account->allocation().indices.push_back(share.index);
    }
    if (span.seconds() > 0) job.account->AddGpus(shares, span);
    const auto is_blind = [](const GpuReading& each) { return !each.memory_of_process; };
    if (given == 0 && std::ranges::any_of(latest_, is_blind)) job.account->MarkPartial();
  }

  const GpuFinder find_;
  std::minstd_rand random_{std::random_device()()};
  WorkerPool query_pool_{2};
  std::unique_ptr<GpuLibrary> library_;
  std::vector<GpuReading> previous_;
  std::vector<GpuReading> latest_;
  bool has_gpus_ = false;
  bool is_releasing_ = false;
};

}  // namespace

std::shared_ptr<EquipmentSource> MakeGpuSource(GpuFinder find) {
  return std::make_shared<GpuSource>(std::move(find));
}

}  // namespace jobtop
