// Finds which language runtime a process holds, and what its user said about the runtime's heap.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "collectors/procfs/proc_fs.h"

namespace jobtop {

inline constexpr const char* kJava = "Java";
// A JVM that does not get the job's environment, so that no line in the script can set its heap.
inline constexpr const char* kIsolatedJava = "Java in a clean environment";
// A JVM whose heap may be set in a file of options, which the daemon does not read.
inline constexpr const char* kJavaWithOptionsFile = "Java with a file of options";

struct HeapOptions {
  std::optional<uint64_t> limit_bytes;
  std::optional<uint64_t> initial_bytes;
  bool names_file = false;  // More options are in a file.
};

struct ProcessRuntime {
  std::string name;  // As in v1::Runtime.
  HeapOptions heap;
};

// Returns the runtime whose library is among these lines of /proc/PID/maps, or "".
std::string RuntimeInMaps(absl::string_view maps);

// Finds -Xmx and -Xms in the texts of a JVM's cmdline and environ.
HeapOptions ParseJavaHeap(absl::string_view arguments, absl::string_view environment);

// Returns nothing for a process with no such runtime. `is_jobs_environment` says whether the text
// of an environ has the scheduler's variables. The function waits for the process's mmap_lock,
// which a dead file server can hold for ever.
std::optional<ProcessRuntime> ReadRuntime(
    const ProcFs& proc, pid_t pid, absl::FunctionRef<bool(absl::string_view)> is_jobs_environment);

}  // namespace jobtop
