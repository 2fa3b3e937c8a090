#include "daemon/sampling/discovery/cgroup_readings.h"

#include <algorithm>

#include "common/units.h"

namespace jobtop {
namespace {

// Calls `visit` with each pair of counters of two readings, except for the CPU time.
template <typename Visitor>
void ForEachCounter(const CgroupReading& from, CgroupReading& to, Visitor visit) {
  visit(from.throttled_seconds, to.throttled_seconds);
  visit(from.oom_kills, to.oom_kills);
  visit(from.cpu_wait_seconds, to.cpu_wait_seconds);
  visit(from.memory_wait_seconds, to.memory_wait_seconds);
  visit(from.io_wait_seconds, to.io_wait_seconds);
}

// Returns how far the charge can be from the truth. Each CPU on which the job runs charges pages
// ahead, and reports them late, 64 at a time (mm/memcontrol.c, Linux 6.12).
uint64_t BatchedBytes(const CgroupMemory& memory) {
  return 4 * kMiB + 256 * kKiB * memory.cpu_count;
}

// Returns how far the charge and the levels may differ before the levels are checked. On hundreds
// of CPUs the batches could hide all of a small job, so the slack stays within the aim for
// accuracy.
uint64_t SlackBytes(const CgroupMemory& memory) {
  return std::min(BatchedBytes(memory), std::max(8 * kMiB, memory.charge.bytes.value_or(0) / 32));
}

uint64_t AttributedBytes(const MemoryLevels& levels) {
  return levels.used_bytes + levels.cache_bytes.value_or(0) + levels.kernel_bytes;
}

}  // namespace

void AddCounters(const CgroupReading& addend, bool create, CgroupReading& total) {
  ForEachCounter(addend, total, [create](const auto& from, auto& to) {
    if (from && (to || create)) to = to.value_or(0) + *from;
  });
  if (!addend.cpu || (!total.cpu && !create)) return;
  const CpuTime other = total.cpu.value_or(CpuTime());
  total.cpu = CpuTime{.seconds = other.seconds + addend.cpu->seconds};
  const std::optional<double> share = addend.cpu->user_share;
  if ((share || other.user_share) && total.cpu->seconds > 0) {
    total.cpu->user_share = (addend.cpu->seconds * share.value_or(other.user_share.value_or(0)) +
                             other.seconds * other.user_share.value_or(share.value_or(0))) /
                            total.cpu->seconds;
  }
}

void Overlay(const CgroupReading& from, CgroupReading& to) {
  const auto copy = [](const auto& value, auto& field) {
    if (value) field = value;
  };
  ForEachCounter(from, to, copy);
  copy(from.cpu, to.cpu);
  copy(from.memory, to.memory);
  copy(from.huge_page_bytes, to.huge_page_bytes);
  copy(from.limit_ooms, to.limit_ooms);
  copy(from.memory_limit_bytes, to.memory_limit_bytes);
  if (!from.cpus.empty()) to.cpus = from.cpus;
}

v1::Usage SavedCounters(const CgroupReading& reading) {
  v1::Usage saved;
  if (reading.cpu) {
    saved.set_cpu_seconds(reading.cpu->seconds);
    saved.set_cpu_user_seconds(reading.cpu->seconds * reading.cpu->user_share.value_or(1));
  }
  if (reading.throttled_seconds) saved.set_cpu_throttled_seconds(*reading.throttled_seconds);
  if (reading.oom_kills) saved.set_oom_kills(*reading.oom_kills);
  if (reading.cpu_wait_seconds) saved.set_cpu_wait_seconds(*reading.cpu_wait_seconds);
  if (reading.memory_wait_seconds) saved.set_memory_wait_seconds(*reading.memory_wait_seconds);
  if (reading.io_wait_seconds) saved.set_io_wait_seconds(*reading.io_wait_seconds);
  return saved;
}

CgroupReading RestoredCounters(const v1::Usage& saved) {
  CgroupReading reading;
  if (saved.cpu_seconds() > 0) {
    reading.cpu = {.seconds = saved.cpu_seconds(),
                   .user_share = saved.cpu_user_seconds() / saved.cpu_seconds()};
  }
  if (saved.has_cpu_throttled_seconds()) reading.throttled_seconds = saved.cpu_throttled_seconds();
  if (saved.has_oom_kills()) reading.oom_kills = saved.oom_kills();
  if (saved.has_cpu_wait_seconds()) reading.cpu_wait_seconds = saved.cpu_wait_seconds();
  if (saved.has_memory_wait_seconds()) reading.memory_wait_seconds = saved.memory_wait_seconds();
  if (saved.has_io_wait_seconds()) reading.io_wait_seconds = saved.io_wait_seconds();
  return reading;
}

bool IsAtLimit(const CgroupMemory& memory) {
  return memory.limit_bytes &&
         memory.charge.bytes.value_or(0) + BatchedBytes(memory) >= *memory.limit_bytes;
}

bool IsStale(const CgroupMemory& memory) {
  return memory.charge.bytes &&
         Distance(*memory.charge.bytes, AttributedBytes(memory.levels)) > SlackBytes(memory);
}

bool MayHaveMoved(const CgroupMemory& before, const Charge& now) {
  constexpr uint64_t kStillBytes = 2 * kMiB;
  return IsAtLimit(before) ||
         Distance(before.charge.bytes.value_or(0), now.bytes.value_or(0)) >= kStillBytes ||
         Distance(before.charge.peak_bytes.value_or(0), now.peak_bytes.value_or(0)) >= kStillBytes;
}

void CorrectLevels(const std::optional<MemoryLevels>& leaves, CgroupMemory& memory) {
  if (!memory.charge.bytes) return;
  const uint64_t charge = *memory.charge.bytes;
  const bool stale = IsStale(memory);
  MemoryLevels& levels = memory.levels;
  // Processes can also live in a cgroup that has others below it, and then the leaves say little.
  const bool leaves_suffice =
      leaves &&
      (stale || leaves->used_bytes > levels.used_bytes ||
       Excess(charge, AttributedBytes(*leaves) + levels.kernel_bytes) <= SlackBytes(memory));
  if (leaves_suffice) {
    const uint64_t kernel = std::max(levels.kernel_bytes, leaves->kernel_bytes);
    uint64_t rest = Excess(charge, leaves->used_bytes + leaves->cache_bytes.value_or(0) + kernel);
    const auto left_behind = [&rest](uint64_t stale_bytes, uint64_t leaf_bytes) {
      const uint64_t bytes = std::min(rest, Excess(stale_bytes, leaf_bytes));
      rest -= bytes;
      return bytes;
    };
    const uint64_t tmpfs = left_behind(levels.tmpfs_bytes, leaves->tmpfs_bytes);
    const uint64_t cache =
        left_behind(levels.cache_bytes.value_or(0), leaves->cache_bytes.value_or(0));
    levels.used_bytes = leaves->used_bytes + tmpfs;
    levels.tmpfs_bytes = leaves->tmpfs_bytes + tmpfs;
    levels.cache_bytes = leaves->cache_bytes.value_or(0) + cache;
    levels.kernel_bytes = kernel;
    levels.lazy_free_bytes = leaves->lazy_free_bytes;
  } else if (stale) {
    levels.used_bytes = std::min(levels.used_bytes, charge);
  }
}

uint64_t UnattributedBytes(const CgroupMemory& memory) {
  return Excess(memory.charge.bytes.value_or(0), AttributedBytes(memory.levels));
}

}  // namespace jobtop
