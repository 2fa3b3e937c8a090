#include "collectors/perf/clock_event.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace jobtop {

absl::StatusOr<UniqueFd> OpenCpuClock(int cpu) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_CPU_CLOCK;
  attributes.sample_period = 1'000'000'000;
  attributes.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID;
  attributes.disabled = 1;
  UniqueFd event(static_cast<int>(
      syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC)));
  if (!event.valid()) return SystemError("perf_event_open");
  return event;
}

}  // namespace jobtop
