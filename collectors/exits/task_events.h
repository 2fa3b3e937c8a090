// The kernel's reports of every thread that starts or ends on the node.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "collectors/directory.h"
#include "collectors/procfs/proc_files.h"

namespace jobtop {

struct TaskBirth {
  pid_t thread = 0;
  pid_t process = 0;  // The same as `thread` if the process is new.
  pid_t parent = 0;   // Of the process.
  double uptime = 0;
};

// What one thread did, without any children. It is sent before a parent can wait for the process.
struct TaskExit {
  pid_t thread = 0;
  pid_t parent = 0;
  uid_t uid = 0;
  std::string name;
  double lifetime_seconds = 0;
  double cpu_seconds = 0;  // Without the time that the kernel then takes to free its memory.
  uint64_t faults = 0;
  uint64_t high_water_bytes = 0;  // Of the whole process.
  ProcIo io;                      // Each rounded down to a KiB.
  uint32_t wait_status = 0;
  uint64_t virtual_high_water_bytes = 0;
  double run_queue_seconds = 0;  // Also 0 if the kernel does not count it.
};

struct TaskEvents {
  std::vector<TaskBirth> births;  // In order. They include those of all the exits.
  std::vector<TaskExit> exits;    // In order.
  bool some_lost = false;
  double uptime = 0;  // They all happened before this.
};

class TaskEventSource {
 public:
  virtual ~TaskEventSource() = default;

  // Readable when there are events.
  virtual std::vector<int> fds() const = 0;

  // What has happened since the last call. It never blocks.
  virtual TaskEvents Take() = 0;
};

// Listens to taskstats and to the process connector, and proves that both work. That needs
// CAP_NET_ADMIN, and the machine's own user, pid and network namespaces.
absl::StatusOr<std::unique_ptr<TaskEventSource>> ListenForTaskEvents(const Directory& sys);

// A struct taskstats of any version. Only fields that RHEL 8 has are read, so not ac_tgid.
std::optional<TaskExit> ParseTaskstats(absl::string_view bytes);

}  // namespace jobtop
