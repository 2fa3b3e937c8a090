#include "daemon/sampling/processes/process_set.h"

#include <algorithm>
#include <csignal>

#include "common/units.h"
#include "daemon/sampling/processes/off_screen.h"

namespace jobtop {
namespace {

// A sleeping process's memory can still be reclaimed, so it is read on one sample in this many.
constexpr uint64_t kSamplesBetweenSleeperReads = 10;
// Exit records make a large job's totals exact whenever its processes are read. So the processes
// that only compute are read on one tick in this many.
constexpr uint64_t kSamplesBetweenQuietReads = 5;
constexpr size_t kFewProcesses = 32;
constexpr uint64_t kTrickleBytes = 64 << 10;

constexpr size_t kMaxExitWatches = 512;

// Whether `exit` can be the record of a process with this start time. A birth is reported a moment
// after the start time, which is also rounded down.
bool MayBeOf(const ProcessExit& exit, std::optional<double> start_uptime) {
  return !start_uptime || (*start_uptime <= exit.end_uptime + SecondsPerTick() &&
                           *start_uptime >= exit.birth_uptime.value_or(0) - 1);
}

void ObserveRates(double uptime, bool is_tick, TrackedProcess& process) {
  process.cpu_rate.Observe(uptime, process.LatestCpuSeconds(), is_tick);
  if (!process.io_known || process.may_have_changed) return;
  process.read_rate.Observe(uptime, static_cast<double>(process.own.io.read_bytes), is_tick);
  process.write_rate.Observe(uptime, static_cast<double>(process.own.io.write_bytes), is_tick);
}

bool NeedsReading(const TrackedProcess& process) {
  return process.may_have_changed || process.stat_is_reused || process.inherited.expecting() ||
         (!process.lifecycle.is_listed() && !process.is_zombie());
}

// The time in the run queue takes a read for each thread, so it is read within a budget, and less
// often as a process ages. Without an exit record, the time since the last read is lost.
bool IsRunQueueDue(const TrackedProcess& process, double uptime, size_t threads_of_job) {
  constexpr double kReadsPerSecond = 50;
  constexpr double kShareOfAge = 0.02;
  constexpr double kLongestSeconds = 60;
  constexpr size_t kFewThreads = 32;
  const double start = process.stat ? process.stat->start_uptime : uptime;
  const double wait =
      std::max(static_cast<double>(Excess(threads_of_job, kFewThreads)) / kReadsPerSecond,
               std::min(kShareOfAge * (uptime - start), kLongestSeconds) - 1);
  return uptime - std::max(process.run_queue_uptime, start) >= wait;
}

// A task is born in the place of the scheduler's own programs, so its last place may be wrong.
bool IsExitOfHelper(const ProcessExit& exit, const JobLayout& layout) {
  return layout.IsHelper({.login = exit.login}, exit.name, exit.uid);
}

}  // namespace

ProcessSet::ProcessSet(std::shared_ptr<const ProcFs> proc, const JobLayout& layout,
                       double start_uptime, const Services& services)
    : proc_(std::move(proc)),
      layout_(layout),
      events_(services.events),
      exits_(services.exits),
      inbox_(std::make_shared<ExitInbox>(ExitInbox{.start_uptime = start_uptime})),
      memory_(proc_, services.scan_pool, rollup_budget_),
      inspector_(proc_, layout, stuck_commands_),
      exit_losses_(start_uptime) {}

void ProcessSet::UpdateMembers(const std::vector<ProcessGroup>& groups) {
  for (auto& [pid, process] : processes_) process.lifecycle.MarkUnlisted();
  for (const ProcessGroup& group : groups) {
    for (const pid_t pid : group.pids) {
      if (group.has_moved) {
        Release(pid);
        continue;
      }
      TrackedProcess& process = processes_[pid];
      if (process.counters == nullptr) {
        process.counters = std::make_shared<CounterRead>(proc_, pid, std::nullopt);
      }
      if (process.place != group.place) {
        process.place = group.place;
        process.may_have_changed = true;
      }
      process.waits_for_job = group.waits_for_job;
      process.lifecycle.MarkListed();
    }
  }
}

void ProcessSet::Release(pid_t pid) {
  auto entry = processes_.extract(pid);
  if (entry.empty()) return;
  TrackedProcess& process = entry.mapped();
  // The process's new job may be following it already, and must still get its exit record.
  if (process.followed != nullptr && process.followed->inbox.lock() != inbox_)
    process.followed = nullptr;
  accounts_.CountDeparture(process);
}

void ProcessSet::ReadClock(pid_t pid, TrackedProcess& process) const {
  if (!proc_->has_own_pids()) {
    process.may_have_changed = true;
    return;
  }
  const std::optional<double> seconds = ProcFs::ReadCpuClock(pid);
  if (!seconds) process.lifecycle.MarkGone();
  if (std::exchange(process.clock_seconds, seconds) != seconds) process.may_have_changed = true;
}

bool ProcessSet::IsWorthDeferring() const {
  return exits_ != nullptr && exits_->whole_since() <= sample_uptime_ &&
         processes_.size() > kFewProcesses && !options_.memory;
}

bool ProcessSet::IsUndisturbed() const {
  return IsWorthDeferring() && all_were_quiet_ && !inbox_->has_births && inbox_->exits.empty();
}

bool ProcessSet::TrySkipSample() {
  if (!IsUndisturbed() || deferred_some_ || samples_skipped_ + 1 == kSamplesBetweenQuietReads)
    return false;
  ++samples_skipped_;
  return true;
}

ProcessFiles ProcessSet::FilesToRead(const TrackedProcess& process) const {
  // A scheduler's process turns into the user's between two samples.
  const bool may_change_user = !process.status || (process.helper && process.status->real_uid == 0);
  const bool may_be_helper = (!process.stat || process.helper) && !process.waits_for_job;
  // Without a page fault, no process can have grown or run another program. All that stat could add
  // is then the state, which matters once the process has stopped running, or if it is shown.
  const bool may_reuse_stat = options_.skips_listing && options_.job_faults &&
                              options_.job_faults == process.job_faults_at_stat &&
                              process.may_have_changed && process.clock_seconds &&
                              process.shown() && !options_.rows;
  return {.may_reuse_stat = may_reuse_stat,
          .statm = options_.rows || options_.memory,
          .status = options_.memory || may_change_user,
          .children_io = may_be_helper && exits_ == nullptr,
          .run_queue =
              !process.helper &&
              IsRunQueueDue(process, sample_uptime_, std::max(thread_count_, processes_.size()))};
}

void ProcessSet::PlanCounterReads(ReadOptions options, double uptime, GuardedReads& reads) {
  options_ = options;
  ++samples_;
  const bool needs_levels = options.rows || options.memory;
  const bool is_worth_deferring = IsWorthDeferring();
  const bool may_defer = options.may_defer && is_worth_deferring;
  // If all processes are quiet, they are read together, so that the next samples can be skipped.
  const bool defers_any = may_defer && !options.rows && !all_were_quiet_;
  samples_skipped_ = 0;
  inbox_->has_births = false;
  has_exits_in_sample_ = false;
  deferred_some_ = false;
  for (auto& [pid, process] : processes_) {
    ReadClock(pid, process);
    process.is_off_screen = false;
  }
  if (options.screenful && is_worth_deferring)
    MarkOffScreen(*options.screenful, uptime, processes_);
  for (auto& [pid, process] : processes_) {
    const bool levels_due =
        needs_levels && (!process.rss_bytes || (samples_ + pid) % kSamplesBetweenSleeperReads == 0);
    if (process.lifecycle.is_gone() || !(levels_due || NeedsReading(process))) continue;
    const bool can_wait = (may_defer && process.is_off_screen) ||
                          (defers_any && process.shown() && process.only_computes());
    if (can_wait && (samples_ + pid) % kSamplesBetweenQuietReads != 0) {
      deferred_some_ = true;
    } else if (!process.counters->busy()) {
      process.counters->wanted = FilesToRead(process);
      reads.Add(process.counters, stuck_counters_);
    }
  }
}

void ProcessSet::ReceiveReadings() {
  bool some_have_waited = false;
  for (auto& [pid, process] : processes_) {
    if (!process.counters->TakeResult()) continue;
    const ProcessReading& reading = process.counters->reading;
    process.new_reading = &reading;
    if (reading.gone) process.lifecycle.MarkGone();
    some_have_waited = some_have_waited || (reading.stat && reading.stat->waited_faults !=
                                                                process.inherited.last().faults);
  }
  // A child that was alive when it was read may have been waited for before its parent was read.
  if (!some_have_waited || !proc_->has_own_pids()) return;
  for (auto& [pid, process] : processes_) {
    if (!process.lifecycle.is_gone() && !ProcFs::ReadCpuClock(pid)) process.lifecycle.MarkGone();
  }
}

void ProcessSet::MatchExits() {
  has_exits_in_sample_ = has_exits_in_sample_ || !inbox_->exits.empty();
  for (ProcessExit& exit : std::exchange(inbox_->exits, {})) {
    const auto tracked = processes_.find(exit.pid);
    const auto parent = processes_.find(exit.parent);
    exit_causes_.NoteExit(exit, parent != processes_.end() && parent->second.helper &&
                                    parent->second.place->role == v1::ROLE_LEADER &&
                                    !layout_.IsHelper({}, exit.name, exit.uid));
    if (exit.wait_status == SIGKILL && !IsExitOfHelper(exit, layout_))
      kill_uptime_ = exit.end_uptime;
    if (tracked != processes_.end() && !tracked->second.lifecycle.has_exit_record() &&
        MayBeOf(exit, tracked->second.StartUptime())) {
      tracked->second.lifecycle.ReceiveExit(std::move(exit));
    } else {
      unmatched_exits_.push_back(std::move(exit));
    }
  }
}

void ProcessSet::FollowProcesses() {
  if (exits_ == nullptr) return;
  MatchExits();
  for (auto& [pid, process] : processes_) {
    const bool followed = process.followed != nullptr && !process.followed->inbox.expired();
    // The pid of a process that has gone may be another's by now, unless it was listed just now.
    const bool may_be_ours =
        !process.lifecycle.is_gone() || (process.lifecycle.is_listed() && !process.stat);
    if (followed || process.lifecycle.has_exit_record() || !may_be_ours) continue;
    process.followed = exits_->Follow(pid, process.StartUptime(), process.place->login, inbox_);
  }
}

void ProcessSet::ClassifyByExit(TrackedProcess& process) const {
  const std::optional<ProcessExit>& exit = process.lifecycle.uncounted_exit();
  if (!exit || exit->name.empty()) return;
  process.helper = IsExitOfHelper(*exit, layout_);
}

GoneProcesses ProcessSet::RemoveGone() {
  GoneProcesses gone;
  for (auto each = processes_.begin(); each != processes_.end();) {
    ClassifyByExit(each->second);
    if (!each->second.lifecycle.is_gone()) {
      ++each;
      continue;
    }
    exit_causes_.NoteGone(each->first, each->second);
    if (exits_ != nullptr && !each->second.helper && !each->second.lifecycle.has_exit_record()) {
      exit_losses_.NoteUnrecordedEnd(each->second.StartUptime().value_or(sample_uptime_),
                                     exits_->whole_since());
    }
    gone.emplace_back(each->first, std::move(each->second));
    each = processes_.erase(each);
  }
  for (const auto& [pid, process] : gone) {
    if (process.lifecycle.is_listed()) AdoptSuccessor(pid, process);
  }
  for (ProcessExit& exit : std::exchange(unmatched_exits_, {})) {
    const pid_t pid = exit.pid;
    const std::optional<ProcStat> zombie = proc_->ReadStatIfThere(pid);
    const bool lingers = zombie && MayBeOf(exit, zombie->start_uptime) && !processes_.contains(pid);
    TrackedProcess& process =
        lingers ? processes_[pid] : gone.emplace_back(pid, TrackedProcess()).second;
    process.lifecycle.ReceiveExit(std::move(exit));
    ClassifyByExit(process);
    if (!lingers) {
      process.lifecycle.MarkGone();
      continue;
    }
    process.stat = zombie;
    process.lifecycle.MarkUnlisted();
    AdoptUnlisted(pid, process);
  }
  return gone;
}

// Starts to track the process that has taken the pid of one that has gone. That cannot wait: its
// children may be counted in this sample, and it may be gone by the next.
void ProcessSet::AdoptSuccessor(pid_t pid, const TrackedProcess& gone) {
  const std::optional<ProcStat> stat = proc_->ReadStatIfThere(pid);
  if (!stat || !gone.stat || stat->start_uptime == gone.stat->start_uptime) return;
  TrackedProcess& process = processes_[pid];
  process.stat = stat;
  process.cpu_rate = process.read_rate = process.write_rate = Rate(stat->start_uptime);
  AdoptUnlisted(pid, process);
  process.place = gone.place;
}

void ProcessSet::AdoptUnlisted(pid_t pid, TrackedProcess& process) const {
  static const auto kNowhere = std::make_shared<const Place>();
  process.place = kNowhere;
  process.counters = std::make_shared<CounterRead>(proc_, pid, process.StartUptime());
}

void ProcessSet::Count(double uptime, bool is_tick, uint64_t huge_faults) {
  MatchExits();
  // Only stat tells a process's own I/O from that of a child that it has waited for.
  const bool may_have_waited = inbox_->has_births || has_exits_in_sample_ || !IsWorthDeferring();
  accounts_.BeginSample(huge_faults);
  accounts_.Retire(RemoveGone(), processes_);
  all_were_quiet_ = true;
  sample_uptime_ = uptime;
  thread_count_ = 0;
  for (auto& [pid, process] : processes_) {
    const ProcessReading* reading = std::exchange(process.new_reading, nullptr);
    if (reading != nullptr && reading->stat_is_reused && may_have_waited) {
      deferred_some_ = true;
    } else if (reading != nullptr) {
      Apply(*reading, uptime, process);
    }
    accounts_.CountExit(process);
    if (process.stat) ObserveRates(uptime, is_tick, process);
    if (process.stat) thread_count_ += process.stat->threads;
    all_were_quiet_ = all_were_quiet_ && process.only_computes();
  }
  // A process that stays unlisted has left the job alive, unless it is a zombie, which no cgroup
  // lists.
  std::erase_if(processes_, [this](const auto& entry) {
    const bool left = entry.second.lifecycle.stays_unlisted() && !entry.second.is_zombie();
    if (left) accounts_.CountDeparture(entry.second);
    return left;
  });
  if (!exit_causes_.knows_script()) FindScript();
}

void ProcessSet::FindScript() {
  const TrackedProcesses::value_type* oldest = nullptr;
  for (const auto& entry : processes_) {
    if (entry.second.place->role != v1::ROLE_LEADER || !IsTop(entry.second)) continue;
    if (oldest == nullptr || entry.second.StartUptime() < oldest->second.StartUptime())
      oldest = &entry;
  }
  if (oldest == nullptr) return;
  exit_causes_.OfferScript(oldest->first, oldest->second,
                           /*opens_pidfd=*/exits_ != nullptr && proc_->has_own_pids());
}

void ProcessSet::Apply(const ProcessReading& reading, double uptime, TrackedProcess& process) {
  if (!reading.stat) return;
  const ProcStat& stat = *reading.stat;
  if (!process.stat) {
    process.cpu_rate = process.read_rate = process.write_rate = Rate(stat.start_uptime);
  } else if (process.stat->name != stat.name) {
    process.command.clear();
    process.command_uptime.reset();
    process.inspection.rank_tries_left = Inspection().rank_tries_left;
  }
  process.ran_since_command = process.ran_since_command || process.may_have_changed;
  process.may_have_changed = false;
  process.stat_is_reused = reading.stat_is_reused;
  if (!reading.stat_is_reused) process.job_faults_at_stat = options_.job_faults;
  if (process.counters->wanted.run_queue) process.run_queue_uptime = uptime;
  if (reading.status) process.status = reading.status;
  if (process.status && process.status->real_uid != process.command_uid)
    process.command_uptime.reset();
  process.rss_bytes = reading.rss_bytes;
  if (!process.lifecycle.has_exit_record()) {
    process.helper = layout_.IsHelper(*process.place, stat.name,
                                      process.status ? process.status->real_uid : uid_t{0});
  }
  const double cpu_seconds = process.own.cpu_seconds;
  const uint64_t moved_bytes = process.own.io.read_bytes + process.own.io.write_bytes;
  accounts_.CountReading(reading, process);
  process.moves_data =
      process.own.io.read_bytes + process.own.io.write_bytes > moved_bytes + kTrickleBytes;
  if (process.ran_uptime == 0 || process.own.cpu_seconds != cpu_seconds || !process.stat ||
      process.stat->state != stat.state) {
    process.ran_uptime = uptime;
    process.inspection.wait_channel.reset();
  }
  process.stat = stat;
}

void ProcessSet::PlanViewerReads(const Viewing& viewing, double uptime, GuardedReads& reads) {
  if (!options_.rows && !viewing.census) return;
  if (viewing.command_lines) command_lines_.PlanReads(uptime, processes_, reads);
  inspector_.PlanReads(viewing, uptime, processes_, reads);
}

void ProcessSet::ApplyViewerReads() {
  inspector_.ApplyReads(processes_);
  command_lines_.ApplyReads(processes_);
}

bool ProcessSet::IsTop(const TrackedProcess& process) const {
  if (!process.shown() || !process.stat) return false;
  const auto parent = processes_.find(process.stat->parent);
  return parent == processes_.end() || parent->second.helper;
}

void ProcessSet::WatchTopProcesses() {
  if (!proc_->has_own_pids()) return;
  size_t watched = 0;
  for (auto& [pid, process] : processes_) {
    if (process.exit_watch == nullptr && !process.is_zombie() && IsTop(process)) {
      process.exit_watch = events_.OnExit(pid, [this] {
        top_process_exited_ = true;
        if (inbox_->on_exit) inbox_->on_exit();
      });
      if (process.followed != nullptr) process.followed->is_awaited = process.exit_watch == nullptr;
    }
    if (process.exit_watch != nullptr && ++watched == kMaxExitWatches) return;
  }
}

bool ProcessSet::TakeTopProcessExited() {
  const bool has_record = std::exchange(inbox_->has_awaited_exit, false);
  return std::exchange(top_process_exited_, false) || has_record;
}

ProcessTotals ProcessSet::EndSample(double uptime, std::optional<double> cgroup_cpu_seconds) {
  ProcessTotals totals = accounts_.EndSample(processes_);
  if (exits_ != nullptr) {
    exit_losses_.AddSample({.uptime = uptime,
                            .ended_processes = ended_count(),
                            .waited_faults = totals.waited_faults,
                            .cpu_seconds_of_processes = totals.cpu_seconds.value_or(0),
                            .cpu_seconds_of_cgroup = cgroup_cpu_seconds,
                            .is_current = !deferred_some_},
                           exits_->whole_since());
    if (!exit_losses_.has_lost()) totals.source = v1::SOURCE_EXITS;
  }
  if (options_.memory) totals.memory = memory_.Measure(processes_, totals, uptime);
  return totals;
}

void ProcessSet::Restore(const store::Processes& saved, double uptime) {
  processes_ = accounts_.Restore(saved);
  for (auto& [pid, process] : processes_) {
    AdoptUnlisted(pid, process);
    process.cpu_rate = Rate(uptime, process.own.cpu_seconds);
    process.read_rate = Rate(uptime, static_cast<double>(process.own.io.read_bytes));
    process.write_rate = Rate(uptime, static_cast<double>(process.own.io.write_bytes));
  }
}

}  // namespace jobtop
