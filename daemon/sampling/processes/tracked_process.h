#pragma once

#include <sys/types.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "collectors/procfs/process_reader.h"
#include "daemon/runtime/events.h"
#include "daemon/runtime/guarded_reads.h"
#include "daemon/sampling/figures/memory_bounds.h"
#include "daemon/sampling/figures/rate.h"
#include "daemon/sampling/processes/exit_router.h"
#include "daemon/sampling/processes/inherited_counters.h"
#include "daemon/sampling/processes/inspection.h"
#include "daemon/sampling/processes/process_lifecycle.h"
#include "schedulers/job_layout.h"

namespace jobtop {

// A read of one process's counters. One object serves every sample, and keeps the files open.
struct CounterRead final : GuardedReads::Read {
  CounterRead(std::shared_ptr<const ProcFs> proc, pid_t pid, std::optional<double> start_uptime)
      : reader(std::move(proc), pid, start_uptime) {}
  void Perform() override { reading = reader.Read(wanted); }

  ProcessReader reader;
  ProcessFiles wanted;
  ProcessReading reading;
};

// A read of one process's command line or environment.
struct TextRead final : GuardedReads::Read {
  using Getter = std::string (ProcFs::*)(pid_t) const;

  TextRead(std::shared_ptr<const ProcFs> from, Getter what, pid_t of)
      : proc(std::move(from)), getter(what), pid(of) {}
  void Perform() override { text = (*proc.*getter)(pid); }

  std::shared_ptr<const ProcFs> proc;
  Getter getter;
  pid_t pid;
  std::string text;
};

// A read of one process's command line, for viewers. The process can become another user's and run
// another program after its counters were read, so its user is read again after the text.
struct CommandRead final : GuardedReads::Read {
  CommandRead(std::shared_ptr<const ProcFs> from, pid_t of) : proc(std::move(from)), pid(of) {}
  void Perform() override {
    text = proc->ReadCommandLine(pid);
    status = proc->ReadStatus(pid);
  }

  std::shared_ptr<const ProcFs> proc;
  pid_t pid;
  std::string text;
  std::optional<ProcStatus> status;
};

// What is known of one process of a job. ProcessSet owns it, and ProcessAccounts counts its work.
struct TrackedProcess {
  ProcessLifecycle lifecycle;
  std::shared_ptr<ExitRouter::Followed> followed;
  Events::Watch exit_watch;  // Only a top process has one.

  // Where the process stands in the job.
  std::shared_ptr<const Place> place;
  bool waits_for_job = false;  // See ProcessGroup.
  bool helper = false;         // The process is one of the scheduler's own.

  // What was read.
  std::shared_ptr<CounterRead> counters;
  // Points into `counters` from when a reading arrives until it is counted, within one sample.
  const ProcessReading* new_reading = nullptr;
  bool may_have_changed = true;  // The process has run or moved since its files were read.
  bool moves_data = false;       // The last reading showed more than a trickle of I/O.
  bool stat_is_reused = false;   // The last reading left `stat` as it was.
  std::optional<uint64_t> job_faults_at_stat;  // The cgroup's page faults when `stat` was read.
  std::optional<ProcStat> stat;
  std::optional<ProcStatus> status;
  std::optional<uint64_t> rss_bytes;    // Empty if the last reading did not need it.
  std::optional<double> clock_seconds;  // The process's CPU clock.

  // What was counted.
  Work own;  // The I/O here includes that of children that were never seen.
  bool io_known = false;
  InheritedCounters inherited;
  Footprint footprint;
  uint64_t peak_bytes = 0;
  bool has_new_bounds = false;  // This sample's ProcessEvidence has MemoryBounds for the process.
  // What the next ProcessUse needs. `cpu_seconds` is the CPU time that earlier ones have held.
  struct Recent {
    double cpu_seconds = 0;
    uint64_t peak_bytes = 0;
    std::optional<double> end_uptime;
    bool was_killed = false;
  } recent;
  Rate cpu_rate;
  Rate read_rate;
  Rate write_rate;
  // The last sample that found more CPU time or another state, or else the process's first sample.
  double ran_uptime = 0;
  double run_queue_uptime = 0;  // When the time in the run queue was last read.

  // What only viewers need.
  std::shared_ptr<CommandRead> command_read;
  std::string command;
  uid_t command_uid = 0;                 // Whose process this was when `command` was read.
  std::optional<double> command_uptime;  // When `command` was read. Empty after a change of name.
  bool ran_since_command = false;
  bool is_off_screen = false;  // See MarkOffScreen.
  Inspection inspection;

  // Whether the process is one of the job's own, and enough is known of it to show it.
  bool shown() const { return stat && !helper; }
  bool is_zombie() const { return lifecycle.exit_is_counted() || (stat && stat->state == 'Z'); }
  bool only_computes() const {
    return stat && !moves_data && lifecycle.is_listed() && !inherited.expecting();
  }

  // The process's own CPU time. Its clock is read even by a sample that leaves its files for later.
  double LatestCpuSeconds() const {
    const bool is_ahead = may_have_changed && !lifecycle.exit_is_counted();
    return std::max(own.cpu_seconds, is_ahead ? clock_seconds.value_or(0) : 0);
  }

  // The kernel's letter for the state, except that cgroup v1's freezer makes a suspended process
  // look blocked (D). Such a process is shown as stopped (T).
  char ShownState() const {
    const std::string channel = inspection.wait_channel.value_or("");
    const char state = stat ? stat->state : '?';
    return state == 'D' && (channel == "do_signal_stop" || channel.ends_with("refrigerator"))
               ? 'T'
               : state;
  }

  // When the process started. Empty if its stat has not been read yet.
  std::optional<double> StartUptime() const {
    const std::optional<ProcStat>& latest =
        new_reading != nullptr && !stat ? new_reading->stat : stat;
    return latest ? std::optional(latest->start_uptime) : std::nullopt;
  }
};

using TrackedProcesses = std::map<pid_t, TrackedProcess>;

}  // namespace jobtop
