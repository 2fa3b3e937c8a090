// Events of the kernel's software clock, which leave the hardware counters to users.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "common/posix.h"

namespace jobtop {

// How much of the top of a thread's stack a sample holds.
inline constexpr uint32_t kSampledStackBytes = 512;
// The room that a sample takes in its ring.
inline constexpr uint32_t kClockSampleBytes = kSampledStackBytes + 56;

// Opens a disabled event that samples whatever runs on `cpu`. This takes CAP_PERFMON, or
// CAP_SYS_ADMIN on Debian's kernels, so the daemon has jobtop-probe call it.
absl::StatusOr<UniqueFd> OpenCpuClock(int cpu);

// Opens a running event that samples `pid`, and all that it starts from now on, while they are on
// `cpu`. Its period cannot be changed. The kernel's default level of kernel.perf_event_paranoid, 2,
// lets users do that to their own processes, but only without `samples_kernel`.
absl::StatusOr<UniqueFd> OpenInheritedClock(pid_t pid, int cpu, int64_t period_nanoseconds,
                                            bool samples_kernel);

// These two are for an event of OpenCpuClock. The first sample comes one period after the start,
// whether or not the event was running.
void StartCpuClock(int event, int64_t period_nanoseconds);
void StopCpuClock(int event);

// Where a thread was when its clock interrupted it.
struct ClockSample {
  pid_t pid = 0;  // The thread's process.
  bool in_kernel = false;
  // The thread's place in user space, from which it entered the kernel if it is there.
  uint64_t address = 0;
  // The return address, on a CPU that keeps it in a register. Otherwise this is 0.
  uint64_t link = 0;
  // False if the registers show that the thread has not just come back from a system call.
  bool may_follow_system_call = true;
  absl::string_view stack;  // Words of 64 bits, from the top of the stack on. It may be empty.
};

// Parses a PERF_RECORD_SAMPLE of these events. `misc` is from the record's header, and the result
// points into `body`. Returns nothing for one of the kernel's own threads.
std::optional<ClockSample> ParseClockSample(uint16_t misc, absl::string_view body);

}  // namespace jobtop
