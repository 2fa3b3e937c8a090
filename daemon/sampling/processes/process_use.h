#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

namespace jobtop {

// What one of a job's own processes used between the last two samples.
struct ProcessUse {
  pid_t pid = 0;
  std::string name;
  std::optional<uint32_t> rank;
  double start_uptime = 0;           // 0 if it is not known.
  std::optional<double> end_uptime;  // Only an exit record gives this.
  bool was_killed = false;           // The exit record shows SIGKILL.
  double cpu_seconds = 0;
  uint64_t used_bytes = 0;  // The memory in use now, which is 0 once the process has ended.
  uint64_t peak_bytes = 0;  // The most that it is known to have used since the earlier sample.
};

}  // namespace jobtop
