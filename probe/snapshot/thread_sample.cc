#include "probe/snapshot/thread_sample.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "common/status.h"

namespace jobtop {
namespace {

// Returns 0 once the record is used up.
template <typename Number>
Number ConsumeNumber(absl::string_view& record) {
  Number number = 0;
  if (record.size() < sizeof number) return 0;
  std::memcpy(&number, record.data(), sizeof number);
  record.remove_prefix(sizeof number);
  return number;
}

UniqueFd OpenThreadClock(pid_t thread, bool excludes_kernel) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_CPU_CLOCK;
  attributes.sample_period = 200'000;
  attributes.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  for (size_t bit = 0; bit < kRegisterOfPerf.size(); ++bit) {
    if (kRegisterOfPerf[bit] >= 0) attributes.sample_regs_user |= uint64_t{1} << bit;
  }
  attributes.sample_stack_user = kCopiedStackBytes;
  attributes.wakeup_events = 1;
  attributes.disabled = 1;
  attributes.exclude_kernel = excludes_kernel ? 1 : 0;
  return UniqueFd(static_cast<int>(
      syscall(SYS_perf_event_open, &attributes, thread, -1, -1, PERF_FLAG_FD_CLOEXEC)));
}

}  // namespace

absl::StatusOr<ThreadSampler> ThreadSampler::Start(pid_t pid, pid_t thread) {
  UniqueFd event = OpenThreadClock(thread, /*excludes_kernel=*/false);
  // An account without privileges may sample its own threads only outside the kernel.
  if (!event.valid() && errno == EACCES) event = OpenThreadClock(thread, /*excludes_kernel=*/true);
  if (!event.valid())
    return errno == ESRCH ? absl::NotFoundError("the thread has ended")
                          : SystemError("perf_event_open");
  ASSIGN_OR_RETURN(SampleRing ring, SampleRing::Map(std::move(event), kCopiedStackBytes + 1024));
  if (ioctl(ring.fd(), PERF_EVENT_IOC_REFRESH, 1) != 0)
    return SystemError("cannot start the clock");
  return ThreadSampler(pid, std::move(ring));
}

bool ThreadSampler::Await(double seconds, Registers& registers, std::string& stack) {
  WaitReadable(ring_.fd(), seconds);
  ring_.Drain([&](const perf_event_header& header, absl::string_view record) {
    // The thread's id may have gone to another process before the event was opened.
    if (header.type != PERF_RECORD_SAMPLE || ConsumeNumber<pid_t>(record) != pid_) return;
    ConsumeNumber<pid_t>(record);
    if (ConsumeNumber<uint64_t>(record) == PERF_SAMPLE_REGS_ABI_NONE) return;
    for (const int number : kRegisterOfPerf) {
      if (number >= 0) registers[number] = ConsumeNumber<uint64_t>(record);
    }
    // The room for the stack comes first, and then how much of it is filled.
    const auto room = ConsumeNumber<uint64_t>(record);
    const absl::string_view bytes = record.substr(0, room);
    record.remove_prefix(bytes.size());
    stack = std::string(bytes.substr(0, ConsumeNumber<uint64_t>(record)));
  });
  return !registers.empty();
}

}  // namespace jobtop
