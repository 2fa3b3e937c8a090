// Meters, sparklines and other small pictures of figures.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "model/timeline.h"
#include "views/line.h"

namespace jobtop {

// A horizontal bar that is filled to `share`. The bar is empty only at 0, and full only near 1.
// The part `waiting_share` of `share` is drawn hollow, at the end of the filled part.
Line Meter(std::optional<double> share, size_t columns, Style style, double waiting_share = 0);

// One character whose height stands for `share`.
const char* LevelGlyph(double share);

enum class Measure { kMean, kPeak };

// Cuts the time between `from` and `to` into `columns` equal slices, and returns the mean or the
// highest peak of the points in each. The result is empty if there are no points.
std::vector<double> Resample(const std::vector<TimelinePoint>& points, double from, double to,
                             size_t columns, Measure measure);

// A graph with one column for each value. The top of a column stands for `full`, or for the highest
// value if that is more.
Line Sparkline(const std::vector<double>& values, double full, Style style);

// The colour for a share of the CPUs or of a limit. It warns of a share that needs attention.
Style CpuStyle(std::optional<double> share);
Style MemoryStyle(std::optional<double> share);

// Formats a share as "97%", or as "" if it is unknown.
std::string WholePercent(std::optional<double> share);

// Formats a rate as "1.5M/s", or as "0".
std::string ByteRate(double bytes_per_second);

// Rewrites text for a terminal without UTF-8. The characters of pictures get stand-ins, and any
// other character beyond ASCII becomes "?".
std::string InAscii(absl::string_view escaped);

}  // namespace jobtop
