// Numbers, durations and dates as spreadsheets, data frames and other countries write them. The
// plain forms are parsed first and quickly, since a file can have millions of them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace jobtop {

// Whether a date such as 03/11/2026 has the day or the month first.
enum class DateOrder { kUnknown, kDayFirst, kMonthFirst };

// Removes the separators of thousands from a number, and turns a decimal comma into a point:
// "2,048" and "2.048" give "2048", and "1,5G" gives "1.5G". Text of any other form stays as it is.
std::string PlainNumber(absl::string_view text);

// Parses a number of things, such as "2048", "2 048", "4.0" or "2K", where K is 1024.
std::optional<uint64_t> ParseWrittenCount(absl::string_view text);

// Parses a size, such as "1048576K" or "1,5G". A number without a unit counts `bare_unit_bytes`.
std::optional<uint64_t> ParseWrittenBytes(absl::string_view text, uint64_t bare_unit_bytes);

// Parses a duration into seconds: "1-06:00:00", "53:33,6", "1 day, 6:00:00", a bare number of
// seconds, or "1:30:00 PM", which is how a spreadsheet may show 13 and a half hours.
std::optional<double> ParseWrittenDuration(absl::string_view text);

// A date and time in seconds since the epoch, as read in each order of day and month. The two are
// equal unless the text leaves the order open, and one is empty if the text rules that order out.
struct WrittenTime {
  std::optional<double> day_first;
  std::optional<double> month_first;
  bool has_clock = true;      // False for a day alone, which stands for its start.
  bool has_meridiem = false;  // The time has AM or PM.

  bool is_valid() const { return day_first || month_first; }

  // Returns the time in that order. With an unknown order, it is empty if the order matters.
  std::optional<double> In(DateOrder order) const;
};

// Parses a date with or without a time of day, seconds since the epoch, or a spreadsheet's day
// number. A time is local unless it names its offset from UTC.
WrittenTime ParseWrittenTime(absl::string_view text);

}  // namespace jobtop
