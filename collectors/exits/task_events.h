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
  pid_t process = 0;  // This equals `thread` if the process is new.
  pid_t parent = 0;   // The process's parent.
  double uptime = 0;
};

// The exit record of one thread, without any children (kernel/tsacct.c). The kernel sends it before
// a parent can wait for the process (kernel/exit.c).
struct TaskExit {
  pid_t thread = 0;
  pid_t parent = 0;
  uid_t uid = 0;
  std::string name;
  double lifetime_seconds = 0;
  double cpu_seconds = 0;  // This lacks the time that the kernel then takes to free the memory.
  uint64_t faults = 0;
  uint64_t high_water_bytes = 0;  // The high-water mark of the whole process.
  ProcIo io;                      // Each counter is rounded down to a KiB.
  uint32_t wait_status = 0;
  uint64_t virtual_high_water_bytes = 0;
  double run_queue_seconds = 0;  // This is also 0 if the kernel does not count it.
  // Only Linux 5.19 and later say which process the thread was of, and whether it was the last.
  pid_t process = 0;
  bool ends_process = false;
};

struct TaskEvents {
  std::vector<TaskBirth> births;  // In order. The birth of every exit is here or came earlier.
  std::vector<TaskExit> exits;    // In order.
  bool some_lost = false;
  double uptime = 0;  // All the events happened before this.
};

class TaskEventSource {
 public:
  virtual ~TaskEventSource() = default;

  // Returns descriptors that are readable when there are events.
  virtual std::vector<int> fds() const = 0;

  // Returns what has happened since the last call, and never blocks.
  virtual TaskEvents Take() = 0;

  // Has the kernel stop reporting births, and the exits on `cpus`. An empty list means all CPUs. A
  // further call adds to the CPUs. Births cannot be stopped for only some CPUs.
  virtual void Pause(const std::vector<uint32_t>& cpus) = 0;

  // Undoes all pauses. After a failure the call can be repeated.
  virtual absl::Status Resume() = 0;
};

// Listens to taskstats and to the process connector, and proves that both work. That needs
// CAP_NET_ADMIN, and the machine's own user, pid and network namespaces (kernel/taskstats.c,
// drivers/connector/cn_proc.c).
absl::StatusOr<std::unique_ptr<TaskEventSource>> ListenForTaskEvents(const Directory& sys);

// Parses a struct taskstats of any version since RHEL 8's.
std::optional<TaskExit> ParseTaskstats(absl::string_view bytes);

}  // namespace jobtop
