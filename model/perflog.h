// Writes, reads and interprets the performance log, whose lines have the format of LSF's mbatchd.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "jobtop/v1/admin_service.pb.h"

namespace jobtop {

inline constexpr double kLongestPerfPeriodSeconds = 86400;

// Returns a sentence on why the operation may be slow. The result is empty unless the operation
// exceeded its threshold in a period of `elapsed_seconds`.
std::optional<std::string> LikelyCause(const v1::OperationTimes& operation, double elapsed_seconds);

// Returns the log's lines for the period: its heading, its slow operations and its idle time. Each
// line starts with `prefix`.
std::string PerfLogLines(const v1::PerfPeriod& period, absl::string_view prefix);

// Adds what one line of a log says to `periods`. Returns false if the line is neither a heading nor
// an operation.
bool ReadPerfLogLine(absl::string_view line, std::vector<v1::PerfPeriod>& periods);

}  // namespace jobtop
