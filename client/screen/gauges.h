// Figures as small pictures.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "model/timeline.h"
#include "views/line.h"

namespace jobtop {

// Filled to `share`. It is empty only at 0, and full only near 1.
Line Meter(std::optional<double> share, size_t columns, Style style);

// One column, as high as `share`.
const char* LevelGlyph(double share);

// The points between two times, in `columns` equal slices: their means or their highest peaks.
enum class Measure { kMean, kPeak };
std::vector<double> Resample(const std::vector<TimelinePoint>& points, double from, double to,
                             size_t columns, Measure measure);

// The top of a column stands for `full`, or for the highest value if that is more.
Line Sparkline(const std::vector<double>& values, double full, Style style);

Style CpuStyle(std::optional<double> share);
Style MemoryStyle(std::optional<double> share);

// "97%".
std::string WholePercent(std::optional<double> share);

// "1.5M/s", "0".
std::string ByteRate(double bytes_per_second);

// For terminals without UTF-8. What is not part of a picture becomes "?".
std::string InAscii(absl::string_view escaped);

}  // namespace jobtop
