// Reading accounting files of any known format, for `jobtop acct` and `jobtop summary`.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "accounting/format_reader.h"

namespace jobtop {

struct AccountingFiles {
  std::vector<std::string> paths;  // Files, folders, or "-" for standard input.
  TableLayout table;
  bool strict = false;  // A damaged line is an error, and not only a warning.
  // If this is set, the client puts its warnings about the files here, and does not print them.
  std::vector<std::string>* warnings = nullptr;
};

// Gets the share of the input that has been read, or 0 if that is not known, and the number of
// lines so far.
using ReadProgress = std::function<void(double, uint64_t)>;

// Recognises each file's format among `formats`, and passes each run of each finished job to `sink`
// once, even if files overlap. Returns warnings about what was skipped or is missing. Fails if a
// file that was named has only damaged records, or if all the files are empty.
absl::StatusOr<std::vector<std::string>> ReadAccounting(
    const AccountingFiles& files, const std::vector<AccountingFormat>& formats,
    const RecordSink& sink, const ReadProgress& progress);

}  // namespace jobtop
