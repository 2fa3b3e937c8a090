#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "collectors/directory.h"
#include "collectors/procfs/proc_files.h"
#include "collectors/procfs/proc_fs.h"

namespace jobtop {

// Which files to read, besides io and stat.
struct ProcessFiles {
  // The last stat will do, if the reader can tell the process without it.
  bool may_reuse_stat = false;
  bool statm = false;
  bool status = false;  // status is read anyway if stat shows that the process's memory has moved.
  // This takes a read for each thread, and is done only for root's processes.
  bool children_io = false;
  bool run_queue = false;  // This too takes a read for each thread.
};

// One reading of a process. A field is empty if it was not asked for, or could not be read.
struct ProcessReading {
  bool gone = false;  // The process has gone, though another may have its pid.
  std::optional<ProcIo> io;
  // `io`, less all that the process's own threads were seen to do.
  std::optional<ProcIo> children_io;
  std::optional<ProcStat> stat;
  bool stat_is_reused = false;  // `stat` is that of an earlier reading.
  std::optional<ProcStatus> status;
  std::optional<uint64_t> rss_bytes;
  // The sum over the process's threads. One that has ended counts as it was last read.
  std::optional<double> run_queue_seconds;
};

// Reads one process again and again, and never a later one with the same pid.
class ProcessReader {
 public:
  // Without `start_uptime`, the reader takes the first process that it finds with this pid.
  ProcessReader(std::shared_ptr<const ProcFs> proc, pid_t pid, std::optional<double> start_uptime)
      : proc_(std::move(proc)), pid_(pid), start_uptime_(start_uptime) {}

  // Only one thread may call this at a time. It can block for ever if the process is stuck in exec,
  // because io and stat take exec_update_lock (fs/proc/base.c, array.c).
  ProcessReading Read(ProcessFiles wanted);

 private:
  // Both return false if the process is gone.
  bool ReadStat(ProcessReading& reading);
  bool CatchUpWithFaults(ProcessReading& reading);

  std::optional<uint64_t> ReadResidentBytes(const std::optional<ProcStat>& stat);
  bool MemoryHasMoved(const ProcStat& stat) const;
  void ReadMemoryFromLiveThread(ProcessReading& reading) const;
  ProcIo WithoutThreads(ProcIo io);
  std::optional<double> ReadRunQueueSeconds(uint32_t thread_count);
  std::string ThreadFile(pid_t thread, absl::string_view name) const;

  std::shared_ptr<const ProcFs> proc_;
  pid_t pid_;
  std::optional<double> start_uptime_;
  std::optional<ProcStat> last_stat_;
  uint64_t faults_at_status_ = 0;
  uint64_t rss_at_status_ = 0;
  uint64_t mapped_at_status_ = 0;
  uint64_t high_water_at_status_ = 0;
  // The faults and the size in stat when statm was last read.
  std::optional<std::pair<uint64_t, uint64_t>> memory_at_statm_;
  std::optional<uint64_t> statm_bytes_;
  std::map<pid_t, ProcIo> thread_io_;
  std::map<pid_t, double> thread_run_queue_seconds_;
  std::optional<double> run_queue_seconds_;
  KernelFile io_;
  KernelFile stat_;
  KernelFile statm_;
  KernelFile status_;
};

}  // namespace jobtop
