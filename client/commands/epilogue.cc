#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include <sys/time.h>

#include "absl/strings/str_cat.h"
#include "client/cli/output.h"
#include "client/commands/commands.h"
#include "client/shared/cluster_options.h"
#include "client/shared/format_option.h"
#include "client/shared/summaries.h"
#include "common/posix.h"
#include "common/status.h"
#include "gather/job_locator.h"

namespace jobtop {
namespace {

struct EpilogueOptions {
  Format format = Format::kText;
  ClusterOptions cluster;
};

void DeclareEpilogue(OptionList& list, EpilogueOptions& options) {
  AddFormatOption(list, SummaryFormats(), options.format);
  AddConfigOption(list, options.cluster.config_path);
  list.AddText({"--socket", "PATH", "Asks this node's daemon at this Unix socket."},
               options.cluster.socket);
  list.AddUnused("--nodes", "LIST");
}

// Makes the process exit with 0 after 2.85 s, even if a file system or a name server hangs.
void ExitInTime() {
  static_cast<void>(std::signal(SIGALRM, [](int /*signal*/) { std::_Exit(kExitDone); }));
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  const itimerval timer{.it_value = {.tv_sec = 2, .tv_usec = 850'000}};
  setitimer(ITIMER_REAL, &timer, nullptr);
}

// An empty list in the configuration chooses every name.
bool IsChosen(const std::vector<std::string>& chosen, const std::string& name) {
  return chosen.empty() || std::ranges::count(chosen, name) > 0;
}

absl::Status PrintEpilogue(const EpilogueOptions& options) {
  if (Environment("JOBTOP_SUMMARY") == "off") return absl::OkStatus();
  ASSIGN_OR_RETURN(const Cluster::Shared cluster, OpenCluster(options.cluster));
  const std::optional<OwnJob> job = JobLocator(*cluster).FindOwnJob();
  if (!job)
    return absl::InvalidArgumentError(
        "'jobtop epilogue' works only at the end of a job; use 'jobtop summary JOBID'");
  const Config::Epilogue& chosen = cluster->config().epilogue;
  if (!IsChosen(chosen.queues, job->queue) || !IsChosen(chosen.users, job->user))
    return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string text, OwnJobSummary(*cluster, *job, {.format = options.format},
                                                         v1::RUN_FORM_EPILOGUE));
  return Print(text.empty() || options.format != Format::kText ? text : "\n" + text);
}

absl::Status RunEpilogue(const EpilogueOptions& options) {
  ExitInTime();
  absl::Status status = PrintEpilogue(options);
  if (status.ok()) return status;
  return {status.code(), absl::StrCat("no summary could be made, which does not affect the job: ",
                                      status.message())};
}

}  // namespace

const Subcommand kEpilogueCommand = {
    .name = "epilogue",
    .summary = "Prints the summary of the job that is ending.",
    .details =
        "The scheduler's hooks run it. It gives up within three seconds, and always exits with 0.",
    .set_up = WithOptions<EpilogueOptions, DeclareEpilogue, RunEpilogue>,
    // A hook that fails could requeue the job or drain the node.
    .always_succeeds = true,
};

}  // namespace jobtop
