#include "daemon/sampling/processes/process_memory.h"

#include <algorithm>
#include <utility>

#include "collectors/node/shared_memory.h"
#include "common/clock.h"
#include "common/units.h"
#include "daemon/runtime/cpu_meter.h"

namespace jobtop {
namespace {

// Returns the private memory that the process cannot be sharing with its parent. A forked child has
// inherited no more than its parent ever had.
uint64_t SurelyOwnBytes(const TrackedProcess& process, const TrackedProcesses& processes) {
  if (!process.stat || !process.status) return 0;
  const uint64_t bytes = process.status->private_bytes.value_or(0);
  if (!process.stat->forked) return bytes;
  const auto parent = processes.find(process.stat->parent);
  if (parent == processes.end() || parent->second.footprint.high_water_bytes == 0) return 0;
  return Excess(bytes, parent->second.footprint.high_water_bytes);
}

struct StatusSums {
  bool known = false;
  uint64_t private_bytes = 0;
  uint64_t own_bytes = 0;
  uint64_t largest_private_bytes = 0;
  uint64_t shared_bytes = 0;
  uint64_t largest_shared_bytes = 0;
  std::optional<uint64_t> swap_bytes;
};

StatusSums SumStatus(const TrackedProcesses& processes) {
  StatusSums sums;
  for (const auto& [pid, process] : processes) {
    const std::optional<ProcStatus>& status = process.status;
    if (!process.shown() || process.lifecycle.exit_is_counted() || !status ||
        !status->private_bytes)
      continue;
    sums.known = true;
    sums.private_bytes += *status->private_bytes;
    sums.own_bytes += SurelyOwnBytes(process, processes);
    sums.largest_private_bytes = std::max(sums.largest_private_bytes, *status->private_bytes);
    sums.shared_bytes += status->shared_bytes.value_or(0);
    sums.largest_shared_bytes =
        std::max(sums.largest_shared_bytes, status->shared_bytes.value_or(0));
    if (status->swap_bytes) sums.swap_bytes = sums.swap_bytes.value_or(0) + *status->swap_bytes;
  }
  return sums;
}

ProcessLevels Bound(const StatusSums& sums, uint64_t tmpfs_allowed) {
  const uint64_t shared = sums.largest_shared_bytes;
  // Shared memory beyond what the node has gained was there before the job, and then the gain
  // bounds nothing.
  const uint64_t tmpfs_upper =
      std::max(tmpfs_allowed, shared <= tmpfs_allowed + kMiB ? shared : sums.shared_bytes);
  return {.least = {.used_bytes = std::max(sums.own_bytes, sums.largest_private_bytes) + shared,
                    .tmpfs_bytes = shared,
                    .swap_bytes = sums.swap_bytes},
          .used_upper_bytes = sums.private_bytes + tmpfs_upper,
          .tmpfs_upper_bytes = tmpfs_upper};
}

}  // namespace

// Proportional sizes shift while they are being read, but by no more than the processes' own sizes
// move.
void ProcessMemory::PssScan::Perform(const ProcFs& proc) {
  const double start = Uptime();
  const double cpu_seconds = ThreadCpuSeconds();
  for (const auto& [pid, member] : members) {
    const ProcPss pss = proc.ReadPss(pid).value_or(ProcPss{.doubt_bytes = member.used_bytes});
    least_bytes += pss.used_bytes;
    most_bytes += pss.used_bytes + pss.doubt_bytes;
  }
  for (auto& [pid, member] : members) {
    const uint64_t now = proc.ReadStatus(pid).value_or(ProcStatus()).used_bytes();
    const uint64_t moved = Distance(now, member.used_bytes);
    least_bytes = Excess(least_bytes, moved);
    most_bytes += moved;
    member.used_bytes = now;
  }
  seconds = Uptime() - start;
  AddWorkerCpuSeconds(ThreadCpuSeconds() - cpu_seconds);
  done = true;
}

// Returns the most that the job's tmpfs files can hold. /proc does not show whose a tmpfs file is,
// and fallocate makes one with no write or fault to show for it. So the bound is what the whole
// node has gained, less the files of other users that can be seen in /dev/shm.
uint64_t ProcessMemory::TmpfsAllowed(const TrackedProcesses& processes) {
  constexpr uint64_t kNotableBytes = 4 * kMiB;
  const std::optional<uint64_t> node_bytes = proc_->ReadTmpfsBytes();
  if (!node_bytes) return 0;
  least_node_tmpfs_bytes_ = std::min(least_node_tmpfs_bytes_.value_or(UINT64_MAX), *node_bytes);
  const uint64_t gained = *node_bytes - *least_node_tmpfs_bytes_;
  for (const auto& [pid, process] : processes) {
    if (process.status && !process.helper) owners_.insert(process.status->real_uid);
  }
  // /dev/shm is searched only after a gain, because a file that is being deleted loses its name
  // before its pages.
  const uint64_t rise = Excess(gained, gained_tmpfs_bytes_);
  if (rise < kNotableBytes || owners_.empty() || !proc_->root().is_live()) {
    gained_tmpfs_bytes_ = std::min(gained_tmpfs_bytes_, gained);
    tmpfs_allowed_ = std::min(tmpfs_allowed_, gained);
    return std::min(tmpfs_allowed_ + rise, gained);
  }
  gained_tmpfs_bytes_ = gained;
  return tmpfs_allowed_ =
             std::min(tmpfs_allowed_ + rise,
                      Excess(gained, OthersNewFileBytes("/dev/shm", owners_, start_time_)));
}

void ProcessMemory::NarrowByScan(const TrackedProcesses& processes, uint64_t unmapped_bytes,
                                 ProcessLevels& levels) const {
  if (last_scan_ == nullptr) return;
  uint64_t released = 0;
  for (const auto& [pid, member] : last_scan_->members) {
    const auto now = processes.find(pid);
    released +=
        Excess(member.used_bytes, now == processes.end() ? 0 : now->second.footprint.used_bytes);
  }
  uint64_t least = Excess(last_scan_->least_bytes, released);
  uint64_t most = last_scan_->most_bytes;
  for (const auto& [pid, process] : processes) {
    const auto member = last_scan_->members.find(pid);
    const bool is_new = member == last_scan_->members.end();
    if (is_new && process.footprint.used_bytes > 0) least += SurelyOwnBytes(process, processes);
    const uint64_t faults = Excess(process.footprint.faults, is_new ? 0 : member->second.faults);
    most += std::min(process.footprint.used_bytes,
                     FaultedBytes(faults, huge_faults_ - last_scan_->huge_faults));
  }
  levels.least.used_bytes = std::max(levels.least.used_bytes, least);
  levels.used_upper_bytes = std::min(levels.used_upper_bytes, most + unmapped_bytes);
}

void ProcessMemory::StartScan(const TrackedProcesses& processes, double uptime) {
  if (running_scan_ != nullptr || !budget_.AllowsPssScan(uptime)) return;
  auto scan = std::make_shared<PssScan>();
  scan->huge_faults = huge_faults_;
  for (const auto& [pid, process] : processes) {
    if (process.footprint.used_bytes == 0) continue;
    scan->members[pid] = {.used_bytes = process.footprint.used_bytes,
                          .faults = process.footprint.faults};
  }
  if (pool_.TrySubmit([scan, proc = proc_] { scan->Perform(*proc); })) running_scan_ = scan;
}

std::optional<ProcessLevels> ProcessMemory::Measure(const TrackedProcesses& processes,
                                                    const ProcessTotals& totals, double uptime) {
  const uint64_t tmpfs_allowed = TmpfsAllowed(processes);
  huge_faults_ += totals.evidence.huge_faults;
  const uint64_t faults_before = std::exchange(faults_, totals.seen_faults + totals.waited_faults);
  const StatusSums sums = SumStatus(processes);
  if (!sums.known && !last_ && faults_ == 0) return std::nullopt;

  ProcessLevels levels = Bound(sums, tmpfs_allowed);
  if (last_) {  // Forking adds to every sum, but not to the memory.
    const uint64_t added =
        FaultedBytes(Excess(faults_, faults_before), totals.evidence.huge_faults) +
        Excess(levels.tmpfs_upper_bytes, last_->tmpfs_upper_bytes);
    levels.used_upper_bytes = std::min(levels.used_upper_bytes, last_->used_upper_bytes + added);
  }
  if (running_scan_ != nullptr && running_scan_->done) {
    last_scan_ = std::exchange(running_scan_, nullptr);
    budget_.Spend(last_scan_->seconds, uptime);
    levels.earlier_bytes = last_scan_->least_bytes;
  }
  NarrowByScan(processes, Excess(tmpfs_allowed, sums.largest_shared_bytes), levels);

  const uint64_t least = levels.least.used_bytes;
  levels.used_upper_bytes = std::max(levels.used_upper_bytes, least);
  const uint64_t mapped = std::min(levels.used_upper_bytes, sums.private_bytes + sums.shared_bytes);
  if (mapped > least + std::max(4 * kMiB, least / 50)) StartScan(processes, uptime);
  return last_ = levels;
}

}  // namespace jobtop
