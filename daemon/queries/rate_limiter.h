#pragma once

#include <sys/types.h>

#include <map>
#include <memory>
#include <mutex>

#include "absl/status/statusor.h"

namespace jobtop {

// Keeps one user from taking a daemon's threads or time. Thread-safe.
class RateLimiter {
 public:
  static constexpr int kMaxStreams = 32;
  static constexpr int kMaxCalls = 256;
  static constexpr int kCallsPerSecond = 100;
  static constexpr int kBurstOfCalls = 1000;

  // The call counts until the result is dropped, which must be before the RateLimiter are.
  absl::StatusOr<std::shared_ptr<void>> Admit(uid_t user, bool is_stream, double uptime);

 private:
  struct Account {
    int calls = 0;
    int streams = 0;
    double paid_until = 0;  // When its calls so far would have been made at the allowed rate.
  };

  std::mutex mutex_;
  std::map<uid_t, Account> accounts_;
  size_t accounts_after_tidying_ = 0;
};

}  // namespace jobtop
