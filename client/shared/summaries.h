// The summary of a job, which several commands print.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "client/cli/option_list.h"
#include "client/shared/format_option.h"
#include "gather/cluster.h"
#include "jobtop/v1/node_service.pb.h"
#include "model/report/report.h"
#include "schedulers/scheduler.h"
#include "views/text_sink.h"

namespace jobtop {

struct SummaryFormat {
  Format format = Format::kText;
  bool verbose = false;  // This and the next matter only for text.
  bool all_attempts = false;
};

// Adds --verbose.
void AddVerboseOption(OptionList& list, SummaryFormat& style);

// The summary of a report that AssessReport has assessed.
std::string FormatSummary(const JobReport& report, const SummaryFormat& style);
void WriteSummary(const JobReport& report, const AssessedRunReader& runs,
                  const SummaryFormat& style, const TextSink& out);

// The summary of the job in which this process runs, once the job's work is over. A daemon gathers
// the run. For text that is not verbose, the daemon also writes the text, in `text_form`. The
// result is empty if the daemon finds that there is nothing to print on this node.
absl::StatusOr<std::string> OwnJobSummary(const Cluster& cluster, const OwnJob& job,
                                          const SummaryFormat& style, v1::RunForm text_form);

}  // namespace jobtop
