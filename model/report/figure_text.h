// Sizes, times and percentages in the forms that several views share.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace jobtop {

// Returns a size such as "1.5G", or "" unless it is `known`.
std::string ShortSize(bool known, uint64_t bytes);

// Returns "12 s", "5 min", "3 h" or "4 days".
std::string RoughDuration(double seconds);

// Returns a local time such as "14:05", with the date if it is over half a day before `now`.
std::string BriefTime(double time, double now);

// Returns a size such as "1.50 GiB".
std::string Bytes(uint64_t bytes);

// Returns "49.9%" for 0.4987, and "" for an unknown share.
std::string Percent(std::optional<double> share);

}  // namespace jobtop
