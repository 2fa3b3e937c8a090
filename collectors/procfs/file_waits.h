// Finds the files for which a process's threads are waiting, from /proc/PID/task/TID/syscall.
// Reading that file neither stops nor traces a thread (fs/proc/base.c).
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "collectors/procfs/proc_fs.h"

namespace jobtop {

// A system call on a file, in which a thread sleeps.
struct FileWait {
  pid_t thread = 0;
  std::vector<int> fds;  // The descriptors on which the call works.
  // For a call such as open or stat, where its path is in the process's memory. Otherwise 0.
  uint64_t path_address = 0;
  std::optional<int> folder_fd;  // What a relative path starts from, if not the working directory.

  bool operator==(const FileWait&) const = default;
};

// Returns nothing if the thread is running, is in a page fault, or is in a call that names no file.
std::optional<FileWait> ParseFileWait(absl::string_view syscall);

// Returns the waits of the process's first 1,024 threads.
std::vector<FileWait> ReadFileWaits(const ProcFs& proc, pid_t pid);

// Returns the path that the call of `wait` was given, or "" if it has none or has returned. This
// waits for the process's mmap_lock, which a dead file server can hold for ever.
std::string ReadAwaitedPath(const ProcFs& proc, pid_t pid, const FileWait& wait);

}  // namespace jobtop
