#include "daemon/runtime/pidfd.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <array>

namespace jobtop {
namespace {

// These are from include/uapi/linux/pidfd.h and unistd.h, which are too old on most systems. The
// number of the system call is the same on every architecture.
constexpr int kPidfdOpen = 434;
constexpr uint64_t kPidfdHasExit = 1U << 3U;
struct PidfdInfo {
  uint64_t mask = 0;
  uint64_t cgroup_id = 0;
  std::array<uint32_t, 11> ids{};
  uint32_t exit_code = 0;
};

}  // namespace

UniqueFd OpenPidfd(pid_t pid) { return UniqueFd(static_cast<int>(syscall(kPidfdOpen, pid, 0))); }

std::optional<uint32_t> ReadWaitStatus(const UniqueFd& pidfd) {
  PidfdInfo info{.mask = kPidfdHasExit};
  if (ioctl(pidfd.get(), _IOWR(0xFF, 11, PidfdInfo), &info) != 0 ||
      (info.mask & kPidfdHasExit) == 0)
    return std::nullopt;
  return info.exit_code;
}

}  // namespace jobtop
