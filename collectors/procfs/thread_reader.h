// Reads what the threads of a process are doing. These reads can block as ProcessReader's can.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "collectors/procfs/proc_fs.h"

namespace jobtop {

struct ThreadState {
  pid_t id = 0;
  std::string name;
  char state = '?';
  double cpu_seconds = 0;
  std::optional<uint32_t> last_cpu;
  std::string allowed_cpus;  // Such as "0-3,8".
  std::string wait_channel;
};

enum class WhichThreads { kRunning, kAll };

// Reads no more than `max_threads` threads, and returns the wanted ones in order of id.
std::vector<ThreadState> ReadThreads(const ProcFs& proc, pid_t pid, WhichThreads which,
                                     size_t max_threads);

// Returns the kernel function in which a process's first thread waits, or "" if the kernel will not
// say.
std::string ReadWaitChannel(const ProcFs& proc, pid_t pid);

}  // namespace jobtop
