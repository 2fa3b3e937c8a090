#include "accounting/written_values.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "common/local_time.h"
#include "common/units.h"

namespace jobtop {
namespace {

constexpr size_t kNotFound = absl::string_view::npos;
constexpr int kSecondsOfDay = 86400;

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

// Removes up to 15 digits from the start of `text`, and returns their value.
std::optional<uint64_t> ConsumeDigits(absl::string_view& text) {
  constexpr size_t kMostDigits = 15;
  uint64_t value = 0;
  size_t count = 0;
  for (; count < std::min(text.size(), kMostDigits) && IsDigit(text[count]); ++count)
    value = 10 * value + (text[count] - '0');
  text.remove_prefix(count);
  return count > 0 ? std::optional(value) : std::nullopt;
}

// Returns the fraction for a text such as ".25" or ",25", and 0 for an empty text.
std::optional<double> ParseFraction(absl::string_view text) {
  if (text.empty()) return 0;
  if (text[0] != '.' && text[0] != ',') return std::nullopt;
  double fraction = 0;
  double scale = 1;
  for (const char c : text.substr(1)) {
    if (!IsDigit(c)) return std::nullopt;
    if (scale > 1e15) continue;
    fraction = 10 * fraction + (c - '0');
    scale *= 10;
  }
  return fraction / scale;
}

// Whether `digits` is like "1,234,567", with any one of the separators.
bool IsGroupedByThousands(absl::string_view digits) {
  const size_t first = digits.find_first_of(",. '");
  if (first == 0 || first > 3 || digits[0] == '0' || (digits.size() - first) % 4 != 0) return false;
  for (size_t i = first; i < digits.size(); ++i) {
    if ((i - first) % 4 == 0 ? digits[i] != digits[first] : !IsDigit(digits[i])) return false;
  }
  return true;
}

// Parses "[D-][[H:]M:]S[.F]". After days, the first part is hours however many parts there are.
std::optional<double> ParseClockDuration(absl::string_view text) {
  std::optional<uint64_t> part = ConsumeDigits(text);
  std::optional<uint64_t> days;
  if (part && absl::ConsumePrefix(&text, "-")) days = std::exchange(part, ConsumeDigits(text));
  double seconds = 0;
  int parts = 1;
  for (; part && parts < 3 && absl::ConsumePrefix(&text, ":"); ++parts) {
    seconds = 60 * (seconds + static_cast<double>(*part));
    part = ConsumeDigits(text);
  }
  const std::optional<double> fraction = ParseFraction(text);
  if (!part || !fraction) return std::nullopt;
  seconds += static_cast<double>(*part) + *fraction;
  for (; days && parts < 3; ++parts) seconds *= 60;
  return seconds + static_cast<double>(days.value_or(0)) * kSecondsOfDay;
}

WrittenTime OneReading(std::optional<double> time, bool has_clock = true) {
  return {.day_first = time, .month_first = time, .has_clock = has_clock};
}

// Returns the start of a local day such as "2026-11-03", if the day has 24 hours. A lookup in the
// time zone costs more than the rest of a row, and a file's rows come in order of time.
std::optional<double> StartOfPlainDay(absl::string_view date) {
  struct Day {
    std::array<char, 10> date{};
    std::optional<double> start;
  };
  thread_local std::array<Day, 64> known;
  Day& day = known[(32U * date[6] + 10U * date[8] + date[9]) % known.size()];
  if (std::equal(day.date.begin(), day.date.end(), date.begin())) return day.start;
  std::ranges::copy(date, day.date.begin());
  day.start.reset();
  if (absl::CivilDay civil; absl::ParseCivilTime(date, &civil)) {
    const int64_t start = UnixSecondsOfLocal(civil);
    const int64_t end = UnixSecondsOfLocal(civil + 1);
    if (end - start == kSecondsOfDay && start > kSecondsOfDay) day.start = start;
  }
  return day.start;
}

// Parses "2026-11-03T09:00:00" and nothing else.
std::optional<double> ParseIsoTime(absl::string_view text) {
  if (text.size() != 19 || text[4] != '-' || (text[10] != 'T' && text[10] != ' ') ||
      text[13] != ':' || text[16] != ':')
    return std::nullopt;
  int seconds = 0;
  for (const size_t at : {11, 14, 17}) {
    if (!IsDigit(text[at]) || text[at] > '5' || !IsDigit(text[at + 1])) return std::nullopt;
    seconds = 60 * seconds + 10 * (text[at] - '0') + (text[at + 1] - '0');
  }
  const std::optional<double> day = StartOfPlainDay(text.substr(0, 10));
  return day && seconds < kSecondsOfDay ? std::optional(*day + seconds) : std::nullopt;
}

// Spreadsheets count days from 30 December 1899, in local time. No count of seconds since the epoch
// is as small as theirs.
WrittenTime ParseNumericTime(double number) {
  if (number >= 1e8 && number < 1e14) return OneReading(number > 1e11 ? number / 1e3 : number);
  if (number < 30'000 || number > 80'000) return {};
  const absl::CivilSecond civil =
      absl::CivilSecond(1899, 12, 30) + std::llround(number * kSecondsOfDay);
  return OneReading(UnixSecondsOfLocal(civil), number != std::floor(number));
}

// The time of day that follows a date, and the format in which to parse it.
struct WrittenClock {
  std::string text;
  std::string format;
};

WrittenClock ClockIn(absl::string_view text) {
  if (text.empty()) return {};
  WrittenClock clock{.text = absl::StrReplaceAll(absl::AsciiStrToUpper(text), {{",", "."},
                                                                               {"A.M.", "AM"},
                                                                               {"P.M.", "PM"},
                                                                               {"UTC", "Z"},
                                                                               {"GMT", "Z"},
                                                                               {"\u202f", " "}})};
  const size_t zone = clock.text.find_first_of("+-Z");
  const bool has_meridiem = absl::StrContains(clock.text, 'M');
  const bool has_seconds = std::ranges::count(clock.text.substr(0, zone), ':') > 1;
  clock.format = absl::StrCat(has_meridiem ? " %I:%M" : " %H:%M", has_seconds ? ":%E*S" : "",
                              has_meridiem ? " %p" : "", zone == kNotFound ? "" : " %Ez");
  return clock;
}

std::optional<double> ParseDateAndClock(absl::string_view date, absl::string_view date_format,
                                        const WrittenClock& clock) {
  absl::Time time;
  if (!absl::ParseTime(absl::StrCat(date_format, clock.format), absl::StrCat(date, " ", clock.text),
                       &time, nullptr))
    return std::nullopt;
  const double seconds = absl::EndsWith(clock.format, "%Ez")
                             ? absl::ToDoubleSeconds(time - absl::UnixEpoch())
                             : UnixSecondsOfLocalReading(time);
  return seconds > kSecondsOfDay && seconds < 1e11 ? std::optional(seconds) : std::nullopt;
}

WrittenTime ParseDate(absl::string_view date, const WrittenClock& clock) {
  const std::vector<absl::string_view> parts =
      absl::StrSplit(date, absl::ByAnyChar("-/., "), absl::SkipEmpty());
  if (parts.size() != 3) return {};
  const bool starts_with_year = parts[0].size() == 4 && IsDigit(parts[0][0]);
  const char* century = !starts_with_year && parts[2].size() == 2 ? "20" : "";
  const std::string words = absl::StrCat(parts[0], " ", parts[1], " ", century, parts[2]);
  const auto parse = [&](const char* format) { return ParseDateAndClock(words, format, clock); };
  const bool has_clock = !clock.text.empty();
  if (!IsDigit(parts[0][0])) return OneReading(parse("%b %d %Y"), has_clock);
  if (!IsDigit(parts[1][0])) return OneReading(parse("%d %b %Y"), has_clock);
  if (starts_with_year) return OneReading(parse("%Y %m %d"), has_clock);
  // No country writes dots with the month first.
  if (absl::StrContains(date, '.')) return OneReading(parse("%d %m %Y"), has_clock);
  return {.day_first = parse("%d %m %Y"),
          .month_first = parse("%m %d %Y"),
          .has_clock = has_clock,
          .has_meridiem = absl::StrContains(clock.format, "%p")};
}

}  // namespace

std::string PlainNumber(absl::string_view text) {
  std::string digits =
      absl::StrReplaceAll(text, {{"\u00a0", " "}, {"\u202f", " "}, {"\u2019", "'"}});
  const size_t end = digits.find_last_of("0123456789") + 1;
  const std::string unit = digits.substr(end);
  digits.resize(end);
  // A spreadsheet leaves a number with a unit alone, so a point there is the scheduler's own.
  const bool is_whole =
      IsGroupedByThousands(digits) && (unit.empty() || !absl::StrContains(digits, '.'));
  const size_t point = is_whole ? end : std::min(digits.find_last_of(",."), end);
  const std::string fraction = point < end ? "." + digits.substr(point + 1) : "";
  digits.resize(point);
  if (IsGroupedByThousands(digits)) std::erase_if(digits, std::not_fn(IsDigit));
  return absl::StrCat(digits, fraction, unit);
}

std::optional<uint64_t> ParseWrittenCount(absl::string_view text) {
  absl::string_view rest = text;
  if (const std::optional<uint64_t> count = ConsumeDigits(rest); rest.empty()) return count;
  const std::string plain = PlainNumber(text);
  if (double number = 0; absl::SimpleAtod(plain, &number)) {
    const bool is_count = number >= 0 && number < 1e19 && number == std::floor(number);
    return is_count ? std::optional(static_cast<uint64_t>(number)) : std::nullopt;
  }
  return ParseWrittenBytes(plain, 1);
}

std::optional<uint64_t> ParseWrittenBytes(absl::string_view text, uint64_t bare_unit_bytes) {
  absl::string_view unit = text;
  const std::optional<uint64_t> number = ConsumeDigits(unit);
  if (!number) return std::nullopt;
  if (*number <= UINT32_MAX && unit.size() <= 1) {
    if (unit.empty()) return *number * bare_unit_bytes;
    if (unit[0] == 'K' || unit[0] == 'M' || unit[0] == 'G')
      return *number * (unit[0] == 'K' ? kKiB : (unit[0] == 'M' ? kMiB : kGiB));
  }
  absl::StatusOr<uint64_t> bytes = ParseSize(text, bare_unit_bytes);
  if (!bytes.ok() || absl::ascii_isdigit(text.back()))
    bytes = ParseSize(PlainNumber(text), bare_unit_bytes);
  return bytes.ok() ? std::optional(*bytes) : std::nullopt;
}

std::optional<double> ParseWrittenDuration(absl::string_view text) {
  if (const std::optional<double> seconds = ParseClockDuration(text)) return seconds;
  const bool is_afternoon = absl::EndsWithIgnoreCase(text, "PM");
  if (is_afternoon || absl::EndsWithIgnoreCase(text, "AM")) {
    const std::string clock(absl::StripAsciiWhitespace(text.substr(0, text.size() - 2)));
    const std::optional<double> seconds = ParseClockDuration("0-" + clock);
    if (!seconds) return std::nullopt;
    constexpr double kHalfDay = kSecondsOfDay / 2.0;
    return std::fmod(*seconds, kHalfDay) + (is_afternoon ? kHalfDay : 0);
  }
  return ParseClockDuration(absl::StrReplaceAll(
      text, {{" days, ", "-"}, {" day, ", "-"}, {" days ", "-"}, {" day ", "-"}}));
}

std::optional<double> WrittenTime::In(DateOrder order) const {
  if (order != DateOrder::kUnknown) return order == DateOrder::kDayFirst ? day_first : month_first;
  if (day_first && month_first && day_first != month_first) return std::nullopt;
  return day_first ? day_first : month_first;
}

WrittenTime ParseWrittenTime(absl::string_view text) {
  if (const std::optional<double> time = ParseIsoTime(text)) return OneReading(time);
  if (text.empty()) return {};
  absl::string_view rest = text;
  const std::optional<uint64_t> whole = ConsumeDigits(rest);
  if (const std::optional<double> fraction = ParseFraction(rest); whole && fraction)
    return ParseNumericTime(static_cast<double>(*whole) + *fraction);
  // This is the form of ctime(3), which has the year after the time.
  if (const std::optional<double> time =
          whole ? std::nullopt : ParseDateAndClock(text, "%a %b %d %H:%M:%S %Y", {}))
    return OneReading(time);
  const size_t colon = text.find(':');
  if (colon == kNotFound) return ParseDate(text, {});
  const size_t gap = text.find_last_of(" T", colon);
  if (gap == kNotFound) return {};
  return ParseDate(text.substr(0, gap), ClockIn(text.substr(gap + 1)));
}

}  // namespace jobtop
