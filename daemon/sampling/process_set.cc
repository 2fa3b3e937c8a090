#include "daemon/sampling/process_set.h"

#include <algorithm>

namespace jobtop {
namespace {

// A sleeper's memory can still be reclaimed, so it is read on one sample in this many.
constexpr uint64_t kSamplesBetweenSleeperReads = 10;
constexpr double kCommandLifeSeconds = 3;
constexpr size_t kMaxExitWatches = 512;

bool IsZombie(const TrackedProcess& process) { return process.stat && process.stat->state == 'Z'; }

void ObserveRates(double uptime, bool is_tick, TrackedProcess& process) {
  process.cpu_rate.Observe(uptime, process.counted_cpu_seconds, is_tick);
  if (!process.io) return;
  process.read_rate.Observe(uptime, static_cast<double>(process.io->read_bytes), is_tick);
  process.write_rate.Observe(uptime, static_cast<double>(process.io->write_bytes), is_tick);
}

v1::Process RowOf(pid_t pid, const ProcStat& stat, const TrackedProcess& process) {
  v1::Process row;
  row.set_pid(pid);
  row.set_parent_pid(stat.parent);
  row.set_state(std::string(1, stat.state));
  row.set_threads(stat.threads);
  row.set_name(stat.name);
  row.set_command(process.command);
  row.set_cpu_seconds(process.counted_cpu_seconds);
  row.set_step(process.place->step);
  row.set_login(process.place->login);
  if (process.status) row.set_uid(process.status->real_uid);
  if (process.rss_bytes) row.set_rss_bytes(*process.rss_bytes);
  if (const auto rate = process.cpu_rate.per_second()) row.set_cpu_percent(100 * *rate);
  if (const auto rate = process.read_rate.per_second()) row.set_read_bytes_per_second(*rate);
  if (const auto rate = process.write_rate.per_second()) row.set_write_bytes_per_second(*rate);
  return row;
}

}  // namespace

void ProcessSet::UpdateMembers(const std::vector<ProcessGroup>& groups) {
  for (auto& [pid, process] : processes_) ++process.samples_unlisted;
  for (const ProcessGroup& group : groups) {
    for (const pid_t pid : group.pids) {
      TrackedProcess& process = processes_[pid];
      if (process.counters == nullptr) process.counters = std::make_shared<CounterRead>(proc_, pid);
      if (process.place != group.place) {
        process.place = group.place;
        process.stale = true;
      }
      process.waits_for_job = group.waits_for_job;
      process.samples_unlisted = 0;
    }
  }
}

void ProcessSet::ReadClock(pid_t pid, TrackedProcess& process) const {
  if (!proc_->has_own_pids()) {
    process.stale = true;
    return;
  }
  const std::optional<double> seconds = ProcFs::ReadCpuClock(pid);
  process.gone = !seconds;
  if (std::exchange(process.clock_seconds, seconds) != seconds) process.stale = true;
}

void ProcessSet::Plan(const std::vector<ProcessGroup>& groups, Needs needs, GuardedReads& reads) {
  needs_ = needs;
  ++samples_;
  UpdateMembers(groups);
  const bool needs_levels = needs.rows || needs.memory;
  for (auto& [pid, process] : processes_) {
    ReadClock(pid, process);
    const bool levels_due =
        needs_levels && (!process.rss_bytes || (samples_ + pid) % kSamplesBetweenSleeperReads == 0);
    if (process.gone || process.counters->busy() ||
        !(process.stale || levels_due || process.inherited.expecting() ||
          (process.samples_unlisted > 0 && !IsZombie(process)))) {
      continue;
    }
    // A scheduler's process turns into the user's between two samples.
    const bool may_change_user = !process.status || process.status->real_uid == 0;
    process.counters->wanted = {.statm = needs_levels, .status = needs.memory || may_change_user};
    reads.Add(process.counters, stuck_counters_);
  }
}

void ProcessSet::Absorb(double uptime, bool is_tick) {
  std::vector<TrackedProcess*> freshly_read;
  for (auto& [pid, process] : processes_) {
    if (process.counters->TakeResult()) freshly_read.push_back(&process);
  }
  NoticeGone(freshly_read);
  std::erase_if(freshly_read, [](const TrackedProcess* process) { return process->gone; });
  RetireGone();
  for (TrackedProcess* process : freshly_read) Apply(process->counters->reading, *process);

  // A zombie is in no cgroup, and neither is a process that is on its way to being one.
  std::erase_if(processes_, [](const auto& entry) {
    return entry.second.samples_unlisted > 1 && !IsZombie(entry.second);
  });
  for (auto& [pid, process] : processes_) {
    if (process.stat) ObserveRates(uptime, is_tick, process);
  }
}

void ProcessSet::NoticeGone(const std::vector<TrackedProcess*>& freshly_read) {
  bool some_have_waited = false;
  for (TrackedProcess* process : freshly_read) {
    const ProcessReading& reading = process->counters->reading;
    process->gone = process->gone || reading.gone;
    some_have_waited =
        some_have_waited || (reading.stat && process->stat &&
                             reading.stat->waited_faults != process->stat->waited_faults);
  }
  // A child that was alive at its own turn may have been waited for before its parent's.
  if (!some_have_waited || !proc_->has_own_pids()) return;
  for (auto& [pid, process] : processes_) process.gone = process.gone || !ProcFs::ReadCpuClock(pid);
}

void ProcessSet::RetireGone() {
  const auto parent_of = [this](const TrackedProcess& child) -> TrackedProcess* {
    const auto parent = child.stat ? processes_.find(child.stat->parent) : processes_.end();
    return parent == processes_.end() ? nullptr : &parent->second;
  };
  if (std::ranges::none_of(processes_, [](const auto& entry) { return entry.second.gone; })) return;
  for (auto& [pid, process] : processes_) {
    TrackedProcess* heir = parent_of(process);
    if (!process.gone) {
      if (heir != nullptr && heir->gone) process.stale = true;  // It has a new parent.
      continue;
    }
    for (size_t hops = 0; heir != nullptr && heir->gone && hops < processes_.size(); ++hops) {
      heir = parent_of(*heir);
    }
    if (heir == nullptr) continue;
    Work counted = process.inherited.Counted();
    counted.cpu_seconds += process.counted_cpu_seconds;
    heir->inherited.Expect(counted);
  }
  std::erase_if(processes_, [](const auto& entry) { return entry.second.gone; });
}

void ProcessSet::Apply(const ProcessReading& reading, TrackedProcess& process) {
  if (!reading.stat) return;
  const ProcStat& stat = *reading.stat;
  if (!process.stat) {
    process.cpu_rate = process.read_rate = process.write_rate = Rate(stat.start_uptime);
  } else if (process.stat->name != stat.name) {
    process.command.clear();
    process.command_uptime.reset();
  }
  process.ran_since_command = process.ran_since_command || process.stale;
  process.stale = false;
  if (reading.status) process.status = reading.status;
  process.rss_bytes = reading.rss_bytes;
  process.helper = layout_.IsHelper(*process.place, stat.name,
                                    process.status ? process.status->real_uid : uid_t{0});
  Count(stat, reading.io, process);
  process.stat = stat;
}

void ProcessSet::Count(const ProcStat& stat, const std::optional<ProcIo>& io,
                       TrackedProcess& process) {
  Work fresh = process.inherited.Advance(stat, io);
  const double own_seconds =
      std::max(process.counted_cpu_seconds, process.clock_seconds.value_or(stat.cpu_seconds));
  const double own_rise = own_seconds - std::exchange(process.counted_cpu_seconds, own_seconds);
  if (process.waits_for_job && !process.stat) fresh = {};
  if (!process.helper) fresh.cpu_seconds += own_rise;
  // A scheduler's process reads /proc, and writes again what the job has written.
  const bool io_counts = io && (!process.helper || process.waits_for_job);
  if (!io_counts) fresh.io = {};

  work_ += fresh;
  cpu_known_ = true;
  io_known_ = io_known_ || io_counts;
  if (io_counts) process.io = (fresh += Work{.io = process.io.value_or(ProcIo())}).io;
}

void ProcessSet::PlanCommands(double uptime, GuardedReads& reads) {
  if (!needs_.rows) return;
  for (auto& [pid, process] : processes_) {
    if (!process.shown()) continue;
    if (process.command_uptime &&
        (!process.ran_since_command || uptime - *process.command_uptime < kCommandLifeSeconds)) {
      continue;
    }
    if (process.command_read == nullptr) {
      process.command_read = std::make_shared<TextRead>(proc_, &ProcFs::ReadCommandLine, pid);
    }
    if (process.command_read->busy()) continue;
    reads.Add(process.command_read, stuck_commands_);
    commands_uptime_ = uptime;
  }
}

void ProcessSet::AbsorbCommands() {
  for (auto& [pid, process] : processes_) {
    if (process.command_read == nullptr || !process.command_read->TakeResult()) continue;
    process.command = std::move(std::exchange(process.command_read, nullptr)->text);
    // The text is empty for a moment during exec.
    if (!process.command.empty() || IsZombie(process)) process.command_uptime = commands_uptime_;
    process.ran_since_command = false;
  }
}

bool ProcessSet::IsTop(const TrackedProcess& process) const {
  if (!process.shown() || !process.stat) return false;
  const auto parent = processes_.find(process.stat->parent);
  return parent == processes_.end() || parent->second.helper;
}

void ProcessSet::WatchTopProcesses(Events& events, const std::function<void()>& on_exit) {
  if (!proc_->has_own_pids()) return;
  size_t watched = 0;
  for (auto& [pid, process] : processes_) {
    if (process.exit_watch == nullptr && !IsZombie(process) && IsTop(process)) {
      process.exit_watch = events.OnExit(pid, on_exit);
    }
    if (process.exit_watch != nullptr && ++watched == kMaxExitWatches) return;
  }
}

// Shared memory is taken to be one segment that all map, which is how ranks use it.
std::optional<MemoryLevels> ProcessSet::SumMemory() const {
  std::optional<MemoryLevels> levels;
  for (const auto& [pid, process] : processes_) {
    if (!process.shown() || !process.status || !process.status->private_bytes) continue;
    if (!levels) levels.emplace();
    levels->used_bytes += *process.status->private_bytes;
    levels->tmpfs_bytes = std::max(levels->tmpfs_bytes, process.status->shared_bytes.value_or(0));
    if (const auto swap = process.status->swap_bytes) {
      levels->swap_bytes = levels->swap_bytes.value_or(0) + *swap;
    }
  }
  if (levels) levels->used_bytes += levels->tmpfs_bytes;
  return levels;
}

ProcessTotals ProcessSet::Totals() const {
  ProcessTotals totals;
  totals.count =
      std::ranges::count_if(processes_, [](const auto& entry) { return entry.second.shown(); });
  if (cpu_known_) totals.cpu_seconds = work_.cpu_seconds;
  if (io_known_) totals.io = work_.io;
  if (needs_.memory) totals.memory = SumMemory();
  return totals;
}

std::vector<v1::Process> ProcessSet::Rows() const {
  std::vector<v1::Process> rows;
  for (const auto& [pid, process] : processes_) {
    if (process.stat && process.shown()) rows.push_back(RowOf(pid, *process.stat, process));
  }
  return rows;
}

}  // namespace jobtop
