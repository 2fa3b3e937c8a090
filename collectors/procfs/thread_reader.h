// What the threads of a process are doing. Reads can block for as long as ProcessReader's.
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

// Looks at no more than `max_threads`, and returns those wanted in order of id.
std::vector<ThreadState> ReadThreads(const ProcFs& proc, pid_t pid, WhichThreads which,
                                     size_t max_threads);

// The kernel function in which a process's first thread waits. Empty if the kernel will not say.
std::string ReadWaitChannel(const ProcFs& proc, pid_t pid);

}  // namespace jobtop
