#include "daemon/sampling/equipment/gpu_crediting.h"

#include <algorithm>

#include "model/gpu_use.h"

namespace jobtop {
namespace {

GpuProcesses ProcessesOfJob(const MeteredJob& job, const GpuReading& reading) {
  GpuProcesses own = reading.processes.value_or(GpuProcesses());
  std::erase_if(own, [&job](const auto& entry) { return !job.has_process(entry.first); });
  return own;
}

// In a container, older drivers list processes by the host's numbers, or not at all. A GPU in use
// is then taken to be the job's if the job has its device file open.
bool IsPresumedUser(const GpuHolding& holding, const GpuReading& reading) {
  const bool is_in_use =
      reading.utilization >= kIdleGpuShare || (reading.processes && !reading.processes->empty());
  return !holding.was_seen_by_pid && is_in_use &&
         holding.open_devices.contains(reading.identity.device_number);
}

// The first process that the driver does list shows that its numbers are sound after all.
void NoteListedProcesses(const MeteredJob& job, const std::vector<GpuReading>& gpus,
                         bool has_foreign_pids) {
  GpuHolding& holding = job.account->gpu_holding();
  const auto has_process = [&job](const GpuReading& each) {
    return !ProcessesOfJob(job, each).empty();
  };
  if (holding.was_seen_by_pid || std::ranges::none_of(gpus, has_process)) return;
  holding.was_seen_by_pid = true;
  for (const GpuReading& gpu : gpus) {
    if (has_foreign_pids && !has_process(gpu)) job.account->DropGpu(gpu.identity.uuid);
  }
}

// A job that opens a GPU other than its own shows that the scheduler numbers them otherwise.
void DropMisnumbered(const MeteredJob& job, std::vector<GpuShare>& shares) {
  GpuHolding& holding = job.account->gpu_holding();
  const size_t given = holding.given.size();
  const auto is_unopened = [&job](const GpuShare& share) {
    return !share.is_open && !job.account->HasOpened(share.reading->identity.uuid);
  };
  while (given > 0 && shares.size() > given) {
    const auto wrong = std::ranges::find_if(shares, is_unopened);
    if (wrong == shares.end()) break;
    job.account->DropGpu(wrong->reading->identity.uuid);
    shares.erase(wrong);
    holding.given.clear();
    for (const GpuShare& share : shares) holding.given.insert(share.reading->identity.uuid);
  }
}

// Returns a share of each GPU that the job holds, as if no other job held it.
std::vector<GpuShare> SharesOf(const MeteredJob& job, const std::vector<GpuReading>& gpus,
                               bool has_foreign_pids) {
  NoteListedProcesses(job, gpus, has_foreign_pids);
  std::vector<GpuShare> shares;
  for (uint32_t index = 0; index < gpus.size(); ++index) {
    const GpuReading& reading = gpus[index];
    GpuShare share{.index = index,
                   .reading = &reading,
                   .is_given = job.account->gpu_holding().given.contains(reading.identity.uuid),
                   .processes = ProcessesOfJob(job, reading)};
    share.is_open = !share.processes.empty() ||
                    (has_foreign_pids && IsPresumedUser(job.account->gpu_holding(), reading));
    if (!reading.is_closed && (share.is_open || HoldsGpu(job, reading.identity.uuid)))
      shares.push_back(std::move(share));
  }
  DropMisnumbered(job, shares);
  return shares;
}

// If the scheduler does not name a job's GPUs, only their lists of processes can show them.
bool MayUseUnlistedGpu(const GpuHolding& holding, const std::vector<GpuReading>& gpus) {
  const auto is_opened_but_unlisted = [&holding](const GpuReading& gpu) {
    return !gpu.is_closed && !gpu.processes &&
           holding.open_devices.contains(gpu.identity.device_number);
  };
  const auto has_list = [](const GpuReading& gpu) { return gpu.processes.has_value(); };
  return holding.given.empty() && (std::ranges::any_of(gpus, is_opened_but_unlisted) ||
                                   std::ranges::none_of(gpus, has_list));
}

// Whether a card of the job's is still closed, as it can be if the GPUs were numbered anew for the
// job. The time until it is open is unknown, and must not count as idle.
bool AwaitsCard(const MeteredJob& job, const std::vector<GpuReading>& gpus) {
  return std::ranges::any_of(gpus, [&job](const GpuReading& gpu) {
    return gpu.is_closed && HoldsGpu(job, gpu.identity.uuid);
  });
}

}  // namespace

bool HoldsGpu(const MeteredJob& job, const std::string& uuid) {
  return job.account->gpu_holding().given.contains(uuid) || job.account->HasOpened(uuid);
}

void FollowGpuGrant(const MeteredJob& job, const std::vector<GpuReading>& gpus) {
  GpuHolding& holding = job.account->gpu_holding();
  const std::optional<std::vector<uint32_t>> indices = std::exchange(holding.new_indices, {});
  if (!indices) return;
  const std::set<std::string> before = std::exchange(holding.given, {});
  for (const uint32_t index : *indices) {
    if (index < gpus.size()) holding.given.insert(gpus[index].identity.uuid);
  }
  for (const std::string& uuid : before) {
    if (!HoldsGpu(job, uuid)) job.account->DropGpu(uuid);
  }
}

void CreditGpus(const std::vector<GpuReading>& before, const std::vector<GpuReading>& now,
                TimeSpan span, bool has_foreign_pids, const std::vector<const MeteredJob*>& jobs) {
  std::vector<std::vector<GpuShare>> shares;
  shares.reserve(jobs.size());
  std::vector<std::vector<GpuShare*>> holders(now.size());
  for (const MeteredJob* job : jobs) {
    shares.push_back(SharesOf(*job, now, has_foreign_pids && job->scheduler == "run"));
    for (GpuShare& share : shares.back()) {
      share.card_watts = MeanCardWatts(before[share.index], *share.reading);
      holders[share.index].push_back(&share);
    }
  }
  for (const std::vector<GpuShare*>& of_gpu : holders) ShareOutGpu(of_gpu);

  for (size_t i = 0; i < jobs.size(); ++i) {
    EquipmentAccount& account = *jobs[i]->account;
    if (const TimeSpan own = jobs[i]->During(span); own.seconds() > 0 && !AwaitsCard(*jobs[i], now))
      account.AddGpus(shares[i], own);
    const bool may_miss_gpus = MayUseUnlistedGpu(account.gpu_holding(), now);
    if (may_miss_gpus) account.MarkPartial();
    account.SetUnreadGpus(may_miss_gpus && shares[i].empty() &&
                          !account.gpu_holding().open_devices.empty());
  }
}

}  // namespace jobtop
