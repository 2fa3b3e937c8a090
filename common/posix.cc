#include "common/posix.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <random>
#include <system_error>

#include "absl/strings/str_cat.h"

namespace jobtop {

void UniqueFd::Reset(int fd) {
  if (fd_ >= 0) close(fd_);
  fd_ = fd;
}

Wakeup::Wakeup() : fd_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {}

void Wakeup::Raise() const { eventfd_write(fd_.get(), 1); }

void Wakeup::Clear() const {
  eventfd_t count = 0;
  eventfd_read(fd_.get(), &count);
}

std::string ErrnoText(int error) { return std::generic_category().message(error); }

absl::Status SystemError(absl::string_view what) {
  const int error = errno;
  return absl::InternalError(absl::StrCat(what, ": ", ErrnoText(error)));
}

int PollMilliseconds(double seconds) {
  constexpr double kLongestWait = 86400;
  return static_cast<int>(std::ceil(std::clamp(seconds, 0.0, kLongestWait) * 1000));
}

absl::Status WriteAll(int fd, absl::string_view text, absl::string_view what) {
  while (!text.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(fd, text.data(), text.size()));
    if (count < 0) return SystemError(absl::StrCat("cannot write ", what));
    text.remove_prefix(count);
  }
  return absl::OkStatus();
}

bool WaitReadable(int fd, double seconds) { return WaitReadable(std::vector{fd}, seconds); }

bool WaitReadable(const std::vector<int>& fds, double seconds) {
  std::vector<pollfd> requests;
  requests.reserve(fds.size());
  for (const int fd : fds) requests.push_back({.fd = fd, .events = POLLIN});
  return TEMP_FAILURE_RETRY(poll(requests.data(), requests.size(), PollMilliseconds(seconds))) > 0;
}

size_t RaiseOpenFileLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit raised{.rlim_cur = limit.rlim_max, .rlim_max = limit.rlim_max};
  return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

absl::Status CheckSpareDescriptors() {
  std::array<UniqueFd, 8> spare;
  for (UniqueFd& each : spare) {
    each.Reset(eventfd(0, EFD_CLOEXEC));
    if (!each.valid()) return SystemError("cannot open a connection");
  }
  return absl::OkStatus();
}

std::string HostName() {
  utsname system{};
  uname(&system);
  return system.nodename;
}

std::string ShortHostName() {
  const std::string name = HostName();
  return name.substr(0, name.find('.'));
}

std::string RandomToken() {
  std::random_device random;
  return absl::StrCat(absl::Hex(random()), absl::Hex(random()));
}

std::string Environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets variables.
  return value != nullptr ? value : "";
}

}  // namespace jobtop
