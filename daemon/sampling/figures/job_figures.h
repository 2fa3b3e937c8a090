#pragma once

#include <cstdint>
#include <optional>

#include "collectors/cgroup/cgroup_reader.h"
#include "collectors/procfs/proc_files.h"
#include "common/clock.h"
#include "common/run_channel.h"
#include "daemon/sampling/figures/memory_need.h"
#include "daemon/sampling/figures/memory_peak.h"
#include "daemon/sampling/figures/rate.h"
#include "jobtop/store/checkpoint.pb.h"
#include "jobtop/v1/part.pb.h"

namespace jobtop {

// A job's memory as /proc shows it, where shared pages and unmapped tmpfs files leave doubt.
struct ProcessLevels {
  MemoryLevels least;
  uint64_t used_upper_bytes = 0;
  uint64_t tmpfs_upper_bytes = 0;
  uint64_t earlier_bytes = 0;  // A level that a scan has measured since the last sample.
};

// What the processes of a job add up to. A field is empty if no process gave it.
struct ProcessTotals {
  uint64_t count = 0;
  v1::Source source = v1::SOURCE_PROC;
  std::optional<double> cpu_seconds;  // The counters include the processes that have ended.
  std::optional<ProcIo> io;
  std::optional<double> run_queue_seconds;
  uint64_t seen_faults = 0;    // Page faults in readings and exit records.
  uint64_t waited_faults = 0;  // Page faults that show only in the parents that waited.
  uint64_t virtual_bytes = 0;  // The most address space that is known of since the last sample.
  uint64_t largest_high_water_bytes = 0;
  uint64_t exited_high_water_bytes = 0;  // The largest in an exit record since the last sample.
  std::optional<ProcessLevels> memory;
  NeedEvidence need_evidence;
  // The most memory that processes which come and go unseen can use together, if samples have met
  // enough of their kind to tell.
  std::optional<uint64_t> brief_processes_bytes;
  // What happened since the last sample. JobFigures fills in the unseen faults and the I/O.
  ProcessEvidence evidence;
};

// Turns the readings of one part into its figures, each from the best source that it has had.
class JobFigures {
 public:
  explicit JobFigures(Instant start) : totals_uptime_(start.uptime) { SetStart(start); }

  // Sets the moment at which the counters were zero. Call it before the first AddProcesses.
  void SetStart(Instant start);
  Instant start() const { return start_; }
  double WallTimeAt(double uptime) const { return start_.wall + (uptime - start_.uptime); }

  // These two may be called at any time. Counters must not fall from one reading to the next.
  void AddCgroup(const CgroupReading& reading, double uptime);
  void AddCgroupMemory(const CgroupMemory& memory, double uptime);

  // A sample calls AddCgroup, and then these three in order.
  void BeginReadingProcesses();
  void AddProcesses(ProcessTotals totals, double uptime);
  // Without `has_new_io` the I/O rates stay, and the next ones are means since they were last
  // updated.
  void UpdateRates(double uptime, bool is_tick, bool has_new_io);

  // Raises the CPU time to that of the job's processes. Call it before the last AddProcesses, if
  // a cgroup was removed before its final totals could be read.
  void CompleteCpuTime(const ProcessTotals& totals);

  // Call this before AddProcesses if the cgroup's peak charge may have risen since it was read.
  void NoteChargeUnread() { peak_.NoteChargeUnread(); }
  bool may_have_missed_memory() const { return peak_.may_have_missed_some(); }

  // Adds what wait4 reported of the command of `jobtop run`. Call it after the last sample.
  void AddWaitReport(const WaitReport& report, double uptime);

  bool has_cgroup_cpu() const { return sources_.cpu() == v1::SOURCE_CGROUP; }
  bool has_cgroup_memory() const { return sources_.memory() == v1::SOURCE_CGROUP; }

  const v1::Usage& usage() const { return usage_; }
  const v1::Activity& activity() const { return activity_; }

  // When AddCgroup was last called. A job without cgroups gets empty readings, so it has this too.
  double totals_uptime() const { return totals_uptime_; }

  // Whether the job's cgroup has a file with its peak charge. On cgroup v2 that needs Linux 5.19.
  bool kernel_keeps_peak() const { return kernel_keeps_peak_; }

  // Sets the part's start time, usage and timeline, and the sources in its provenance.
  void Describe(v1::Part& part) const;

  // The page faults so far that no process was seen to make.
  uint64_t unseen_faults() const { return unseen_faults_; }

  // Save stores only what the checkpoint's part does not hold.
  void Save(store::Checkpoint& checkpoint) const;
  void Restore(const store::Checkpoint& checkpoint);

 private:
  void SetCpu(const CpuTime& time);
  void SetLevels(const MemoryLevels& levels);
  void SetIo(const ProcIo& io, v1::Source source);
  void RaisePeak(const MemoryPeak::Range& range);
  void SetUpperFigures();
  void ExtendTimeline(double uptime);

  Instant start_;
  double totals_uptime_;
  v1::Usage usage_;
  v1::Activity activity_;
  v1::Provenance sources_;
  Rate cpu_rate_;
  Rate throttled_rate_;
  Rate read_rate_;
  Rate write_rate_;

  MemoryPeak peak_;
  MemoryNeed need_;
  uint64_t upper_bytes_ = 0;       // The most that the peak can have been.
  uint64_t seen_upper_bytes_ = 0;  // The same, without the processes that no sample saw.
  std::optional<uint64_t> brief_processes_bytes_;
  uint64_t huge_page_bytes_ = 0;
  uint64_t cgroup_faults_ = 0;
  uint64_t faults_before_reading_ = 0;
  uint64_t unseen_faults_ = 0;
  uint64_t largest_high_water_bytes_ = 0;
  bool kernel_keeps_peak_ = false;
  bool killed_since_poll_ = false;

  v1::Timeline timeline_;
  v1::Usage in_timeline_;  // The counters as of the timeline's end.
  double timeline_uptime_ = 0;
  uint64_t timeline_used_bytes_ = 0;
  double tick_uptime_ = 0;
};

}  // namespace jobtop
