#include "daemon/sampling/processes/process_accounts.h"

#include <algorithm>
#include <csignal>

#include "common/units.h"

namespace jobtop {
namespace {

uint64_t MappedWriteBytes(const Work& work) {
  return Excess(work.io.storage_write_bytes, work.io.write_bytes);
}

// The threads of jobtop's epilogue hook reserve address space once the job's work is over, which
// must not count as the job's.
bool IsHook(const ProcStat& stat) { return stat.name == "jobtop"; }

// A script does little work of its own too, but is not one more of the commands that it runs.
bool IsBriefCommand(const TrackedProcess& process) {
  constexpr double kBriefCpuSeconds = 0.5;
  const bool is_script = process.inherited.last().faults > 16 * process.own.faults;
  return process.own.cpu_seconds < kBriefCpuSeconds && process.peak_bytes > 0 && !is_script;
}

void SaveWork(const Work& work, store::Work& saved) {
  saved.set_cpu_seconds(work.cpu_seconds);
  saved.set_faults(work.faults);
  saved.set_read_bytes(work.io.read_bytes);
  saved.set_write_bytes(work.io.write_bytes);
  saved.set_storage_read_bytes(work.io.storage_read_bytes);
  saved.set_storage_write_bytes(work.io.storage_write_bytes);
  saved.set_run_queue_seconds(work.run_queue_seconds);
}

Work Restored(const store::Work& saved) {
  return {.cpu_seconds = saved.cpu_seconds(),
          .faults = saved.faults(),
          .io = {.read_bytes = saved.read_bytes(),
                 .write_bytes = saved.write_bytes(),
                 .storage_read_bytes = saved.storage_read_bytes(),
                 .storage_write_bytes = saved.storage_write_bytes()},
          .run_queue_seconds = saved.run_queue_seconds()};
}

}  // namespace

MemoryBounds& ProcessAccounts::AddBounds(const Footprint& after, TrackedProcess& process) {
  MemoryBounds& bounds = evidence_.bounds_of_processes.emplace_back(
      BoundsBetween(process.footprint, after, evidence_.huge_faults));
  process.footprint = after;
  process.has_new_bounds = true;
  process.recent.peak_bytes = std::max(process.recent.peak_bytes, bounds.likely_bytes);
  process.peak_bytes = std::max(process.peak_bytes, bounds.possible_bytes);
  largest_high_water_bytes_ = std::max(largest_high_water_bytes_, after.high_water_bytes);
  return bounds;
}

void ProcessAccounts::CountRunQueue(double total_seconds, TrackedProcess& process) {
  const double fresh = std::max(0.0, total_seconds - process.own.run_queue_seconds);
  process.own.run_queue_seconds += fresh;
  if (!process.helper) work_.run_queue_seconds += fresh;
  run_queue_known_ = true;
}

void ProcessAccounts::CountReading(const ProcessReading& reading, TrackedProcess& process) {
  if (!reading.stat) return;
  const ProcStat& stat = *reading.stat;
  // Only the children's I/O of a scheduler's process counts, because the process itself reads
  // /proc, and writes again what the job has written.
  const bool only_children = process.helper && !process.waits_for_job;
  const std::optional<ProcIo>& io = only_children ? reading.children_io : reading.io;
  Work fresh = process.inherited.Advance(stat, io);
  if (!process.stat && (process.waits_for_job || process.place->predates_job)) fresh = {};
  if (process.place->reaps_other_job) fresh = {};
  if (only_children && !process.inherited.may_have_waited()) fresh.io = {};
  waited_faults_ += std::exchange(fresh.faults, 0);

  const double cpu_seconds = process.clock_seconds.value_or(stat.cpu_seconds);
  const Work own{.cpu_seconds = std::max(0.0, cpu_seconds - process.own.cpu_seconds),
                 .faults = Excess(stat.faults, process.own.faults),
                 .io = fresh.io};
  process.own += own;
  if (!process.helper) fresh += {.cpu_seconds = own.cpu_seconds, .faults = own.faults};
  work_ += fresh;
  cpu_known_ = true;
  process.io_known = process.io_known || (io && !only_children);
  io_known_ = io_known_ || process.io_known;
  if (reading.run_queue_seconds) CountRunQueue(*reading.run_queue_seconds, process);

  // The status of a process that is ending says nothing of its memory.
  const std::optional<ProcStatus>& status = reading.status;
  if (process.helper || process.lifecycle.has_exit_record() || !status || !status->private_bytes)
    return;
  if (!IsHook(stat))
    largest_virtual_bytes_ = std::max(largest_virtual_bytes_, status->virtual_high_water_bytes);
  const bool is_new = process.footprint.high_water_bytes == 0;
  MemoryBounds& bounds = AddBounds({.used_bytes = status->used_bytes(),
                                    .file_bytes = status->mapped_file_bytes.value_or(0),
                                    .high_water_bytes = status->high_water_bytes.value_or(0),
                                    .faults = stat.faults,
                                    .mapped_write_bytes = MappedWriteBytes(process.own)},
                                   process);
  if (!is_new) return;
  bounds.from_uptime = stat.start_uptime;
  if (process.followed) bounds.from_uptime = process.followed->sum.birth_uptime.value_or(0);
}

void ProcessAccounts::CountExit(TrackedProcess& process) {
  const std::optional<ProcessExit> record = process.lifecycle.TakeExit();
  if (!record) return;
  const ProcessExit& exit = *record;
  if (!process.stat) {
    process.stat = ProcStat{.state = 'Z', .start_uptime = exit.birth_uptime.value_or(0)};
  }
  process.stat->parent = exit.parent;
  if (!exit.name.empty()) process.stat->name = exit.name;

  const Work fresh{.cpu_seconds = std::max(0.0, exit.own.cpu_seconds - process.own.cpu_seconds),
                   .faults = Excess(exit.own.faults, process.own.faults),
                   .io = Excess(exit.own.io, process.own.io)};
  process.own += fresh;
  process.inherited.CountAhead(fresh.io);
  if (exit.own.run_queue_seconds > 0) CountRunQueue(exit.own.run_queue_seconds, process);
  if (process.helper) return;
  work_ += fresh;
  cpu_known_ = io_known_ = true;
  if (!IsHook(*process.stat)) {
    largest_virtual_bytes_ = std::max(largest_virtual_bytes_, exit.virtual_high_water_bytes);
    exited_high_water_bytes_ = std::max(exited_high_water_bytes_, exit.high_water_bytes);
  }

  MemoryBounds& bounds = AddBounds({.high_water_bytes = exit.high_water_bytes,
                                    .faults = process.own.faults,
                                    .mapped_write_bytes = MappedWriteBytes(process.own)},
                                   process);
  bounds.from_uptime = exit.birth_uptime.value_or(0);
  bounds.to_uptime = exit.end_uptime;
  process.recent.end_uptime = exit.end_uptime;
  process.recent.was_killed = exit.wait_status == SIGKILL;
  // A process that is killed for memory has been growing, even if not beyond an earlier peak.
  const bool has_grown = process.recent.was_killed && bounds.likely_bytes == 0;
  process.recent.peak_bytes =
      std::max(process.recent.peak_bytes, has_grown ? bounds.possible_bytes : bounds.before_bytes);
}

void ProcessAccounts::NoteUse(pid_t pid, bool is_gone, TrackedProcess& process) {
  if (!process.stat) return;
  // The clock is read even on a sample that leaves the process's files for later.
  const bool has_ended = is_gone || process.is_zombie();
  const double cpu_seconds = std::max({process.own.cpu_seconds, process.recent.cpu_seconds,
                                       has_ended ? 0 : process.clock_seconds.value_or(0)});
  const TrackedProcess::Recent recent = std::exchange(process.recent, {.cpu_seconds = cpu_seconds});
  if (process.helper || IsOwnHook(process.stat->name, cpu_seconds)) return;
  // A process whose first thread has exited looks like a zombie, but has its memory.
  const bool has_memory = !is_gone && (process.stat->state != 'Z' || process.stat->threads > 1);
  const uint64_t used_bytes = has_memory ? process.footprint.used_bytes : 0;
  const std::optional<v1::Rank>& rank = process.inspection.rank;
  uses_.push_back({.pid = pid,
                   .name = process.stat->name,
                   .rank = rank ? std::optional(rank->number()) : std::nullopt,
                   .start_uptime = process.stat->start_uptime,
                   .end_uptime = recent.end_uptime,
                   .was_killed = recent.was_killed,
                   .cpu_seconds = cpu_seconds - recent.cpu_seconds,
                   .used_bytes = used_bytes,
                   .peak_bytes = std::max(recent.peak_bytes, used_bytes)});
}

std::vector<ProcessUse> ProcessAccounts::TakeUses(TrackedProcesses& live) {
  uses_.reserve(uses_.size() + live.size());
  for (auto& [pid, process] : live) NoteUse(pid, /*is_gone=*/false, process);
  return std::exchange(uses_, {});
}

void ProcessAccounts::CountDeparture(const TrackedProcess& process) {
  if (process.followed != nullptr) process.followed->inbox.reset();
  if (!process.stat || process.helper) return;
  ended_.AddProcess(process.stat->name, process.own.cpu_seconds, process.peak_bytes);
  ++ended_count_;
  if (process.lifecycle.exit_is_counted()) return;
  if (IsBriefCommand(process)) brief_.Add(process.peak_bytes);
  const uint64_t used = process.footprint.used_bytes;
  evidence_.bounds_of_processes.push_back({.before_bytes = used, .possible_bytes = used});
  evidence_.may_lack_io = true;
  if (used >= evidence_.largest_unrecorded.used_bytes) {
    evidence_.largest_unrecorded = process.footprint;
  }
}

void ProcessAccounts::Retire(GoneProcesses&& gone, TrackedProcesses& live) {
  std::vector<ChildWork> child_work = std::exchange(awaiting_parent_, {});
  Ancestry ancestry;
  for (auto& [pid, process] : gone) {
    const std::optional<ProcessExit>& exit = process.lifecycle.uncounted_exit();
    const double latest_birth = exit ? exit->latest_birth_uptime : 0;
    CountExit(process);
    CountDeparture(process);
    NoteUse(pid, /*is_gone=*/true, process);
    if (!process.stat) continue;
    const Parentage from{.parent = process.stat->parent,
                         .start_uptime = std::max(process.stat->start_uptime, latest_birth)};
    ancestry.AddGone(pid, process.stat->start_uptime, from);
    Work counted{.cpu_seconds = process.own.cpu_seconds, .faults = process.own.faults};
    counted += process.inherited.last();
    counted += process.inherited.Expected();
    // An exit record can be of a child whose parent was born since the job was listed.
    child_work.push_back({.from = from,
                          .counted = counted,
                          .samples_left = process.lifecycle.exit_is_counted() ? 1 : 0});
  }
  if (!child_work.empty()) ExpectInParents(std::move(child_work), ancestry, live);
}

void ProcessAccounts::ExpectInParents(std::vector<ChildWork> child_work, Ancestry& ancestry,
                                      TrackedProcesses& live) {
  for (ChildWork& work : child_work) {
    work.from = ancestry.Resolve(work.from, live);
    if (TrackedProcess* ancestor = Ancestry::LivingParent(work.from, live)) {
      ancestor->inherited.Expect(work.counted);
    } else if (work.from.parent > 1 && work.samples_left-- > 0) {
      awaiting_parent_.push_back(work);
    }
  }
  // The child of a process that has gone has a new parent, or was waited for and is yet to be found
  // gone.
  for (auto& [pid, process] : live) {
    if (!process.stat) continue;
    const pid_t ancestor =
        ancestry
            .Resolve({.parent = process.stat->parent, .start_uptime = process.stat->start_uptime},
                     live)
            .parent;
    if (std::exchange(process.stat->parent, ancestor) != ancestor) process.may_have_changed = true;
  }
}

ProcessTotals ProcessAccounts::EndSample(TrackedProcesses& live) {
  ProcessTotals totals{.seen_faults = work_.faults,
                       .waited_faults = waited_faults_,
                       .largest_high_water_bytes = largest_high_water_bytes_,
                       .exited_high_water_bytes = std::exchange(exited_high_water_bytes_, 0),
                       .evidence = std::exchange(evidence_, {})};
  brief_.EndSample();
  totals.brief_processes_bytes = brief_.MostBytes();
  if (cpu_known_) totals.cpu_seconds = work_.cpu_seconds;
  if (io_known_) totals.io = work_.io;
  if (run_queue_known_) totals.run_queue_seconds = work_.run_queue_seconds;
  uint64_t largest_live = 0;
  for (auto& [pid, process] : live) {
    if (process.shown()) ++totals.count;
    if (process.stat && process.shown() && !process.is_zombie() && !IsHook(*process.stat)) {
      totals.virtual_bytes += process.stat->virtual_bytes;
      largest_live = std::max(largest_live, process.stat->virtual_bytes);
    }
    if (!std::exchange(process.has_new_bounds, false)) {
      totals.evidence.steady_bytes += process.footprint.used_bytes;
    }
  }
  totals.virtual_bytes += Excess(std::exchange(largest_virtual_bytes_, 0), largest_live);
  return totals;
}

CommandTable ProcessAccounts::Commands(const TrackedProcesses& live) const {
  CommandTable table = ended_;
  for (const auto& [pid, process] : live) {
    if (!process.stat || process.helper) continue;
    table.AddProcess(process.stat->name, process.own.cpu_seconds, process.peak_bytes);
  }
  return table;
}

void ProcessAccounts::Save(const TrackedProcesses& live, store::Processes& saved) const {
  *saved.mutable_ended() = ended_.AllNames();
  SaveWork(work_, *saved.mutable_work());
  saved.set_unexplained_faults(waited_faults_);
  for (const auto& [pid, process] : live) {
    if (!process.stat) continue;
    store::Process& entry = *saved.add_live();
    entry.set_pid(pid);
    entry.set_parent(process.stat->parent);
    entry.set_start_uptime(process.stat->start_uptime);
    entry.set_name(process.stat->name);
    entry.set_helper(process.helper);
    entry.set_exited(process.lifecycle.exit_is_counted());
    SaveWork(process.own, *entry.mutable_own());
    if (process.inherited.last() != Work())
      SaveWork(process.inherited.last(), *entry.mutable_inherited());
    if (const Work expected = process.inherited.Expected(); expected != Work())
      SaveWork(expected, *entry.mutable_expected());
    entry.set_used_bytes(process.footprint.used_bytes);
    entry.set_file_bytes(process.footprint.file_bytes);
    entry.set_high_water_bytes(process.footprint.high_water_bytes);
    entry.set_peak_bytes(process.peak_bytes);
  }
}

TrackedProcesses ProcessAccounts::Restore(const store::Processes& saved) {
  for (const v1::Command& row : saved.ended()) ended_.Add(row);
  work_ = Restored(saved.work());
  waited_faults_ = saved.unexplained_faults();
  TrackedProcesses live;
  for (const store::Process& entry : saved.live()) {
    TrackedProcess& process = live[static_cast<pid_t>(entry.pid())];
    process.stat = ProcStat{.name = entry.name(),
                            .parent = static_cast<pid_t>(entry.parent()),
                            .start_uptime = entry.start_uptime()};
    process.helper = entry.helper();
    if (entry.exited()) process.lifecycle = ProcessLifecycle::OfZombie();
    process.own = Restored(entry.own());
    process.recent.cpu_seconds = process.own.cpu_seconds;
    process.inherited = InheritedCounters(Restored(entry.inherited()), Restored(entry.expected()));
    process.footprint = {.used_bytes = entry.used_bytes(),
                         .file_bytes = entry.file_bytes(),
                         .high_water_bytes = entry.high_water_bytes(),
                         .faults = process.own.faults,
                         .mapped_write_bytes = MappedWriteBytes(process.own)};
    process.peak_bytes = entry.peak_bytes();
  }
  return live;
}

}  // namespace jobtop
