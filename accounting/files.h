#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "accounting/readers.h"

namespace jobtop {

struct AccountingFiles {
  std::vector<std::string> paths;  // Files, folders, or "-" for standard input.
  SacctLayout sacct;
  bool strict = false;  // A damaged line is an error.
};

// Gets the share that has been read, or 0 if that is not known, and the lines so far.
using ReadProgress = std::function<void(double, uint64_t)>;

// Passes on each attempt of each finished job once, and returns warnings.
absl::StatusOr<std::vector<std::string>> ReadAccounting(const AccountingFiles& files,
                                                        const RecordSink& sink,
                                                        const ReadProgress& progress);

}  // namespace jobtop
