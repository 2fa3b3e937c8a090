// Reads the descriptors of a process, for somebody who is looking at it. No function opens a file
// that a descriptor leads to.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "collectors/procfs/proc_fs.h"

namespace jobtop {

struct Descriptor {
  int fd = 0;
  std::string path;  // For a pipe, a socket or the like, this is the kernel's name, without a "/".
  bool readable = false;
  bool writable = false;
  // Only a descriptor with a real path has these two.
  std::optional<uint64_t> offset_bytes;
  std::optional<uint64_t> mount_id;
};

struct Descriptors {
  std::vector<Descriptor> listed;  // In order of number.
  // Before Linux 6.2, the descriptors beyond the first 32,768 are not even counted here.
  uint64_t omitted = 0;
};

// Reads the process's first 512 descriptors, its last 512, and those in `also`. A process that
// leaks descriptors has its current file among the last. This asks no file system, and so a dead
// file server does not stall it. A process that is running a new program can.
absl::StatusOr<Descriptors> ReadDescriptors(const ProcFs& proc, pid_t pid,
                                            const std::vector<int>& also);

// Returns the size of a regular file, as far as this node knows it. Most file systems answer that
// from their cache, but a dead file server can stall others.
std::optional<uint64_t> ReadSizeOfOpenFile(const ProcFs& proc, pid_t pid, int fd);

}  // namespace jobtop
