#include "daemon/sampling/processes/need_collector.h"

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "collectors/kernel_text.h"
#include "common/clock.h"
#include "common/units.h"

namespace jobtop {
namespace {

// The size of a thread's kernel stack and task_struct, on x86-64 and arm64.
constexpr uint64_t kKernelBytesOfThread = 24 * kKiB;

constexpr uint64_t kNotableLazyBytes = 32 * kMiB;
constexpr double kLazyLifeSeconds = 5;

NeedEvidence SumOverProcesses(const TrackedProcesses& processes) {
  struct Files {
    uint64_t locked_bytes = 0;
    uint64_t other_bytes = 0;
  };
  NeedEvidence evidence;
  // Processes of one program are taken to map the same files, and those of two programs not to.
  absl::flat_hash_map<absl::string_view, Files> files_of_program;
  for (const auto& [pid, process] : processes) {
    if (!process.stat || !process.status || process.helper || process.lifecycle.exit_is_counted())
      continue;
    const ProcStatus& status = *process.status;
    evidence.kernel_bytes += status.page_table_bytes + process.stat->threads * kKernelBytesOfThread;
    evidence.huge_page_bytes += status.huge_page_bytes;
    const uint64_t mapped = status.mapped_file_bytes.value_or(0);
    const uint64_t locked = std::min(mapped, status.locked_bytes);
    Files& files = files_of_program[process.stat->name];
    files.locked_bytes = std::max(files.locked_bytes, locked);
    files.other_bytes = std::max(files.other_bytes, mapped - locked);
  }
  for (const auto& [name, files] : files_of_program) {
    evidence.locked_file_bytes += files.locked_bytes;
    evidence.mapped_file_bytes += files.other_bytes;
  }
  return evidence;
}

}  // namespace

struct NeedCollector::LazyFreeRead final : GuardedReads::Read {
  void Perform() override {
    const double start = Uptime();
    bytes = 0;
    for (const pid_t pid : pids) bytes += proc->ReadPss(pid).value_or(ProcPss()).lazy_free_bytes;
    seconds = Uptime() - start;
  }

  std::shared_ptr<const ProcFs> proc;
  std::vector<pid_t> pids;
  uint64_t bytes = 0;
  double seconds = 0;
};

NeedCollector::NeedCollector(std::shared_ptr<const ProcFs> proc, RollupBudget& budget)
    : proc_(std::move(proc)),
      budget_(budget),
      reread_(proc_),
      lazy_read_(std::make_shared<LazyFreeRead>()) {
  lazy_read_->proc = proc_;
}

void NeedCollector::PlanReads(const TrackedProcesses& processes, uint64_t lazy_free_bytes,
                              double uptime, GuardedReads& reads) {
  reread_.PlanReads(processes, uptime, reads);
  if (lazy_free_bytes < kNotableLazyBytes || lazy_read_->busy() ||
      !budget_.AllowsLazyFreeRead(uptime))
    return;
  lazy_read_->pids.clear();
  for (const auto& [pid, process] : processes) {
    if (process.footprint.used_bytes >= kNotableLazyBytes) lazy_read_->pids.push_back(pid);
  }
  if (!lazy_read_->pids.empty()) reads.Add(lazy_read_, stuck_);
}

// A reading holds for the window before it and the one after, which may be the process's last.
uint64_t NeedCollector::UpdateLazyFreeBytes(double uptime) {
  const uint64_t before = uptime - lazy_uptime_ < kLazyLifeSeconds ? lazy_bytes_ : 0;
  if (!lazy_read_->TakeResult()) return before;
  budget_.Spend(lazy_read_->seconds, uptime);
  lazy_uptime_ = uptime;
  lazy_bytes_ = lazy_read_->bytes;
  return std::max(before, lazy_bytes_);
}

NeedEvidence NeedCollector::ApplyReads(const TrackedProcesses& processes, uint64_t read_bytes,
                                       double uptime) {
  NeedEvidence evidence = SumOverProcesses(processes);
  evidence.reread_file_bytes = reread_.ApplyReads(read_bytes);
  evidence.lazy_free_bytes = UpdateLazyFreeBytes(uptime);
  // Processes can share their huge pages, but cannot have more than the node's pool.
  if (evidence.huge_page_bytes > 0) {
    const std::string node = proc_->root().Read("meminfo", kMiB).value_or("");
    evidence.huge_page_bytes =
        std::min(evidence.huge_page_bytes, BytesAfterKey(node, "Hugetlb:").value_or(UINT64_MAX));
  }
  return evidence;
}

}  // namespace jobtop
