#include <unistd.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "client/commands/commands.h"
#include "client/commands/past_runs.h"
#include "client/output.h"
#include "common/status.h"
#include "common/users.h"
#include "views/job_table.h"
#include "views/json.h"

namespace jobtop {
namespace {

bool IsRefusal(const NodeAnswer& answer) {
  return absl::IsPermissionDenied(answer.report.status());
}

// The scheduler's list stands even if no node answers.
absl::StatusOr<JobReport> AskScheduler(const Cluster& cluster, std::optional<uid_t> owner,
                                       const std::string& host) {
  ASSIGN_OR_RETURN(const JobPlan plan, JobLocator(cluster).LocateJobs(owner, host));
  std::vector<NodeAnswer> answers = cluster.nodes().GetParts(plan, nullptr, /*details=*/false);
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

absl::StatusOr<JobReport> AskDaemons(const Cluster& cluster, std::optional<uid_t> owner) {
  std::vector<NodeAnswer> answers = cluster.nodes().ListParts(cluster.fixed_nodes(), owner);
  RETURN_IF_ERROR(
      CheckSomeNodeAnswered(owner ? "the jobs of " + UserName(*owner) : "all jobs", answers));
  JobReport report{.warnings = DescribeFailedNodes(answers)};
  // Nothing says that a node that is down belongs to any of these jobs.
  std::erase_if(answers, [](const NodeAnswer& answer) { return !answer.report.ok(); });
  report.runs = LatestAttempts(RunBuilder(answers));
  return report;
}

}  // namespace

absl::StatusOr<std::optional<uid_t>> WhoseJobs(const ClientOptions::Jobs& options) {
  if (!options.user) {
    return options.all_users || getuid() == 0 ? std::nullopt : std::optional(getuid());
  }
  const std::optional<uid_t> uid = FindUser(*options.user);
  if (!uid) {
    return absl::InvalidArgumentError(
        absl::StrCat("--user: there is no user '", *options.user, "'; check the name"));
  }
  return uid;
}

absl::Status JobsCommand(const Cluster& cluster, const ClientOptions& options,
                         const std::string& host) {
  ASSIGN_OR_RETURN(const std::optional<uid_t> owner, WhoseJobs(options.jobs));
  const auto ask = [&] {
    if (options.history.has_times()) return RunsInArchive(cluster, options, /*outline_only=*/true);
    return cluster.scheduler() != nullptr ? AskScheduler(cluster, owner, host)
                                          : AskDaemons(cluster, owner);
  };
  ASSIGN_OR_RETURN(const JobReport report, ask());
  PrintWarnings(report.warnings);
  return Print(options.format == Format::kJson ? JobsJson(report)
                                               : JobTable(report, OutputWidth()));
}

}  // namespace jobtop
