// The performance log's lines, which are those of LSF's mbatchd, and what they say.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "jobtop/v1/admin_service.pb.h"

namespace jobtop {

inline constexpr double kLongestPerfPeriodSeconds = 86400;

// Empty unless the operation is past its threshold.
std::optional<std::string> LikelyCause(const v1::OperationTimes& operation, double elapsed_seconds);

// The period's heading, its slow operations and its idle time, each line after `prefix`.
std::string PerfLogLines(const v1::PerfPeriod& period, absl::string_view prefix);

// Adds what one line says. False if it is neither a heading nor an operation.
bool ReadPerfLogLine(absl::string_view line, std::vector<v1::PerfPeriod>& periods);

}  // namespace jobtop
