#include "collectors/perf/clock_event.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#if defined(__x86_64__) || defined(__aarch64__)
#include <asm/perf_regs.h>
#endif

namespace jobtop {
namespace {

// Two registers are sampled, and the program counter comes second. The first is the one into which
// the CPU puts a return address: that of a system call on x86-64, and that of a call on ARM.
#if defined(__x86_64__)
constexpr uint64_t kSampledRegisters = 1ULL << PERF_REG_X86_CX | 1ULL << PERF_REG_X86_IP;
constexpr bool kHasLinkRegister = false;
#elif defined(__aarch64__)
constexpr uint64_t kSampledRegisters = 1ULL << PERF_REG_ARM64_LR | 1ULL << PERF_REG_ARM64_PC;
constexpr bool kHasLinkRegister = true;
#else
constexpr uint64_t kSampledRegisters = 0;
constexpr bool kHasLinkRegister = false;
#endif

// The start of a sample of a user's thread, as perf_event_open(2) lays it out. The stack follows,
// and then the number of its bytes that could be read.
struct SampleStart {
  uint32_t pid;
  uint32_t thread;
  uint64_t abi;
  uint64_t return_address;
  uint64_t address;
  uint64_t stack_bytes;
};
static_assert(kClockSampleBytes == sizeof(perf_event_header) + sizeof(SampleStart) +
                                       kSampledStackBytes + sizeof(uint64_t));

// A sample has no address in the kernel, which would tell the daemon where the kernel is loaded.
perf_event_attr ClockAttributes(int64_t period_nanoseconds) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_CPU_CLOCK;
  attributes.sample_period = period_nanoseconds;
  attributes.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  attributes.sample_regs_user = kSampledRegisters;
  attributes.sample_stack_user = kSampledStackBytes;
  attributes.exclude_idle = 1;
  attributes.exclude_hv = 1;
  return attributes;
}

absl::StatusOr<UniqueFd> OpenClock(perf_event_attr attributes, pid_t pid, int cpu) {
  if (attributes.sample_regs_user == 0)
    return absl::UnimplementedError("profiles need an x86-64 or ARM64 processor");
  UniqueFd event(static_cast<int>(
      syscall(SYS_perf_event_open, &attributes, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC)));
  if (!event.valid()) return SystemError("perf_event_open");
  return event;
}

}  // namespace

absl::StatusOr<UniqueFd> OpenCpuClock(int cpu) {
  perf_event_attr attributes = ClockAttributes(1'000'000'000);
  attributes.disabled = 1;
  return OpenClock(attributes, -1, cpu);
}

absl::StatusOr<UniqueFd> OpenInheritedClock(pid_t pid, int cpu, int64_t period_nanoseconds,
                                            bool samples_kernel) {
  perf_event_attr attributes = ClockAttributes(period_nanoseconds);
  attributes.inherit = 1;
  attributes.exclude_kernel = samples_kernel ? 0 : 1;
  return OpenClock(attributes, pid, cpu);
}

// Setting the period drops what was left of the last one (kernel/events/core.c).
void StartCpuClock(int event, int64_t period_nanoseconds) {
  ioctl(event, PERF_EVENT_IOC_PERIOD, &period_nanoseconds);
  ioctl(event, PERF_EVENT_IOC_ENABLE, 0);
}

void StopCpuClock(int event) { ioctl(event, PERF_EVENT_IOC_DISABLE, 0); }

std::optional<ClockSample> ParseClockSample(uint16_t misc, absl::string_view body) {
  // The C library's wrapper of a system call returns within this many bytes of code.
  constexpr uint64_t kWrapperBytes = 64;
  SampleStart start{};
  if (body.size() < sizeof start) return std::nullopt;
  std::memcpy(&start, body.data(), sizeof start);
  body.remove_prefix(sizeof start);
  if (start.abi == PERF_SAMPLE_REGS_ABI_NONE) return std::nullopt;
  ClockSample sample{.pid = static_cast<pid_t>(start.pid),
                     .in_kernel = (misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER,
                     .address = start.address,
                     .link = kHasLinkRegister ? start.return_address : 0,
                     .may_follow_system_call =
                         kHasLinkRegister || start.address - start.return_address < kWrapperBytes};
  uint64_t read_bytes = 0;
  if (start.abi == PERF_SAMPLE_REGS_ABI_64 && body.size() >= sizeof read_bytes &&
      start.stack_bytes <= body.size() - sizeof read_bytes) {
    std::memcpy(&read_bytes, body.data() + start.stack_bytes, sizeof read_bytes);
    sample.stack = body.substr(0, std::min(read_bytes, start.stack_bytes));
  }
  return sample;
}

}  // namespace jobtop
