#include "client/shared/job_list.h"

#include <algorithm>

#include "client/cli/output.h"
#include "client/shared/long_output.h"
#include "common/status.h"
#include "common/users.h"
#include "gather/job_locator.h"
#include "views/csv.h"
#include "views/job_table.h"
#include "views/json.h"

namespace jobtop {
namespace {

bool IsRefusal(const NodeAnswer& answer) {
  return absl::IsPermissionDenied(answer.report.status());
}

// Lists the jobs that the scheduler knows, even if none of their nodes answers.
absl::StatusOr<JobReport> JobsFromScheduler(const Cluster& cluster, std::optional<uid_t> owner,
                                            const std::string& host) {
  ASSIGN_OR_RETURN(const JobPlan plan, JobLocator(cluster).LocateJobs(owner, host));
  std::vector<NodeAnswer> answers = cluster.nodes().GetParts(plan);
  if (owner && std::ranges::any_of(answers, IsRefusal)) {
    RETURN_IF_ERROR(CheckSomeNodeAnswered("the jobs of " + UserName(*owner), answers));
  }
  JobReport report;
  const RunBuilder builder(answers);
  for (const auto* jobs : {&plan.question.started, &plan.question.unstarted}) {
    for (const v1::Facts& facts : *jobs) report.runs.push_back({.run = builder.Build(facts)});
  }
  std::erase_if(answers, IsRefusal);
  report.warnings = DescribeFailedNodes(answers);
  return report;
}

absl::StatusOr<JobReport> JobsFromDaemons(const Cluster& cluster, std::optional<uid_t> owner) {
  std::vector<NodeAnswer> answers = cluster.nodes().ListParts(cluster.fixed_nodes(), owner);
  RETURN_IF_ERROR(
      CheckSomeNodeAnswered(owner ? "the jobs of " + UserName(*owner) : "all jobs", answers));
  JobReport report{.warnings = DescribeFailedNodes(answers)};
  // Without a scheduler, nothing says that a node that is down belongs to any of these jobs.
  std::erase_if(answers, [](const NodeAnswer& answer) { return !answer.report.ok(); });
  report.runs = LatestAttempts(RunBuilder(answers));
  return report;
}

}  // namespace

absl::StatusOr<JobReport> CurrentJobs(const Cluster& cluster, std::optional<uid_t> owner,
                                      const std::string& host) {
  return cluster.scheduler() != nullptr ? JobsFromScheduler(cluster, owner, host)
                                        : JobsFromDaemons(cluster, owner);
}

absl::Status PrintJobList(const JobReport& report, const AssessedRunReader& runs, Format format,
                          ProgressLine& progress) {
  PrintCaveats(report, progress);
  const AssessedRunReader counted = WithProgress(runs, "Writing", progress);
  return PrintPieces(progress, [&](const TextSink& out) {
    if (format == Format::kJson) return WriteJobsJson(report, counted, out);
    if (format == Format::kCsv) return WriteJobListCsv(counted, out);
    WriteJobTable(counted, OutputWidth(), out);
  });
}

absl::Status PrintJobList(const JobReport& report, Format format) {
  ProgressLine progress("");
  return PrintJobList(report, ReaderOf(report.runs), format, progress);
}

}  // namespace jobtop
