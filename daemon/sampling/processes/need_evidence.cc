#include "daemon/sampling/processes/need_evidence.h"

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "collectors/kernel_text.h"
#include "common/clock.h"
#include "common/units.h"

namespace jobtop {
namespace {

// A thread's kernel stack and task_struct, on x86-64 and arm64.
constexpr uint64_t kKernelBytesOfThread = 24 * kKiB;

constexpr uint64_t kNotableLazyBytes = 32 * kMiB;
constexpr double kLazyLifeSeconds = 5;

// smaps_rollup holds a process's memory map, so it gets a fifth of a second and then 0.5% of the
// time.
constexpr double kSecondsOfRollupSecond = 200;
constexpr double kRollupAdvanceSeconds = 0.2;

ProcessNeeds SumOverProcesses(const TrackedProcesses& processes) {
  struct Files {
    uint64_t locked_bytes = 0;
    uint64_t other_bytes = 0;
  };
  ProcessNeeds needs;
  // Processes of one program are taken to map the same files, and those of two programs not to.
  absl::flat_hash_map<absl::string_view, Files> files_of_program;
  for (const auto& [pid, process] : processes) {
    if (!process.stat || !process.status || process.helper || process.exited) continue;
    const ProcStatus& status = *process.status;
    needs.kernel_bytes += status.page_table_bytes + process.stat->threads * kKernelBytesOfThread;
    needs.huge_page_bytes += status.huge_page_bytes;
    const uint64_t mapped = status.mapped_file_bytes.value_or(0);
    const uint64_t locked = std::min(mapped, status.locked_bytes);
    Files& files = files_of_program[process.stat->name];
    files.locked_bytes = std::max(files.locked_bytes, locked);
    files.other_bytes = std::max(files.other_bytes, mapped - locked);
  }
  for (const auto& [name, files] : files_of_program) {
    needs.locked_file_bytes += files.locked_bytes;
    needs.mapped_file_bytes += files.other_bytes;
  }
  return needs;
}

}  // namespace

struct NeedEvidence::LazyFreeRead final : GuardedReads::Read {
  void Perform() override {
    const double start = Uptime();
    bytes = 0;
    for (const pid_t pid : pids)
      bytes += proc->ReadShare(pid).value_or(ProcShare()).lazy_free_bytes;
    seconds = Uptime() - start;
  }

  std::shared_ptr<const ProcFs> proc;
  std::vector<pid_t> pids;
  uint64_t bytes = 0;
  double seconds = 0;
};

NeedEvidence::NeedEvidence(std::shared_ptr<const ProcFs> proc)
    : proc_(std::move(proc)), reread_(proc_), lazy_read_(std::make_shared<LazyFreeRead>()) {
  lazy_read_->proc = proc_;
}

void NeedEvidence::Plan(const TrackedProcesses& processes, uint64_t lazy_free_bytes, double uptime,
                        GuardedReads& reads) {
  reread_.Plan(processes, uptime, reads);
  if (lazy_free_bytes < kNotableLazyBytes || lazy_read_->busy() ||
      lazy_reads_paid_until_ > uptime + kRollupAdvanceSeconds * kSecondsOfRollupSecond)
    return;
  lazy_read_->pids.clear();
  for (const auto& [pid, process] : processes) {
    if (process.footprint.used_bytes >= kNotableLazyBytes) lazy_read_->pids.push_back(pid);
  }
  if (!lazy_read_->pids.empty()) reads.Add(lazy_read_, stuck_);
}

// The figure holds for the window before it and the one after, which may be the process's last.
uint64_t NeedEvidence::TakeLazyFreeBytes(double uptime) {
  const uint64_t before = uptime - lazy_uptime_ < kLazyLifeSeconds ? lazy_bytes_ : 0;
  if (!lazy_read_->TakeResult()) return before;
  lazy_reads_paid_until_ =
      std::max(lazy_reads_paid_until_, uptime) + lazy_read_->seconds * kSecondsOfRollupSecond;
  lazy_uptime_ = uptime;
  lazy_bytes_ = lazy_read_->bytes;
  return std::max(before, lazy_bytes_);
}

ProcessNeeds NeedEvidence::Absorb(const TrackedProcesses& processes, uint64_t read_bytes,
                                  double uptime) {
  ProcessNeeds needs = SumOverProcesses(processes);
  needs.reread_file_bytes = reread_.Absorb(read_bytes);
  needs.lazy_free_bytes = TakeLazyFreeBytes(uptime);
  // Processes can share their huge pages, but cannot have more than the node's pool.
  if (needs.huge_page_bytes > 0) {
    const std::string node = proc_->root().Read("meminfo", kMiB).value_or("");
    needs.huge_page_bytes =
        std::min(needs.huge_page_bytes, BytesAfterKey(node, "Hugetlb:").value_or(UINT64_MAX));
  }
  return needs;
}

}  // namespace jobtop
