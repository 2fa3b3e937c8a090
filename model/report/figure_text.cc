#include "model/report/figure_text.h"

#include "absl/strings/str_format.h"
#include "common/units.h"

namespace jobtop {

std::string ShortSize(bool known, uint64_t bytes) {
  return known ? FormatSizeShort(static_cast<double>(bytes)) : "";
}

std::string Bytes(uint64_t bytes) { return FormatSize(static_cast<double>(bytes)); }

std::string RoughDuration(double seconds) {
  if (seconds < 100) return absl::StrFormat("%.0f s", seconds);
  if (seconds < 100 * 60) return absl::StrFormat("%.0f min", seconds / 60);
  if (seconds < 48 * 3600) return absl::StrFormat("%.0f h", seconds / 3600);
  return absl::StrFormat("%.0f days", seconds / 86400);
}

std::string BriefTime(double time, double now) {
  const std::string text = FormatLocalTime(time);
  const std::string to_minute = text.substr(0, text.rfind(':'));
  return now - time > 12 * 3600 ? to_minute : to_minute.substr(to_minute.find(' ') + 1);
}

std::string Percent(std::optional<double> share) {
  return share ? absl::StrFormat("%.1f%%", 100 * *share) : "";
}

}  // namespace jobtop
