// The options of `jobtop perflog`.
#pragma once

#include "client/options.h"
#include "common/command_line.h"

namespace jobtop {

struct TypedPerfLog {
  std::optional<std::string> period, duration, file;
  bool off = false;
};

void AddPerfLogOptions(CLI::App& app, TypedPerfLog& typed, ClientOptions::PerfLog& options);
absl::Status TakePerfLog(const TypedPerfLog& typed, ClientOptions::PerfLog& options);

}  // namespace jobtop
