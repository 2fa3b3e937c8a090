// The options that choose finished jobs.
#pragma once

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "client/options.h"
#include "common/command_line.h"

namespace jobtop {

// Those that have yet to be parsed.
struct TypedHistory {
  std::optional<std::string> since, until, by, columns;
  bool last_month = false;
  bool jobs = false;
  bool pbsacct = false;
};

void AddTimeOptions(CLI::App& app, TypedHistory& typed);
void AddPastSummaryOptions(CLI::App& app, TypedHistory& typed, ClientOptions& options);
void AddAcctOptions(CLI::App& app, TypedHistory& typed, ClientOptions& options);

absl::Status TakeHistory(const TypedHistory& typed, double now, ClientOptions& options);

}  // namespace jobtop
