#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include <sys/time.h>

#include "absl/strings/str_cat.h"
#include "client/commands/commands.h"
#include "client/output.h"
#include "common/posix.h"
#include "common/status.h"
#include "common/text.h"

namespace jobtop {
namespace {

constexpr double kCallSeconds = 2.7;

// Whatever hangs, be it a file system or a name server.
void ExitInTime() {
  static_cast<void>(std::signal(SIGALRM, [](int /*signal*/) { std::_Exit(kExitDone); }));
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  const itimerval timer{.it_value = {.tv_sec = 2, .tv_usec = 850'000}};
  setitimer(ITIMER_REAL, &timer, nullptr);
}

bool IsChosen(const std::vector<std::string>& chosen, const std::string& name) {
  return chosen.empty() || std::ranges::count(chosen, name) > 0;
}

absl::Status PrintEpilogue(const ClientOptions& options) {
  if (Environment("JOBTOP_SUMMARY") == "off") return absl::OkStatus();
  ASSIGN_OR_RETURN(const Cluster::Shared cluster, OpenCluster(options));
  const std::optional<OwnJob> job = JobLocator(*cluster).FindOwnJob();
  if (!job)
    return absl::InvalidArgumentError(
        "'jobtop epilogue' works only at the end of a job; use 'jobtop summary JOBID'");
  const Config::Epilogue& pilot = cluster->config().epilogue;
  if (!IsChosen(pilot.queues, job->queue) || !IsChosen(pilot.users, job->user))
    return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string text, OwnJobSummary(*cluster, *job, options));
  return Print(text.empty() || options.format != Format::kText ? text : "\n" + text);
}

}  // namespace

absl::StatusOr<std::string> OwnJobSummary(const Cluster& cluster, const OwnJob& job,
                                          const ClientOptions& options) {
  v1::GetRunRequest request;
  request.set_job_id(job.job_id);
  request.set_ending(true);
  request.set_verdict(job.verdict);
  if (job.wait_status) request.mutable_script_exit()->set_wait_status(*job.wait_status);
  request.set_only_if_first_node(job.is_on_every_node);
  // A run's messages grow with its nodes, and this process may be within the job's memory limit.
  if (options.format == Format::kText && !options.summary.verbose)
    request.set_form(options.command == ClientOptions::Command::kEpilogue ? v1::RUN_FORM_EPILOGUE
                                                                          : v1::RUN_FORM_TEXT);
  const NodeAddress node = job.first_host.empty()
                               ? cluster.fixed_nodes().front()
                               : JobLocator(cluster).AddressesOf({job.first_host}).front();
  ASSIGN_OR_RETURN(v1::GetRunResponse response,
                   cluster.nodes().GetRun(node, request, kCallSeconds));
  if (!response.has_run()) return EscapeLines(response.text());
  return FormatSummary(
      {.typed_id = job.job_id,
       .runs = {{.run = std::move(*response.mutable_run()), .assessment = response.assessment()}}},
      options);
}

void EpilogueCommand(const ClientOptions& options) {
  ExitInTime();
  if (const absl::Status status = PrintEpilogue(options); !status.ok())
    PrintError(absl::StrCat("no summary could be made, which does not affect the job: ",
                            status.message()));
}

}  // namespace jobtop
