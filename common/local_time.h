// Local time as the C library reckons it, and so as the schedulers' commands print it. Abseil's own
// local zone takes a rule such as TZ=CET-1 for UTC.
#pragma once

#include <cstdint>

#include "absl/time/time.h"

namespace jobtop {

int64_t UnixSecondsOfLocal(absl::CivilSecond local);
absl::CivilSecond LocalOfUnixSeconds(int64_t seconds);

// For a local time that absl::ParseTime has read as if it were UTC.
double UnixSecondsOfLocalReading(absl::Time reading);

}  // namespace jobtop
