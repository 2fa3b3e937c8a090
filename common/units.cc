#include "common/units.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "common/whole_number.h"

namespace jobtop {
namespace {

constexpr absl::string_view kSizePrefixes = "KMGTPE";

template <typename Integer>
std::optional<Integer> ParseDigits(absl::string_view text) {
  Integer value = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc() || stop != end) return std::nullopt;
  return value;
}

// Digits with an optional fraction.
std::optional<double> ParseDecimal(absl::string_view text) {
  double value = 0;
  if (text.find_first_not_of("0123456789.") != absl::string_view::npos ||
      !absl::SimpleAtod(text, &value) || !std::isfinite(value)) {
    return std::nullopt;
  }
  return value;
}

std::optional<double> BytesPerUnit(absl::string_view unit) {
  const std::string upper = absl::AsciiStrToUpper(unit);
  if (upper == "B") return 1;
  const size_t index = kSizePrefixes.find(upper[0]);
  const std::string rest = upper.substr(1);
  if (index == absl::string_view::npos || (!rest.empty() && rest != "B" && rest != "IB")) {
    return std::nullopt;
  }
  return std::pow(1024.0, static_cast<double>(index + 1));
}

// Divides `bytes` until it rounds to under 1024, and returns the prefix of the unit.
absl::string_view ScaleSize(double& bytes) {
  size_t steps = 0;
  for (; bytes >= 1023.5 && steps < kSizePrefixes.size(); ++steps) bytes /= 1024;
  return steps == 0 ? "" : kSizePrefixes.substr(steps - 1, 1);
}

}  // namespace

std::optional<uint64_t> ParseUnsigned(absl::string_view text) {
  return ParseDigits<uint64_t>(text);
}

std::optional<uint32_t> ParseUnsigned32(absl::string_view text) {
  return ParseDigits<uint32_t>(text);
}

absl::StatusOr<uint64_t> ParseSize(absl::string_view text,
                                   std::optional<uint64_t> bare_unit_bytes) {
  text = absl::StripAsciiWhitespace(text);
  const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const absl::string_view unit = absl::StripAsciiWhitespace(text.substr(digits));
  const std::optional<double> number = ParseDecimal(text.substr(0, digits));
  std::optional<double> scale = bare_unit_bytes;
  if (!unit.empty()) scale = BytesPerUnit(unit);
  if (!number || !scale || *number * *scale >= 0x1p63) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", text, "' is not a size; write a number and a unit, such as 500M or 4G"));
  }
  return static_cast<uint64_t>(*number * *scale);
}

absl::StatusOr<double> ParseSeconds(absl::string_view text) {
  std::string compact(text);
  std::erase(compact, ' ');
  if (const std::optional<double> seconds = ParseDecimal(compact)) return *seconds;
  if (compact.ends_with('d')) {
    const std::optional<double> days = ParseDecimal(compact.substr(0, compact.size() - 1));
    if (days) return *days * 86400;
  }
  absl::Duration duration;
  if (!absl::ParseDuration(compact, &duration) || duration < absl::ZeroDuration() ||
      duration == absl::InfiniteDuration()) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", text, "' is not a duration; write one such as 500ms, 2s, 10m, 1h or 7d"));
  }
  return absl::ToDoubleSeconds(duration);
}

std::optional<double> ParseClockTime(absl::string_view text) {
  double days = 0;
  if (const size_t dash = text.find('-'); dash != absl::string_view::npos) {
    const std::optional<uint32_t> count = ParseUnsigned32(text.substr(0, dash));
    if (!count) return std::nullopt;
    days = *count;
    text.remove_prefix(dash + 1);
  }
  const std::vector<absl::string_view> fields = absl::StrSplit(text, ':');
  if (fields.size() < 2 || fields.size() > 3) return std::nullopt;
  double seconds = 0;
  for (const absl::string_view field : fields) {
    const std::optional<double> value = ParseDecimal(field);
    if (!value) return std::nullopt;
    seconds = seconds * 60 + *value;
  }
  return days * 86400 + seconds;
}

std::string FormatSize(double bytes) {
  const absl::string_view prefix = ScaleSize(bytes);
  if (prefix.empty()) return absl::StrFormat("%.0f B", bytes);
  const int decimals = static_cast<int>(bytes < 9.995) + static_cast<int>(bytes < 99.95);
  return absl::StrFormat("%.*f %siB", decimals, bytes, prefix);
}

std::string FormatSizeShort(double bytes) {
  const absl::string_view prefix = ScaleSize(bytes);
  return absl::StrFormat("%.*f%s", !prefix.empty() && bytes < 99.95 ? 1 : 0, bytes, prefix);
}

std::string FormatClockTime(double seconds) {
  const int64_t whole = WholeNumber(std::round(seconds));
  const std::string days = whole >= 86400 ? absl::StrCat(whole / 86400, "-") : "";
  return absl::StrFormat("%s%02d:%02d:%02d", days, whole / 3600 % 24, whole / 60 % 60, whole % 60);
}

std::string FormatDuration(double seconds) {
  if (seconds >= 59.95) return FormatClockTime(seconds);
  return absl::StrFormat("%.*f s", seconds < 9.995 ? 2 : 1, seconds);
}

std::string FormatTimePlus(double seconds) {
  const int64_t hundredths = WholeNumber(seconds * 100 + 1e-6);
  return absl::StrFormat("%d:%02d.%02d", hundredths / 6000, hundredths / 100 % 60,
                         hundredths % 100);
}

std::string FormatLocalTime(double unix_seconds) {
  const time_t seconds = WholeNumber(unix_seconds);
  std::tm local{};
  std::array<char, 32> text{};
  if (localtime_r(&seconds, &local) == nullptr) return "?";
  return {text.data(), std::strftime(text.data(), text.size(), "%F %T", &local)};
}

std::string FormatCount(uint64_t count, absl::string_view noun, absl::string_view plural) {
  if (count == 1) return absl::StrCat("1 ", noun);
  return plural.empty() ? absl::StrCat(count, " ", noun, "s") : absl::StrCat(count, " ", plural);
}

}  // namespace jobtop
