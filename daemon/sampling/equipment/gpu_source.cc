#include <algorithm>
#include <cmath>
#include <random>

#include "common/clock.h"
#include "common/instruments.h"
#include "daemon/sampling/equipment/source.h"

namespace jobtop {
namespace {

constexpr double kMostGpuWatts = 5000;
constexpr int kMostAsksForGpus = 4;

std::optional<double> CardWatts(const GpuReading& before, const GpuReading& now, double seconds) {
  // The counter moves in steps of about a tenth of a second.
  if (before.card_joules && now.card_joules && seconds >= 1) {
    const double watts = (*now.card_joules - *before.card_joules) / seconds;
    if (watts > 0 && watts < kMostGpuWatts) return watts;
  }
  return now.card_watts < kMostGpuWatts ? now.card_watts : std::nullopt;
}

bool WasGiven(const Tenant& tenant, uint32_t index) {
  return std::ranges::count(tenant.account->grant().indices, index) > 0;
}

// A job's owner can forge its environment, to be shown another job's GPU. So where two jobs have
// one GPU, the scheduler is asked after all.
void DoubtSharedClaim(const Tenant& tenant, const std::vector<Tenant>& tenants) {
  EquipmentAccount::Grant& grant = tenant.account->grant();
  const auto shares_one = [&](const Tenant& other) {
    const auto has = [&other](uint32_t index) { return WasGiven(other, index); };
    return &other != &tenant && std::ranges::any_of(grant.indices, has);
  };
  if (!grant.is_claimed || std::ranges::none_of(tenants, shares_one)) return;
  grant.is_claimed = false;
  grant.ask_time = Uptime();
}

class GpuSource final : public EquipmentSource {
 public:
  explicit GpuSource(GpuFinder find) : find_(std::move(find)) {}

  bool exists() const override { return has_gpus_; }

  // An open library keeps administrators from resetting or slicing a GPU.
  bool Rest() override { return is_resting_ = library_ != nullptr; }

  void Settle(std::vector<Tenant>& tenants, std::optional<Stretch> stretch) override {
    if (latest_.empty()) return;
    for (const Tenant& tenant : tenants) FollowGrant(tenant);
    for (const Tenant& tenant : tenants) DoubtSharedClaim(tenant, tenants);
    if (stretch && previous_.size() == latest_.size()) {
      std::vector<std::vector<GpuShare>> shares(tenants.size());
      for (uint32_t index = 0; index < latest_.size(); ++index)
        ShareOut(index, stretch->seconds(), tenants, shares);
      for (size_t i = 0; i < tenants.size(); ++i)
        Credit(tenants[i], std::move(shares[i]), tenants[i].During(*stretch));
    }
    previous_ = latest_;
  }

 private:
  void Perform() override {
    const Timed timed({"collect_gpu", "ReadNvml"});
    latest_.clear();
    if (std::exchange(is_resting_, false)) return library_.reset();
    if (library_ == nullptr) library_ = OpenGpuLibrary();
    has_gpus_ = library_ != nullptr;
    if (has_gpus_) latest_ = library_->Read();
  }

  void FollowGrant(const Tenant& tenant) {
    EquipmentAccount::Grant& grant = tenant.account->grant();
    if (grant.answer.valid()) {
      if (grant.answer.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
      const absl::StatusOr<std::vector<uint32_t>> answer = grant.answer.get();
      for (const uint32_t index : grant.indices) {
        if (answer.ok() && std::ranges::count(*answer, index) == 0 &&
            !tenant.account->HasOpened(index))
          tenant.account->DropGpu(index);
      }
      if (answer.ok()) grant.indices = *answer;
      grant.ask_time =
          answer.ok() || grant.asks == kMostAsksForGpus ? INFINITY : Uptime() + 30 * grant.asks;
    }
    if (std::isfinite(grant.ask_time) && tenant.claims != nullptr &&
        !std::exchange(grant.has_read_claims, true) && tenant.claims->lists_gpus()) {
      grant.indices.assign(tenant.claims->gpus().begin(), tenant.claims->gpus().end());
      grant.is_claimed = true;
      grant.ask_time = INFINITY;
    }
    if (grant.ask_time == 0)
      grant.ask_time =
          Uptime() + find_.spread_seconds * std::uniform_real_distribution(0.1, 1.0)(random_);
    if (Uptime() < grant.ask_time || tenant.job_id.empty()) return;
    const auto task = std::make_shared<std::packaged_task<absl::StatusOr<std::vector<uint32_t>>()>>(
        std::bind_front(find_.find, tenant.scheduler, tenant.job_id));
    auto answer = task->get_future();
    if (!questions_.TrySubmit([task] { (*task)(); })) return;
    grant.answer = std::move(answer);
    ++grant.asks;
  }

  // A GPU's work and power go to the jobs with a process on it or else, as under an MPS server, to
  // those that hold it.
  void ShareOut(uint32_t index, double seconds, const std::vector<Tenant>& tenants,
                std::vector<std::vector<GpuShare>>& shares) const {
    const GpuReading& reading = latest_[index];
    const auto processes =
        reading.memory_of_process.value_or(decltype(GpuShare::memory_of_process)());
    std::vector<GpuShare*> holders;
    for (size_t i = 0; i < tenants.size(); ++i) {
      GpuShare share{.index = index, .reading = &reading};
      std::ranges::copy_if(processes,
                           std::inserter(share.memory_of_process, share.memory_of_process.end()),
                           [&](const auto& entry) { return tenants[i].has_process(entry.first); });
      share.is_open = !share.memory_of_process.empty();
      if (share.is_open || WasGiven(tenants[i], index) || tenants[i].account->HasOpened(index))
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
  void Credit(const Tenant& tenant, std::vector<GpuShare> shares, Stretch stretch) const {
    const size_t given = tenant.account->grant().indices.size();
    const auto is_unopened = [&tenant](const GpuShare& share) {
      return !share.is_open && !tenant.account->HasOpened(share.index);
    };
    while (given > 0 && shares.size() > given) {
      const auto wrong = std::ranges::find_if(shares, is_unopened);
      if (wrong == shares.end()) break;
      tenant.account->DropGpu(wrong->index);
      shares.erase(wrong);
      tenant.account->grant().indices.clear();
      for (const GpuShare& share : shares) tenant.account->grant().indices.push_back(share.index);
    }
    if (stretch.seconds() > 0) tenant.account->AddGpus(shares, stretch);
    const auto is_blind = [](const GpuReading& each) { return !each.memory_of_process; };
    if (given == 0 && std::ranges::any_of(latest_, is_blind)) tenant.account->MarkPartial();
  }

  const GpuFinder find_;
  std::minstd_rand random_{std::random_device()()};
  WorkerPool questions_{2};
  std::unique_ptr<GpuLibrary> library_;
  std::vector<GpuReading> previous_;
  std::vector<GpuReading> latest_;
  bool has_gpus_ = false;
  bool is_resting_ = false;
};

}  // namespace

std::shared_ptr<EquipmentSource> MakeGpuSource(GpuFinder find) {
  return std::make_shared<GpuSource>(std::move(find));
}

}  // namespace jobtop
