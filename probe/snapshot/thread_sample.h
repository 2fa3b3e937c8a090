#pragma once

#include <sys/types.h>

#include <cstddef>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "collectors/perf/sample_ring.h"
#include "probe/snapshot/registers.h"

namespace jobtop {

// This much of a stack is copied together with the registers. The rest holds outer calls, which
// seldom change, and is read when it is needed.
inline constexpr size_t kCopiedStackBytes = size_t{24} << 10;

// Takes one sample of a running thread with the kernel's software clock, which costs the thread
// one interrupt.
class ThreadSampler {
 public:
  // Fails with NotFound if the thread has ended.
  static absl::StatusOr<ThreadSampler> Start(pid_t pid, pid_t thread);

  // Waits at most `seconds` for the sample. Returns true once it has set both results.
  bool Await(double seconds, Registers& registers, std::string& stack);

 private:
  ThreadSampler(pid_t pid, SampleRing ring) : pid_(pid), ring_(std::move(ring)) {}

  pid_t pid_;
  SampleRing ring_;
};

}  // namespace jobtop
