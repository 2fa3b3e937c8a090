#include "daemon/runtime/priority.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

namespace jobtop {
namespace {

// This is from include/uapi/linux/sched/types.h, which clashes with the C library's headers.
constexpr uint64_t kResetOnFork = 1;
struct SchedulingAttributes {
  uint32_t size = sizeof(SchedulingAttributes);
  uint32_t policy = SCHED_OTHER;
  uint64_t flags = 0;
  int32_t nice = 0;
  uint32_t realtime_priority = 0;
  uint64_t runtime = 0;
  uint64_t deadline = 0;
  uint64_t period = 0;
};

}  // namespace

void KeepRaisedPriorityToThisThread() {
  // Since Linux 6.12, a thread that asks for a short time slice need not wait, when it wakes, for
  // the running one to use up its own. Older kernels ignore the request.
  constexpr uint64_t kShortestSliceNanoseconds = 100'000;
  SchedulingAttributes attributes{.flags = kResetOnFork,
                                  .nice = getpriority(PRIO_PROCESS, 0),
                                  .runtime = kShortestSliceNanoseconds};
  // systemd's RestrictRealtime refuses the same flag to sched_setscheduler.
  if (attributes.nice < 0) syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace jobtop
