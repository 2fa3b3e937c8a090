#include "common/local_time.h"

#include <algorithm>
#include <ctime>

namespace jobtop {

int64_t UnixSecondsOfLocal(absl::CivilSecond local) {
  std::tm parts{};
  parts.tm_year = static_cast<int>(std::clamp<int64_t>(local.year(), 0, 1'000'000)) - 1900;
  parts.tm_mon = local.month() - 1;
  parts.tm_mday = local.day();
  parts.tm_hour = local.hour();
  parts.tm_min = local.minute();
  parts.tm_sec = local.second();
  parts.tm_isdst = -1;
  return std::mktime(&parts);
}

absl::CivilSecond LocalOfUnixSeconds(int64_t seconds) {
  const std::time_t time = seconds;
  std::tm parts{};
  if (localtime_r(&time, &parts) == nullptr) return {};
  return absl::CivilSecond(int64_t{parts.tm_year} + 1900, parts.tm_mon + 1, parts.tm_mday,
                           parts.tm_hour, parts.tm_min, parts.tm_sec);
}

double UnixSecondsOfLocalReading(absl::Time reading) {
  const absl::TimeZone::CivilInfo local = absl::UTCTimeZone().At(reading);
  return static_cast<double>(UnixSecondsOfLocal(local.cs)) + absl::ToDoubleSeconds(local.subsecond);
}

}  // namespace jobtop
