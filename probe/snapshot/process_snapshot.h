// Copies the registers and stacks of a process's threads, without stopping or tracing them.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "collectors/perf/code_map.h"
#include "common/posix.h"
#include "probe/snapshot/credentials.h"
#include "probe/snapshot/registers.h"

namespace jobtop {

struct ThreadSnapshot {
  pid_t id = 0;
  bool is_running = false;
  bool is_blocked = false;
  bool is_in_futex = false;
  // Of a thread that is not running, the kernel tells only the stack pointer, the program counter
  // and the arguments of its system call.
  Registers registers;
  std::string stack;    // The memory from the stack pointer up, as far as it was copied.
  std::string problem;  // Why there are no registers.
};

struct ProcessSnapshot {
  pid_t pid = 0;
  Credentials credentials;
  std::string maps;  // The text of /proc/PID/maps.
  CodeMap code;
  UniqueFd memory;                      // /proc/PID/mem, for reading.
  std::vector<ThreadSnapshot> threads;  // The main thread comes first.
  uint32_t omitted_threads = 0;
  uint64_t hash_of_messages = 0;  // See HashMessageBuffers.

  // Returns the bytes at `address` as they are now, or as many of them as are mapped.
  std::string Read(uint64_t address, size_t length) const;
};

// Fails with NotFound if the process has ended, and otherwise with words for the job's owner. It
// can block for as long as one of the process's file systems does.
absl::StatusOr<ProcessSnapshot> TakeSnapshot(pid_t pid, uid_t owner, size_t max_threads);

}  // namespace jobtop
