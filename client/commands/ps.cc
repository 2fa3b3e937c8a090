#include "client/commands/commands.h"
#include "client/output.h"
#include "common/status.h"
#include "model/report/words.h"
#include "views/json.h"
#include "views/process_table.h"

namespace jobtop {

absl::Status PsCommand(const Cluster& cluster, const ClientOptions& options) {
  ASSIGN_OR_RETURN(JobReport report, ReportJob(cluster, *options.job_id, &options.processes));
  if (HasEnded(report)) {
    report.warnings.push_back("job " + report.typed_id + " has ended; 'jobtop summary " +
                              report.typed_id + "' says what it used");
  }
  PrintWarnings(report.warnings);
  return Print(options.format == Format::kJson ? ProcessesJson(report)
                                               : ProcessTable(report, OutputWidth()));
}

}  // namespace jobtop
