#include "client/commands/commands.h"
#include "client/output.h"
#include "client/views/json.h"
#include "client/views/summary_text.h"
#include "common/status.h"

namespace jobtop {

std::string FormatSummary(const JobReport& report, const ClientOptions& options) {
  return options.format == Format::kJson ? SummaryJson(report)
                                         : SummaryText(report, options.summary.all_attempts);
}

absl::Status SummaryCommand(const Cluster& cluster, const ClientOptions& options) {
  ASSIGN_OR_RETURN(const JobReport report, cluster.Report(*options.job_id, nullptr));
  PrintWarnings(report.warnings);
  return Print(FormatSummary(report, options));
}

}  // namespace jobtop
