// Preloaded into jobtopd, this hides what RHEL 8 lacks, and says so on standard error.

#include <dlfcn.h>
#include <linux/genetlink.h>
#include <linux/taskstats.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdarg>
#include <cstddef>
#include <cstring>
#include <string_view>

namespace {

template <typename Function>
Function* Real(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

void SayOnce(std::atomic<bool>& said, std::string_view line) {
  if (!said.exchange(true) && write(STDERR_FILENO, line.data(), line.size()) < 0) _exit(1);
}

// Makes a thread's exit record one of version 9, with nothing in the fields that came later.
void AgeRecord(char* message, size_t size) {
  constexpr size_t kNestAt = NLMSG_HDRLEN + GENL_HDRLEN;
  constexpr size_t kRecordAt = kNestAt + 3 * NLA_HDRLEN + sizeof(uint32_t);
  constexpr size_t kOldSize = offsetof(taskstats, ac_btime64);
  if (size < kRecordAt + kOldSize) return;
  const auto& nest = *reinterpret_cast<nlattr*>(message + kNestAt);
  const auto& record = *reinterpret_cast<nlattr*>(message + kRecordAt - NLA_HDRLEN);
  if (nest.nla_type != TASKSTATS_TYPE_AGGR_PID || record.nla_type != TASKSTATS_TYPE_STATS) return;
  message[kRecordAt] = 9;
  std::memset(message + kRecordAt + kOldSize, 0, record.nla_len - NLA_HDRLEN - kOldSize);
  static std::atomic<bool> said;
  SayOnce(said, "hid ac_tgid\n");
}

}  // namespace

// NOLINTBEGIN(readability-*): these stand in for the C library's.
extern "C" int openat(int directory, const char* path, int flags, mode_t mode) {
  const std::string_view name = path;
  if (name == "memory.peak" || name == "memory.max_usage_in_bytes" || name.ends_with(".pressure")) {
    static std::atomic<bool> said;
    SayOnce(said, "hid the peak\n");
    errno = ENOENT;
    return -1;
  }
  return Real<decltype(openat)>("openat")(directory, path, flags, mode);
}

extern "C" int recvmmsg(int fd, mmsghdr* messages, unsigned size, int flags, timespec* timeout) {
  const int count = Real<decltype(recvmmsg)>("recvmmsg")(fd, messages, size, flags, timeout);
  for (int i = 0; i < count; ++i) {
    AgeRecord(static_cast<char*>(messages[i].msg_hdr.msg_iov->iov_base), messages[i].msg_len);
  }
  return count;
}

// RHEL 8's systemd leaves pidfd_open out of the system calls that a service may make.
extern "C" long syscall(long number, ...) noexcept {  // NOLINT(cert-dcl50-cpp,google-runtime-int)
  constexpr int kPidfdOpen = 434;
  if (number == kPidfdOpen) {
    static std::atomic<bool> said;
    SayOnce(said, "hid pidfds\n");
    errno = EPERM;
    return -1;
  }
  va_list list;
  va_start(list, number);
  std::array<void*, 6> words{};
  for (void*& word : words) word = va_arg(list, void*);
  va_end(list);
  static auto* const kReal = Real<decltype(syscall)>("syscall");
  return kReal(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
// NOLINTEND(readability-*)
