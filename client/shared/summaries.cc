#include "client/shared/summaries.h"

#include "common/status.h"
#include "common/text.h"
#include "gather/job_locator.h"
#include "views/csv.h"
#include "views/json.h"
#include "views/pages/files.h"
#include "views/seff.h"
#include "views/summary_text.h"

namespace jobtop {
namespace {

// The call must end before `jobtop epilogue` gives up, which is after 2.85 s.
constexpr double kOwnJobCallSeconds = 2.7;

}  // namespace

void AddVerboseOption(OptionList& list, SummaryFormat& style) {
  list.AddFlag("-v,--verbose",
               "Adds all the advice, and tables of the nodes, steps and commands, to the text.",
               style.verbose);
}

void WriteSummary(const JobReport& report, const AssessedRunReader& runs,
                  const SummaryFormat& style, const TextSink& out) {
  switch (style.format) {
    case Format::kJson:
      return WriteSummaryJson(report, runs, out);
    case Format::kCsv:
      return WriteSummaryCsv(runs, out);
    case Format::kSeff:
      return WriteSummarySeff(runs, out);
    case Format::kHtml:
      return WriteSummaryHtml(report, runs, out);
    default:
      return WriteSummaryText(report, runs,
                              {.verbose = style.verbose, .all_attempts = style.all_attempts}, out);
  }
}

std::string FormatSummary(const JobReport& report, const SummaryFormat& style) {
  return CollectText(
      [&](const TextSink& out) { WriteSummary(report, ReaderOf(report.runs), style, out); });
}

absl::StatusOr<std::string> OwnJobSummary(const Cluster& cluster, const OwnJob& job,
                                          const SummaryFormat& style, v1::RunForm text_form) {
  v1::GetRunRequest request;
  request.set_job_id(job.job_id);
  request.set_ending(true);
  request.set_verdict(job.verdict);
  if (job.wait_status) request.mutable_script_exit()->set_wait_status(*job.wait_status);
  request.set_only_if_first_node(job.is_on_every_node);
  // A whole run grows with its nodes, and this process may count against the job's memory limit.
  // Text from the daemon stays small.
  if (style.format == Format::kText && !style.verbose) request.set_form(text_form);
  const NodeAddress node = job.first_host.empty()
                               ? cluster.fixed_nodes().front()
                               : JobLocator(cluster).AddressesOf({job.first_host}).front();
  ASSIGN_OR_RETURN(v1::GetRunResponse response,
                   cluster.nodes().GetRun(node, request, kOwnJobCallSeconds));
  if (!response.has_run()) return EscapeLines(response.text());
  return FormatSummary(
      {.typed_id = job.job_id,
       .runs = {{.run = std::move(*response.mutable_run()), .assessment = response.assessment()}}},
      style);
}

}  // namespace jobtop
