#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "collectors/directory.h"
#include "collectors/procfs/proc_files.h"

namespace jobtop {

// A mounted /proc, or a copy of one. Thread-safe. A job cannot stall a call, unless the call's
// comment says so.
class ProcFs {
 public:
  struct Listed {
    pid_t pid = 0;
    ino_t inode = 0;  // The inode changes when the pid is reused, and now and then when it is not.
  };

  static absl::StatusOr<std::shared_ptr<const ProcFs>> Open(const std::string& path);
  explicit ProcFs(Directory root);

  const Directory& root() const { return root_; }

  // Whether these pids are the ones that this process's system calls take.
  bool has_own_pids() const { return has_own_pids_; }

  // Returns the exact CPU time of a process in seconds, at a tenth of the cost of reading stat.
  // Returns nothing once the process has been waited for. Call it only if has_own_pids().
  static std::optional<double> ReadCpuClock(pid_t pid);

  std::vector<Listed> ListProcesses() const;
  std::vector<pid_t> ListThreads(pid_t pid) const;
  std::optional<ProcStatus> ReadStatus(pid_t pid) const;

  // Whether a signal has been sent to the process that it has yet to act on. A fatal signal stays
  // pending until the process is gone (complete_signal in kernel/signal.c).
  bool HasPendingSignal(pid_t pid) const;

  std::optional<ProcTies> ReadTies(pid_t pid) const;
  std::string ReadCgroups(pid_t pid) const;

  // Returns where a link such as "exe", "cwd" or "ns/net" leads, or "".
  std::string ReadLink(pid_t pid, absl::string_view name) const;

  // Returns a text that changes whenever a thread starts or goes: the node's number of threads and
  // its last pid, from loadavg (fs/proc/loadavg.c).
  std::string ReadTaskCounters() const;

  // Returns how many processes and threads the node has started since it booted.
  std::optional<uint64_t> ReadForkCount() const;

  // Reads stat for the pid of a process that has exited. Returns nothing once the process has been
  // waited for, unless the pid has been given out again.
  std::optional<ProcStat> ReadStatIfThere(pid_t pid) const;

  // How many processes the kernel has killed for memory since boot.
  std::optional<uint64_t> ReadOomKills() const;

  // How many page faults have been answered with a transparent huge page since boot.
  uint64_t ReadHugeFaults() const;

  // The kernel's estimate of the memory that programs could still get, in bytes.
  std::optional<uint64_t> ReadAvailableBytes() const;

  // The node's shared memory and tmpfs files, in bytes.
  std::optional<uint64_t> ReadTmpfsBytes() const;

  // These wait for the process's mmap_lock (fs/proc/base.c, task_mmu.c), which a dead file server
  // can hold for ever. They return nothing on failure. ReadPss also takes some 10 ms for each GiB.
  std::optional<ProcPss> ReadPss(pid_t pid) const;
  std::string ReadCommandLine(pid_t pid) const;
  std::string ReadEnvironment(pid_t pid) const;

 private:
  Directory root_;
  bool has_own_pids_ = false;
};

}  // namespace jobtop
