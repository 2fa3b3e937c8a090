// Thin wrappers around descriptors and errno.
#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace jobtop {

// Owns a file descriptor, and closes it.
class UniqueFd {
 public:
  UniqueFd() = default;
  explicit UniqueFd(int fd) : fd_(fd) {}
  UniqueFd(UniqueFd&& other) noexcept : fd_(other.Release()) {}
  UniqueFd& operator=(UniqueFd&& other) noexcept {
    Reset(other.Release());
    return *this;
  }
  ~UniqueFd() { Reset(); }

  int get() const { return fd_; }
  bool valid() const { return fd_ >= 0; }
  int Release() { return std::exchange(fd_, -1); }
  void Reset(int fd = -1);

 private:
  int fd_ = -1;
};

// A flag that one thread raises and another waits for with poll(). Thread-safe.
class Wakeup {
 public:
  Wakeup();

  int fd() const { return fd_.get(); }
  void Raise() const;
  void Clear() const;

 private:
  UniqueFd fd_;
};

// The system's description of an errno value. Thread-safe.
std::string ErrnoText(int error);

// An error with the message "`what`: description of errno". Its code is Internal whatever errno is,
// so that it never becomes the exit status for bad usage or for no such job.
absl::Status SystemError(absl::string_view what);

// Writes all of `text` to `fd`. An error calls the destination `what`.
absl::Status WriteAll(int fd, absl::string_view text, absl::string_view what);

// Waits until a descriptor can be read. Returns false if `seconds` pass first.
bool WaitReadable(int fd, double seconds);
bool WaitReadable(const std::vector<int>& fds, double seconds);

// Converts to a timeout for poll(), of at most a day. It rounds up, so that a wait never ends
// early.
int PollMilliseconds(double seconds);

// Raises the limit on open files as far as allowed, and returns it.
size_t RaiseOpenFileLimit();

// Fails unless a few more descriptors can be opened. Daemons check this before they start gRPC,
// which aborts if it cannot open its own.
absl::Status CheckSpareDescriptors();

// The name of this machine, as `hostname` prints it.
std::string HostName();

// The name of this machine, up to the first dot.
std::string ShortHostName();

// Hex digits that others cannot guess.
std::string RandomToken();

// An environment variable, or "" if it is not set.
std::string Environment(const char* name);

}  // namespace jobtop
