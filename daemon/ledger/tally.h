#pragma once

#include <cstdint>
#include <optional>

#include "collectors/cgroup/cgroup_reader.h"
#include "collectors/procfs/proc_files.h"
#include "common/run_channel.h"
#include "daemon/ledger/rate.h"
#include "jobtop/v1/part.pb.h"

namespace jobtop {

// What the processes of a job add up to. A field is empty if no process gave it.
struct ProcessTotals {
  uint64_t count = 0;
  std::optional<double> cpu_seconds;  // Counters include the processes that have ended.
  std::optional<ProcIo> io;
  std::optional<MemoryLevels> memory;
};

// Turns the readings of one stay into its figures, each from the best source that it has had.
class Tally {
 public:
  explicit Tally(double start_uptime) { SetStart(start_uptime); }

  // When the counters were zero. Rates start again from there.
  void SetStart(double uptime);

  // Counters must not fall from one reading to the next.
  void AddCgroup(const CgroupReading& reading);
  void AddProcesses(const ProcessTotals& totals);
  void AddWaitReport(const WaitReport& report);

  // Call after the readings of a sample.
  void UpdateRates(double uptime, bool is_tick);

  bool has_cgroup_cpu() const { return sources_.cpu() == v1::SOURCE_CGROUP; }
  bool has_cgroup_memory() const { return sources_.memory() == v1::SOURCE_CGROUP; }

  const v1::Usage& usage() const { return usage_; }
  const v1::Activity& activity() const { return activity_; }
  const v1::Provenance& sources() const { return sources_; }

 private:
  void SetCpu(const CpuTime& time);
  void AddMemory(const MemoryLevels& levels);
  void RaisePeak(uint64_t bytes);

  double start_uptime_ = 0;
  v1::Usage usage_;
  v1::Activity activity_;
  v1::Provenance sources_;
  Rate cpu_rate_;
  Rate read_rate_;
  Rate write_rate_;
};

}  // namespace jobtop
