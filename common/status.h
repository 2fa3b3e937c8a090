// Shorthand for passing on an absl::Status, and the exit statuses that errors become.
#pragma once

#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#define RETURN_IF_ERROR(expression)                             \
  do {                                                          \
    if (absl::Status failure_ = (expression); !failure_.ok()) { \
      return failure_;                                          \
    }                                                           \
  } while (false)

#define JOBTOP_JOIN_INNER(a, b) a##b
#define JOBTOP_JOIN(a, b) JOBTOP_JOIN_INNER(a, b)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define ASSIGN_OR_RETURN(target, expression)                                                \
  auto JOBTOP_JOIN(result_, __LINE__) = (expression);                                       \
  if (!JOBTOP_JOIN(result_, __LINE__).ok()) return JOBTOP_JOIN(result_, __LINE__).status(); \
  target = *std::move(JOBTOP_JOIN(result_, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)

namespace jobtop {

inline constexpr int kExitDone = 0;
inline constexpr int kExitFailed = 1;
inline constexpr int kExitBadUsage = 2;
inline constexpr int kExitNoSuchJob = 3;
inline constexpr int kExitNotAllowed = 4;

// The exit status of a program that ends with `status`. Code that reports to the user therefore
// keeps InvalidArgument for what the user typed, and NotFound for jobs.
inline int ExitStatusFor(const absl::Status& status) {
  switch (status.code()) {
    case absl::StatusCode::kOk:
      return kExitDone;
    case absl::StatusCode::kInvalidArgument:
      return kExitBadUsage;
    case absl::StatusCode::kNotFound:
      return kExitNoSuchJob;
    case absl::StatusCode::kPermissionDenied:
    case absl::StatusCode::kUnauthenticated:
      return kExitNotAllowed;
    default:
      return kExitFailed;
  }
}

// A message for the user has the form "cause; what to do". Returns only the cause.
inline std::string CauseOf(const absl::Status& status) {
  return std::string(status.message().substr(0, status.message().find("; ")));
}

}  // namespace jobtop
