// Sizes and durations, as people write and read them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace jobtop {

inline constexpr uint64_t kKiB = 1024;
inline constexpr uint64_t kMiB = 1024 * kKiB;
inline constexpr uint64_t kGiB = 1024 * kMiB;

// The amount by which `a` exceeds `b`, or 0 if it does not.
constexpr uint64_t Excess(uint64_t a, uint64_t b) { return a > b ? a - b : 0; }

constexpr uint64_t Distance(uint64_t a, uint64_t b) { return a > b ? a - b : b - a; }

// Parses digits and nothing else: no sign and no spaces.
std::optional<uint64_t> ParseUnsigned(absl::string_view text);
std::optional<uint32_t> ParseUnsigned32(absl::string_view text);

// Parses "512M", "1.5GiB", "4 gb". Units are powers of 1024, as schedulers have them. A bare number
// counts `bare_unit_bytes`, and is an error if that is absent.
absl::StatusOr<uint64_t> ParseSize(absl::string_view text,
                                   std::optional<uint64_t> bare_unit_bytes = std::nullopt);

// Parses "500ms", "2s", "1h30m", "7d", or a bare number of seconds. The result is never negative or
// infinite.
absl::StatusOr<double> ParseSeconds(absl::string_view text);

// Parses "[D-][HH:]MM:SS[.fff]" into seconds.
std::optional<double> ParseClockTime(absl::string_view text);

// "512 B", "1.50 GiB", "602 MiB": three digits, or four from 1000 to 1023.
std::string FormatSize(double bytes);

// "512", "1.5G", "602M": at most five columns, for tables.
std::string FormatSizeShort(double bytes);

// "00:04:07", "2-03:00:00".
std::string FormatClockTime(double seconds);

// "0.25 s" or "42.0 s" under a minute, and as FormatClockTime from there.
std::string FormatDuration(double seconds);

// top's TIME+: minutes, seconds and hundredths, as in "9:31.89".
std::string FormatTimePlus(double seconds);

// "2026-12-25 14:05:09", in the local time zone.
std::string FormatLocalTime(double unix_seconds);

// "1 node", "2 nodes". `plural` defaults to the noun with an s.
std::string FormatCount(uint64_t count, absl::string_view noun, absl::string_view plural = "");

}  // namespace jobtop
