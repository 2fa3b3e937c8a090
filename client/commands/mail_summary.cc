#include <chrono>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "client/cli/output.h"
#include "client/commands/commands.h"
#include "client/shared/cluster_options.h"
#include "common/mail.h"
#include "common/status.h"
#include "gather/assess_report.h"
#include "gather/client_sources.h"
#include "model/job_states.h"
#include "views/summary_text.h"

namespace jobtop {
namespace {

struct MailSummaryOptions {
  std::vector<std::string> addresses;
  std::optional<std::string> subject;
  std::optional<std::string> job_id;
  ClusterOptions cluster;
};

void DeclareMailSummary(OptionList& list, MailSummaryOptions& options) {
  list.SetArguments({"ADDRESS", OptionList::Arguments::Count::kAny,
                     "Name those who get the mail, with commas or spaces between them."},
                    options.addresses);
  list.AddText({"--subject", "TEXT", "Gives the mail this subject."}, options.subject);
  list.AddText(
      {"--job", "JOBID", "Puts this job's summary into the mail, which is otherwise empty."},
      options.job_id);
  AddConfigOption(list, options.cluster.config_path);
}

bool IsStillEnding(const ListedReport& listed) {
  bool is_ending = false;
  listed.runs.Reader().ForEach([&is_ending](const AssessedRun& shown) {
    is_ending |= shown.run.facts().state() == v1::JOB_STATE_COMPLETING;
  });
  return is_ending;
}

// A scheduler sends its mail while it is still stopping the job's processes.
absl::StatusOr<std::string> SummaryForMail(const ClusterOptions& options, const std::string& id) {
  constexpr int kLongestPauseSeconds = 16;
  ASSIGN_OR_RETURN(const Cluster::Shared cluster, OpenCluster(options));
  for (int pause = 1;; pause *= 2) {
    std::this_thread::sleep_for(std::chrono::seconds(pause));
    ASSIGN_OR_RETURN(ListedReport listed, ListJob(*cluster, id, nullptr));
    if (pause < kLongestPauseSeconds && IsStillEnding(listed)) continue;
    JudgeTogether(*cluster, PlainRuns(listed.runs.Reader()), Selection::kById, listed.report);
    return CollectText([&listed](const TextSink& out) {
      WriteSummaryText(listed.report, listed.runs.Reader(), {}, out);
    });
  }
}

// The mail goes out whatever else fails, since its user has asked for it.
absl::Status RunMailSummary(const MailSummaryOptions& options) {
  const AlertSettings settings = LoadClientConfig(options.cluster).value_or(Config()).alerts;
  Mail mail{.from = settings.mail_from, .subject = options.subject.value_or("")};
  for (const std::string& list : options.addresses) {
    for (const absl::string_view address :
         absl::StrSplit(list, absl::ByAnyChar(", "), absl::SkipEmpty())) {
      const absl::Status status = CheckMailAddress(std::string(address));
      if (status.ok()) mail.to.emplace_back(address);
      if (!status.ok()) PrintError(status.message());
    }
  }
  if (mail.to.empty()) return absl::InvalidArgumentError("there is no address to send the mail to");
  if (options.job_id) {
    const absl::StatusOr<std::string> summary = SummaryForMail(options.cluster, *options.job_id);
    if (!summary.ok()) PrintError(summary.status().message());
    mail.body =
        summary.value_or(absl::StrCat("jobtop could not put the job's summary here. Run "
                                      "'jobtop summary ",
                                      *options.job_id, "' on the cluster.\n"));
  }
  return SendMail(mail, settings.timeout_seconds);
}

}  // namespace

const Subcommand kMailSummaryCommand = {
    .name = "mail-summary",
    .summary = "Mails the summary of a job that has ended.",
    .details =
        "jobtop's MailProg for Slurm runs it. It waits up to half a minute for the job to end.",
    .set_up = WithOptions<MailSummaryOptions, DeclareMailSummary, RunMailSummary>,
};

}  // namespace jobtop
