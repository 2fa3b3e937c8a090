#include "client/shared/typed_time.h"

#include <array>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/civil_time.h"
#include "absl/time/time.h"
#include "accounting/written_values.h"
#include "common/local_time.h"
#include "common/units.h"
#include "schedulers/values.h"

namespace jobtop {
namespace {

double StartOf(absl::CivilSecond time) { return static_cast<double>(UnixSecondsOfLocal(time)); }

absl::CivilDay DayOf(double time) {
  return absl::CivilDay(LocalOfUnixSeconds(static_cast<int64_t>(time)));
}

// A day that is named by a word, and how many days earlier the same word applied before.
struct NamedDay {
  absl::CivilDay day;
  int period = 0;
};

std::optional<NamedDay> FindNamedDay(absl::string_view word, absl::CivilDay today) {
  static constexpr auto kWeekdays = std::to_array<absl::string_view>(
      {"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"});
  if (word.empty()) return NamedDay{today, 1};
  if (word == "today") return NamedDay{today};
  if (word == "yesterday") return NamedDay{today - 1};
  for (size_t i = 0; i < kWeekdays.size() && word.size() >= 3; ++i) {
    if (absl::StartsWith(kWeekdays[i], word))
      return NamedDay{absl::PrevWeekday(today + 1, static_cast<absl::Weekday>(i)), 7};
  }
  return std::nullopt;
}

std::optional<TypedTime> ParseNamedTime(absl::string_view text, double now) {
  const bool means_earlier = absl::ConsumePrefix(&text, "last ");
  const size_t end = absl::ascii_isdigit(text.empty() ? '0' : text[0]) ? 0 : text.find(' ');
  const absl::string_view word = text.substr(0, end);
  const absl::string_view clock = absl::StripAsciiWhitespace(text.substr(word.size()));
  std::optional<NamedDay> named = FindNamedDay(word, DayOf(now));
  if (!named || text.empty()) return std::nullopt;
  if (means_earlier && named->day == DayOf(now)) named->day -= named->period;
  if (clock.empty()) return TypedTime{StartOf(named->day), StartOf(named->day + 1)};
  const auto on = [clock](absl::CivilDay day) {
    return ParseWrittenTime(absl::StrCat(absl::FormatCivilTime(day), " ", clock)).day_first;
  };
  std::optional<double> time = on(named->day);
  if (time > now) time = on(named->day - named->period);
  return time ? std::optional(TypedTime{*time, *time}) : std::nullopt;
}

}  // namespace

absl::StatusOr<TypedTime> ParseTypedTime(absl::string_view text, double now) {
  const std::string words = absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
  if (words == "now") return TypedTime{now, now};
  if (absl::CivilMonth month; absl::ParseCivilTime(text, &month))
    return TypedTime{StartOf(month), StartOf(month + 1)};
  if (const std::optional<TypedTime> named = ParseNamedTime(words, now)) return *named;
  if (!ParseAmount(text)) {
    const WrittenTime written = ParseWrittenTime(text);
    if (const std::optional<double> time = written.In(DateOrder::kUnknown))
      return TypedTime{*time, written.has_clock ? *time : StartOf(DayOf(*time) + 1)};
    if (written.is_valid())
      return absl::InvalidArgumentError(absl::StrCat(
          "'", text,
          "' can have the day or the month first; write the year first, as in 2026-12-01"));
    if (const absl::StatusOr<double> age = ParseSeconds(text); age.ok())
      return TypedTime{now - *age, now - *age};
  }
  return absl::InvalidArgumentError(
      absl::StrCat("'", text,
                   "' is neither an age, such as 7d, nor a time, such as 2026-12-01, '2026-12-01 "
                   "14:00', yesterday "
                   "or 'tuesday 23:00'"));
}

}  // namespace jobtop
