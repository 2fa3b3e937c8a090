#pragma once

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace jobtop {

// The time that some words stand for, in seconds since the epoch. A day or a month runs up to the
// start of the next, and anything more exact has an end that equals its start.
struct TypedTime {
  double start = 0;
  double end = 0;
};

// Parses an age such as "7d"; a month, a day or a time such as "2026-12-01 14:00"; "now"; or
// "today", "yesterday", a day of the week or nothing, followed by a time of day or not. A day of
// the week, or a time of day alone, is the latest one that has begun by `now`.
absl::StatusOr<TypedTime> ParseTypedTime(absl::string_view text, double now);

}  // namespace jobtop
