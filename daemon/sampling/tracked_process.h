#pragma once

#include <memory>
#include <optional>
#include <string>

#include "collectors/procfs/process_reader.h"
#include "daemon/ledger/rate.h"
#include "daemon/sampling/events.h"
#include "daemon/sampling/guarded_reads.h"
#include "daemon/sampling/inherited_counters.h"
#include "schedulers/job_layout.h"

namespace jobtop {

struct CounterRead final : GuardedReads::Read {
  CounterRead(std::shared_ptr<const ProcFs> proc, pid_t pid) : reader(std::move(proc), pid) {}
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
  bool stale = true;  // It may have changed since its files were read.
  std::optional<ProcStat> stat;
  std::optional<ProcStatus> status;
  std::optional<uint64_t> rss_bytes;  // Empty if it was not asked for when the files were read.
  std::optional<double> clock_seconds;

  double counted_cpu_seconds = 0;  // Its own.
  InheritedCounters inherited;
  std::optional<ProcIo> io;  // What was counted through it, so without children seen running.
  Rate cpu_rate;
  Rate read_rate;
  Rate write_rate;

  std::shared_ptr<TextRead> command_read;
  std::string command;
  std::optional<double> command_uptime;  // When it was read. Empty after a change of name.
  bool ran_since_command = false;

  Events::Watch exit_watch;

  // Whether it is one of the job's own, and enough is known to show it.
  bool shown() const { return stat && !helper; }
};

}  // namespace jobtop
