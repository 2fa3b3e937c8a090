#include "daemon/load/load_reader.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <map>
#include <thread>

#include "collectors/node/counters.h"
#include "common/units.h"
#include "daemon/load/origin.h"
#include "model/untracked.h"
#include "schedulers/registry/registry.h"

namespace jobtop {
namespace {

constexpr std::chrono::milliseconds kMeasuringTime(500);
constexpr size_t kMostOutsideProcesses = 2000;
constexpr pid_t kParentOfKernelThreads = 2;

// One reading of the whole node.
struct NodeReading {
  explicit NodeReading(const ProcFs& proc)
      : time(Instant::Now()), busy(ReadBusyTime(proc.root().path())) {
    for (const ProcFs::Listed& listed : proc.ListProcesses()) {
      std::optional<ProcStat> stat = proc.ReadStatIfThere(listed.pid);
      if (!stat) continue;
      if (proc.has_own_pids())
        stat->cpu_seconds = ProcFs::ReadCpuClock(listed.pid).value_or(stat->cpu_seconds);
      processes.emplace(listed.pid, *std::move(stat));
    }
  }

  bool IsBelowSshd(pid_t pid) const {
    auto process = processes.find(pid);
    for (size_t steps = 0; process != processes.end() && steps < processes.size(); ++steps) {
      process = processes.find(process->second.parent);
      if (process != processes.end() && process->second.name.starts_with("sshd")) return true;
    }
    return false;
  }

  Instant time;
  NodeCounter busy;
  std::map<pid_t, ProcStat> processes;
};

bool IsKernelThread(const v1::Process& process) {
  return process.rss_bytes() == 0 && (process.pid() == kParentOfKernelThreads ||
                                      process.parent_pid() == kParentOfKernelThreads);
}

v1::OutsideProcess FiguresOfProcess(pid_t pid, const ProcStat& stat, const NodeReading& before,
                                    const NodeReading& now) {
  const auto earlier = before.processes.find(pid);
  const bool is_new =
      earlier == before.processes.end() || earlier->second.start_uptime != stat.start_uptime;
  v1::OutsideProcess outside;
  outside.set_start_time(now.time.wall - now.time.uptime + stat.start_uptime);
  v1::Process& process = *outside.mutable_process();
  process.set_pid(pid);
  process.set_parent_pid(stat.parent);
  process.set_name(stat.name);
  process.set_state(std::string(1, stat.state));
  process.set_threads(stat.threads);
  process.set_rss_bytes(stat.rss_bytes);
  process.set_cpu_seconds(stat.cpu_seconds);
  process.set_cpu_percent(
      100 * std::max(stat.cpu_seconds - (is_new ? 0 : earlier->second.cpu_seconds), 0.0) /
      (now.time.uptime - before.time.uptime));
  return outside;
}

}  // namespace

LoadReader::LoadReader(std::shared_ptr<const ProcFs> proc, Machine machine,
                       const std::string& cgroup_root, LiveParts& live_parts)
    : proc_(std::move(proc)),
      machine_(std::move(machine)),
      classifier_(proc_, AllJobLayouts(), cgroup_root),
      live_parts_(live_parts) {}

std::set<pid_t> LoadReader::ProcessesOfJobs() const {
  constexpr double kRefreshSeconds = 0.5;
  const auto is_job = [](const v1::Part& part) { return part.scheduler() != kUntracked; };
  LiveParts::Requests wanted;
  for (const SharedPart& record : live_parts_.Find(is_job))
    wanted[record->part.sequence()] = {.processes = true};
  live_parts_.Refresh(wanted, kRefreshSeconds);
  std::set<pid_t> pids;
  for (const SharedPart& record : live_parts_.Find(is_job)) {
    if (!record->processes) continue;
    for (const v1::Process& process : *record->processes)
      pids.insert(static_cast<pid_t>(process.pid()));
  }
  return pids;
}

v1::NodeLoad LoadReader::Read(uid_t caller) {
  constexpr double kTextSeconds = 0.7;
  const NodeReading before(*proc_);
  std::this_thread::sleep_for(kMeasuringTime);
  const NodeReading now(*proc_);
  const std::set<pid_t> of_jobs = ProcessesOfJobs();

  std::vector<v1::OutsideProcess> outside;
  for (const auto& [pid, stat] : now.processes) {
    if (stat.state == 'Z' || of_jobs.contains(pid)) continue;
    v1::OutsideProcess each = FiguresOfProcess(pid, stat, before, now);
    if (IsKernelThread(each.process()) && each.process().cpu_percent() < 1) continue;
    const std::optional<ProcStatus> status = proc_->ReadStatus(pid);
    if (!status || classifier_.LayoutOfCgroup(pid) != nullptr || classifier_.IsOnOtherHost(pid) ||
        (!IsKernelThread(each.process()) && classifier_.IsExiting(pid)))
      continue;
    each.mutable_process()->set_uid(status->real_uid);
    outside.push_back(std::move(each));
  }
  std::ranges::stable_sort(outside, std::greater(), [](const v1::OutsideProcess& each) {
    return std::pair(std::round(each.process().cpu_percent()), each.process().rss_bytes());
  });

  v1::NodeLoad load;
  load.set_omitted_processes(Excess(outside.size(), kMostOutsideProcesses));
  outside.resize(std::min(outside.size(), kMostOutsideProcesses));
  std::vector<StallGuard<Texts>::Read> reads;
  for (const v1::OutsideProcess& each : outside) {
    const auto pid = static_cast<pid_t>(each.process().pid());
    reads.push_back({.dependency = each.process().pid(), .perform = [proc = proc_, pid] {
                       return Texts{proc->ReadCommandLine(pid), proc->ReadEnvironment(pid)};
                     }});
  }
  const auto texts = text_reads_.Run(caller, std::move(reads), kTextSeconds).results;
  for (size_t i = 0; i < outside.size(); ++i) {
    v1::OutsideProcess& each = *load.add_processes() = std::move(outside[i]);
    const auto pid = static_cast<pid_t>(each.process().pid());
    Texts text = texts[i].value_or(Texts());
    each.mutable_process()->set_command(text.command);
    FindOrigin({.uid = each.process().uid(),
                .is_kernel_thread = IsKernelThread(each.process()),
                .is_below_sshd = now.IsBelowSshd(pid),
                .environment = std::move(text.environment),
                .cgroups = proc_->ReadCgroups(pid)},
               AllJobLayouts(), each);
  }

  if (!machine_.online_cpus.empty()) load.mutable_size()->set_cpus(machine_.online_cpus.size());
  if (machine_.memory_bytes) load.mutable_size()->set_memory_bytes(*machine_.memory_bytes);
  if (const std::optional<uint64_t> available = proc_->ReadAvailableBytes();
      available && machine_.memory_bytes)
    load.set_memory_used_bytes(Excess(*machine_.memory_bytes, *available));
  const double seconds = now.time.uptime - before.time.uptime;
  if (const std::optional<double> busy = RiseOf(before.busy, now.busy, seconds);
      busy && now.busy.value > 0U)
    load.set_cpu_percent(100 * *busy / seconds);
  return load;
}

}  // namespace jobtop
