#include "client/screen/gauges.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "absl/strings/str_format.h"
#include "common/text.h"
#include "common/units.h"
#include "model/report/node_health.h"

namespace jobtop {
namespace {

// The full block is left out, so that graphs in neighbouring rows do not touch.
constexpr std::array kLevels = {"_", "▁", "▂", "▃", "▄", "▅", "▆", "▇"};

size_t FilledSteps(double share, size_t most) {
  if (!(share >= 0.005)) return 0;
  return std::max<size_t>(std::lround(std::min(share, 1.0) * static_cast<double>(most)), 1);
}

}  // namespace

Line Meter(std::optional<double> share, size_t columns, Style style, double waiting_share) {
  const size_t filled = FilledSteps(share.value_or(0), columns);
  const size_t working = std::min(FilledSteps(share.value_or(0) - waiting_share, columns), filled);
  Line line;
  for (size_t i = 0; i < working; ++i) line.Add("■", style);
  for (size_t i = working; i < filled; ++i) line.Add("□", Style::kWarning);
  for (size_t i = filled; i < columns; ++i) line.Add("·", Style::kDim);
  return line;
}

const char* LevelGlyph(double share) { return kLevels.at(FilledSteps(share, kLevels.size() - 1)); }

std::vector<double> Resample(const std::vector<TimelinePoint>& points, double from, double to,
                             size_t columns, Measure measure) {
  if (points.empty() || !(to > from)) return {};
  std::vector<double> values(columns);
  const double slice = (to - from) / static_cast<double>(columns);
  for (size_t i = 0; i < columns; ++i) {
    const double start = from + slice * static_cast<double>(i);
    for (const TimelinePoint& point : points) {
      const double overlap =
          std::min(start + slice, point.time + point.seconds) - std::max(start, point.time);
      if (overlap <= 0) continue;
      values[i] = measure == Measure::kPeak ? std::max(values[i], point.peak)
                                            : values[i] + point.mean * overlap / slice;
    }
  }
  return values;
}

Line Sparkline(const std::vector<double>& values, double full, Style style) {
  for (const double value : values) full = std::max(full, value);
  Line line;
  for (const double value : values) {
    const char* glyph = LevelGlyph(full > 0 ? value / full : 0);
    line.Add(glyph, glyph == kLevels[0] ? Style::kDim : style);
  }
  return line;
}

Style CpuStyle(std::optional<double> share) {
  return share < 0.5 || share > kOverloadedShare ? Style::kWarning : Style::kGood;
}

Style MemoryStyle(std::optional<double> share) {
  return share >= kNearlyFullShare ? Style::kBad : Style::kAccent;
}

std::string WholePercent(std::optional<double> share) {
  return share ? absl::StrFormat("%.0f%%", 100 * *share) : "";
}

std::string ByteRate(double bytes_per_second) {
  return bytes_per_second < 0.5
             ? "0"
             : FormatSizeShort(bytes_per_second) + (bytes_per_second < 1000 ? "B/s" : "/s");
}

std::string InAscii(absl::string_view escaped) {
  return ToAscii(escaped, [](absl::string_view character) {
    static const auto* const kStandIns = new std::map<absl::string_view, char>{
        {"▁", '.'}, {"▂", ','}, {"▃", '-'}, {"▄", '='}, {"▅", '+'},
        {"▆", '*'}, {"▇", '#'}, {"■", '|'}, {"□", '~'}, {"·", '.'},
        {"×", 'x'}, {"─", '-'}, {"│", '|'}, {"├", '|'}, {"└", '`'}};
    const auto found = kStandIns->find(character);
    return found == kStandIns->end() ? '?' : found->second;
  });
}

}  // namespace jobtop
