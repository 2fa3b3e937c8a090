#include "daemon/sampling/processes/oom_witness.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "collectors/procfs/proc_files.h"

namespace jobtop {
namespace {

using UsesOfSample = std::vector<ProcessUse>;
using SizesOfProcesses = std::map<pid_t, v1::ProcessMemory>;

constexpr size_t kSamplesBeforeKill = 2;
constexpr int kSamplesAfterKill = 2;

void RaiseSize(const ProcessUse& use, uint64_t bytes, SizesOfProcesses& sizes) {
  if (bytes == 0) return;
  v1::ProcessMemory& size = sizes[use.pid];
  size.set_name(use.name);
  size.set_pid(use.pid);
  if (use.rank) size.set_rank(*use.rank);
  size.set_memory_bytes(std::max(size.memory_bytes(), bytes));
}

// Returns the largest process whose exit record shows SIGKILL, or null.
const ProcessUse* LargestKilled(const UsesOfSample& uses) {
  const auto largest = std::ranges::max_element(
      uses, {}, [](const ProcessUse& use) { return std::pair(use.was_killed, use.peak_bytes); });
  return largest != uses.end() && largest->was_killed ? &*largest : nullptr;
}

// `victim` is one of `after`, the first sample since the kill.
SizesOfProcesses SizesAtExit(const ProcessUse& victim, const UsesOfSample& before,
                             const UsesOfSample& after) {
  // Processes that are killed together end in any order.
  constexpr double kSecondsOfKilling = 0.2;
  const double moment = victim.end_uptime.value_or(0);
  SizesOfProcesses sizes;
  for (const ProcessUse& use : before) RaiseSize(use, use.used_bytes, sizes);
  for (const ProcessUse& use : after) {
    const double leeway = use.was_killed ? kSecondsOfKilling : 0;
    if (use.end_uptime.value_or(moment) < moment - leeway) {
      sizes.erase(use.pid);
    } else if (&use == &victim || use.start_uptime < moment - SecondsPerTick()) {
      // The kernel chooses the largest, so a process that is larger now has grown since.
      RaiseSize(use, std::min(use.peak_bytes, victim.peak_bytes), sizes);
    }
  }
  if (const auto size = sizes.find(victim.pid); size != sizes.end()) size->second.set_killed(true);
  return sizes;
}

// A process that is new in `after` may be the script's next command. It counts only if others of
// its name were there before, as in a pool of workers that is starting.
SizesOfProcesses SizesAtSample(const UsesOfSample& before, const UsesOfSample& after) {
  SizesOfProcesses sizes;
  std::multiset<std::string> names;
  for (const ProcessUse& use : before) {
    RaiseSize(use, use.used_bytes, sizes);
    if (use.used_bytes > 0) names.insert(use.name);
  }
  for (const ProcessUse& use : after) {
    if (!sizes.contains(use.pid) && names.count(use.name) > 1)
      RaiseSize(use, use.used_bytes, sizes);
  }
  return sizes;
}

void KeepLargest(size_t count, std::vector<v1::ProcessMemory>& sizes,
                 google::protobuf::RepeatedPtrField<v1::ProcessMemory>& largest) {
  std::ranges::stable_sort(sizes, std::greater(), [](const v1::ProcessMemory& size) {
    return std::pair(size.memory_bytes(), size.killed());
  });
  const auto end = sizes.begin() + static_cast<ptrdiff_t>(std::min(count, sizes.size()));
  largest.Assign(sizes.begin(), end);
  sizes.erase(sizes.begin(), end);
}

void SetProcessesOfKill(const SizesOfProcesses& of_pid, v1::OomKill& kill) {
  constexpr size_t kMostProcesses = 5;
  constexpr size_t kMostOtherNames = 3;
  std::vector<v1::ProcessMemory> sizes;
  for (const auto& [pid, size] : of_pid) sizes.push_back(size);
  KeepLargest(kMostProcesses, sizes, *kill.mutable_largest_processes());
  std::map<std::string, v1::ProcessMemory> of_name;
  for (const v1::ProcessMemory& size : sizes) {
    v1::ProcessMemory& sum = of_name[size.name()];
    sum.set_name(size.name());
    sum.set_count(sum.count() + 1);
    sum.set_memory_bytes(sum.memory_bytes() + size.memory_bytes());
  }
  sizes.clear();
  for (const auto& [name, sum] : of_name) sizes.push_back(sum);
  KeepLargest(kMostOtherNames, sizes, *kill.mutable_other_processes());
}

}  // namespace

bool OomWitness::WantsSample(uint64_t used_bytes, uint64_t limit_bytes) const {
  return limit_bytes > 0 && used_bytes > limit_bytes / 2 &&
         used_bytes > most_sampled_bytes_ + limit_bytes / 10;
}

void OomWitness::Describe(std::vector<ProcessUse> uses, uint64_t used_bytes, double time,
                          v1::Part& part) {
  most_sampled_bytes_ = std::max(most_sampled_bytes_, used_bytes);
  samples_.resize(kSamplesBeforeKill);
  samples_.push_back(std::move(uses));
  const UsesOfSample& latest = samples_[2];
  if (part.has_first_oom_kill() && part.first_oom_kill().kill_time() == time) {
    samples_to_find_victim_ = 1 + kSamplesAfterKill;
    SetProcessesOfKill(SizesAtSample(samples_[1], latest), *part.mutable_first_oom_kill());
  }
  if (samples_to_find_victim_ > 0) {
    --samples_to_find_victim_;
    const ProcessUse* victim = LargestKilled(latest);
    const ProcessUse* earlier = LargestKilled(samples_[1]);
    if (earlier != nullptr && (victim == nullptr || victim->peak_bytes < earlier->peak_bytes)) {
      SetProcessesOfKill(SizesAtExit(*earlier, samples_[0], samples_[1]),
                         *part.mutable_first_oom_kill());
    } else if (victim != nullptr) {
      SetProcessesOfKill(SizesAtExit(*victim, samples_[1], latest), *part.mutable_first_oom_kill());
    }
    if (victim != nullptr || earlier != nullptr) samples_to_find_victim_ = 0;
  }
  samples_.erase(samples_.begin());
}

}  // namespace jobtop
