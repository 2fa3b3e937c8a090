#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <optional>

#include "collectors/directory.h"
#include "collectors/procfs/proc_files.h"
#include "collectors/procfs/proc_fs.h"

namespace jobtop {

// Which files to read, besides io and stat.
struct ProcessFiles {
  bool statm = false;
  bool status = false;
};

// What was read. A field is empty if it was not asked for, or could not be read.
struct ProcessReading {
  bool gone = false;  // The process no longer exists, though another may have its pid.
  std::optional<ProcIo> io;
  std::optional<ProcStat> stat;
  std::optional<ProcStatus> status;
  std::optional<uint64_t> rss_bytes;
};

// Reads one process again and again, and never a later one with the same pid.
class ProcessReader {
 public:
  ProcessReader(std::shared_ptr<const ProcFs> proc, pid_t pid)
      : proc_(std::move(proc)), pid_(pid) {}

  // One thread at a time. Can block for ever if the process is stuck in exec.
  ProcessReading Read(ProcessFiles wanted);

 private:
  // False if the process is gone.
  bool ReadStat(ProcessReading& reading);
  void ReadMemoryFromLiveThread(ProcessReading& reading) const;

  std::shared_ptr<const ProcFs> proc_;
  pid_t pid_;
  std::optional<double> start_uptime_;
  KernelFile io_;
  KernelFile stat_;
  KernelFile statm_;
  KernelFile status_;
};

}  // namespace jobtop
