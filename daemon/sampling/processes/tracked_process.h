#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "collectors/procfs/process_reader.h"
#include "daemon/runtime/events.h"
#include "daemon/runtime/guarded_reads.h"
#include "daemon/sampling/figures/memory_bounds.h"
#include "daemon/sampling/figures/rate.h"
#include "daemon/sampling/processes/exit_router.h"
#include "daemon/sampling/processes/inherited_counters.h"
#include "daemon/sampling/processes/inspection.h"
#include "schedulers/job_layout.h"

namespace jobtop {

struct CounterRead final : GuardedReads::Read {
  CounterRead(std::shared_ptr<const ProcFs> proc, pid_t pid, std::optional<double> start_uptime)
      : reader(std::move(proc), pid, start_uptime) {}
  void Perform() override { reading = reader.Read(wanted); }

  ProcessReader reader;
  ProcessFiles wanted;
  ProcessReading reading;
};

// A command line or an environment.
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

// What is known of one process of a job.
struct TrackedProcess {
  std::shared_ptr<const Place> place;
  bool waits_for_job = false;
  bool helper = false;  // It is the scheduler's own.
  bool gone = false;
  int samples_unlisted = 0;

  std::shared_ptr<CounterRead> counters;
  bool fresh = false;       // They hold a reading that has yet to be applied.
  bool stale = true;        // It may have changed since its files were read.
  bool moves_data = false;  // Its last reading showed more than a trickle of I/O.
  std::optional<ProcStat> stat;
  std::optional<ProcStatus> status;
  std::optional<uint64_t> rss_bytes;  // Empty if it was not asked for when the files were read.
  std::optional<double> clock_seconds;

  std::shared_ptr<ExitRouter::Followed> followed;
  std::optional<ProcessExit> exit;  // Until it has been counted.
  bool exited = false;

  Work own;  // What was counted through it. The I/O includes children that were never seen.
  bool io_known = false;
  InheritedCounters inherited;
  Footprint footprint;
  uint64_t peak_bytes = 0;
  bool has_swing = false;  // Since the last sample.
  Rate cpu_rate;
  Rate read_rate;
  Rate write_rate;
  double ran_uptime = 0;  // The last sample by which it had used more CPU time, or else its first.
  double run_queue_uptime = 0;  // When its time in the run queue was last read.

  std::shared_ptr<TextRead> command_read;
  std::string command;
  std::optional<double> command_uptime;  // When it was read. Empty after a change of name.
  bool ran_since_command = false;
  Inspection inspection;

  Events::Watch exit_watch;

  // Whether it is one of the job's own, and enough is known to show it.
  bool shown() const { return stat && !helper; }
  bool is_zombie() const { return exited || (stat && stat->state == 'Z'); }

  // The kernel's state, but T where cgroup v1's freezer makes a suspended process look blocked.
  char ShownState() const {
    const std::string channel = inspection.wait_channel.value_or("");
    const char state = stat ? stat->state : '?';
    return state == 'D' && (channel == "do_signal_stop" || channel.ends_with("refrigerator"))
               ? 'T'
               : state;
  }

  // Empty if it has not been read yet.
  std::optional<double> StartUptime() const {
    const std::optional<ProcStat>& latest = fresh && !stat ? counters->reading.stat : stat;
    return latest ? std::optional(latest->start_uptime) : std::nullopt;
  }
};

using TrackedProcesses = std::map<pid_t, TrackedProcess>;

}  // namespace jobtop
