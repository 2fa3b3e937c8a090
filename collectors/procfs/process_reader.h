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
  bool statm = false;
  bool status = false;       // It is read anyway if stat shows that the process's memory has moved.
  bool children_io = false;  // Only for root's processes, since it takes a read for each thread.
  bool run_queue = false;    // This too takes a read for each thread.
};

// What was read. A field is empty if it was not asked for, or could not be read.
struct ProcessReading {
  bool gone = false;  // The process no longer exists, though another may have its pid.
  std::optional<ProcIo> io;
  std::optional<ProcIo> children_io;  // `io`, less all that its threads were seen to do.
  std::optional<ProcStat> stat;
  std::optional<ProcStatus> status;
  std::optional<uint64_t> rss_bytes;
  std::optional<double> run_queue_seconds;  // Of all its threads, the ended ones as last read.
};

// Reads one process again and again, and never a later one with the same pid.
class ProcessReader {
 public:
  // Without `start_uptime`, it takes the first process that it finds.
  ProcessReader(std::shared_ptr<const ProcFs> proc, pid_t pid, std::optional<double> start_uptime)
      : proc_(std::move(proc)), pid_(pid), start_uptime_(start_uptime) {}

  // One thread at a time. Can block for ever if the process is stuck in exec.
  ProcessReading Read(ProcessFiles wanted);

 private:
  // Both are false if the process is gone.
  bool ReadStat(ProcessReading& reading);
  bool CatchUpWithMappedFiles(ProcessReading& reading);

  bool MemoryHasMoved(const ProcStat& stat) const;
  void ReadMemoryFromLiveThread(ProcessReading& reading) const;
  ProcIo WithoutThreads(ProcIo io);
  std::optional<double> ReadRunQueueSeconds(uint32_t thread_count);
  std::string ThreadFile(pid_t thread, absl::string_view name) const;

  std::shared_ptr<const ProcFs> proc_;
  pid_t pid_;
  std::optional<double> start_uptime_;
  uint64_t faults_at_status_ = 0;
  uint64_t rss_at_status_ = 0;
  uint64_t mapped_at_status_ = 0;
  std::optional<std::pair<uint64_t, uint64_t>> memory_at_statm_;  // The faults and size in stat.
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
