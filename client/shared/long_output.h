// Printing reports that can cover very many jobs.
#pragma once

#include <functional>

#include "absl/status/status.h"
#include "client/cli/progress_line.h"
#include "model/report/report.h"
#include "views/text_sink.h"

namespace jobtop {

// Prints to standard output what `write` writes, as it comes. Progress is still shown meanwhile if
// the output goes to a file. Any other output may reach the same terminal, even through a pipe.
absl::Status PrintPieces(ProgressLine& progress, const std::function<void(const TextSink&)>& write);

// Prints the report's warnings and shortfalls on standard error.
void PrintCaveats(const JobReport& report, ProgressLine& progress);

// Returns a reader that shows which of the runs is being read. `progress` must outlive it.
AssessedRunReader WithProgress(const AssessedRunReader& runs, const char* stage,
                               ProgressLine& progress);

}  // namespace jobtop
