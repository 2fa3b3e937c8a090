#include "daemon/sampling/processes/runtime_finder.h"

#include <algorithm>

#include "collectors/procfs/runtime.h"
#include "model/runtimes.h"

namespace jobtop {
namespace {

// Node.js starts with seven threads, and a JVM with over ten.
constexpr uint32_t kFewestThreads = 6;
constexpr int kProbesOfProcess = 4;
constexpr int kProbesOfSample = 16;

}  // namespace

struct RuntimeFinder::Probe final : GuardedReads::Read {
  void Perform() override {
    threads = planned_threads;
    ++count;
    runtime = ReadRuntime(*proc, pid, [this](absl::string_view environment) {
      return layout->ClaimsIn(environment).has_value();
    });
  }

  std::shared_ptr<const ProcFs> proc;
  const JobLayout* layout = nullptr;
  pid_t pid = 0;
  double start_uptime = 0;
  uint32_t planned_threads = 0;
  // The process's threads at the last probe that ran. A planned one can be skipped.
  uint32_t threads = 0;
  int count = 0;
  std::optional<ProcessRuntime> runtime;
};

void RuntimeFinder::PlanReads(const TrackedProcesses& processes, GuardedReads& reads) {
  std::erase_if(probes_, [&](const auto& entry) {
    const auto process = processes.find(entry.first);
    return process == processes.end() ||
           process->second.StartUptime() != entry.second->start_uptime;
  });
  int left = kProbesOfSample;
  for (const auto& [pid, process] : processes) {
    if (!process.stat || process.stat->threads < kFewestThreads || process.helper) continue;
    std::shared_ptr<Probe>& probe = probes_[pid];
    if (probe == nullptr) {
      probe = std::make_shared<Probe>();
      probe->proc = proc_;
      probe->layout = &layout_;
      probe->pid = pid;
      probe->start_uptime = process.stat->start_uptime;
    }
    if (probe->busy() || probe->runtime || probe->count == kProbesOfProcess ||
        process.stat->threads < probe->threads + kFewestThreads)
      continue;
    probe->planned_threads = process.stat->threads;
    reads.Add(probe, stuck_);
    if (--left == 0) return;
  }
}

void RuntimeFinder::ApplyReads(const TrackedProcesses& processes, v1::Part& part) {
  Runtimes running;
  for (const auto& [pid, probe] : probes_) {
    const auto process = processes.find(pid);
    if (probe->busy() || !probe->runtime || process == processes.end()) continue;
    const HeapOptions& heap = probe->runtime->heap;
    v1::Runtime one;
    one.set_name(probe->runtime->name);
    one.set_count(1);
    one.set_memory_peak_bytes(process->second.peak_bytes);
    if (heap.limit_bytes) one.set_heap_limit_bytes(*heap.limit_bytes);
    if (heap.initial_bytes) one.set_initial_heap_bytes(*heap.initial_bytes);
    AddRuntimeAtOnce(one, running);
  }
  AddRuntimesOverTime(running, *part.mutable_runtimes());
}

}  // namespace jobtop
