// The live view, which is what jobtop does when no command is named.

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/cli/output.h"
#include "client/commands/commands.h"
#include "client/live/subject.h"
#include "client/shared/cluster_options.h"
#include "client/shared/format_option.h"
#include "client/shared/job_list.h"
#include "client/shared/job_options.h"
#include "client/shared/summaries.h"
#include "client/terminal/frames.h"
#include "client/terminal/screen_loop.h"
#include "common/clock.h"
#include "common/status.h"
#include "common/version.h"
#include "gather/assess_report.h"
#include "gather/client_sources.h"
#include "gather/job_locator.h"
#include "model/job_states.h"
#include "views/json.h"

namespace jobtop {
namespace {

struct WatchOptions {
  std::vector<std::string> job_ids;  // There is at most one.
  FrameOptions live;
  bool unfolded = false;
  bool tree = false;
  bool threads = false;
  ProcessOptions processes;
  UserOptions users;
  Format format = Format::kText;
  ClusterOptions cluster;
  bool version = false;

  bool has_job_id() const { return !job_ids.empty(); }
};

void DeclareWatch(OptionList& list, WatchOptions& options) {
  list.SetArguments({"JOBID", OptionList::Arguments::Count::kAtMostOne, kJobIdHelp},
                    options.job_ids);
  AddFrameOptions(list, options.live);
  list.AddFlag("--no-fold",
               "Gives each rank a row of its own, instead of one row for each program.",
               options.unfolded);
  list.AddFlag("--tree", "Shows each process below its parent.", options.tree);
  list.AddFlag("-H,--threads", "Shows the threads of each process.", options.threads);
  AddProcessOptions(list, options.processes);
  AddUserOptions(list, "jobs, when no job is named", options.users);
  AddFormatOption(list, BasicFormats(), options.format);
  AddClusterOptions(list, options.cluster);
  list.AddFlag("--version", "Prints jobtop's version and commit.", options.version);
}

ViewState InitialViewState(const WatchOptions& options) {
  return {.query = options.processes.Query(),
          .fold = !options.unfolded,
          .tree = options.tree,
          .threads = options.threads};
}

absl::StatusOr<Subject> SubjectOf(Feed::Locator locate) {
  ASSIGN_OR_RETURN(JobPlan plan, locate(false));
  return Subject{.plan = std::move(plan), .locate = std::move(locate)};
}

absl::StatusOr<Subject> FindJobs(const Cluster::Shared& cluster, const WatchOptions& options,
                                 const std::string& host) {
  ASSIGN_OR_RETURN(std::optional<uid_t> owner, WhoseJobs(options.users));
  if (!host.empty()) owner.reset();
  return SubjectOf([cluster, owner, host](bool /*with_others*/) {
    return JobLocator(*cluster).LocateJobs(owner, host);
  });
}

bool HasOnlyWaitingJobs(const Feed& feed, const LiveSnapshot& snapshot) {
  return feed.question().list_title.empty() &&
         snapshot.report.waiting == snapshot.report.runs.size();
}

absl::Status PrintEnd(const Cluster& cluster, LiveSnapshot end, const WatchOptions& options) {
  AssessReport(cluster, end.report);
  PrintWarnings(end.report.warnings);
  return Print(options.format == Format::kJson ? FrameJson(end) : FormatSummary(end.report, {}));
}

// Gathers the job once more, from every source. The `last` frame stands in if that fails.
absl::Status PrintFinalSummary(const Cluster& cluster, const LiveSnapshot& last,
                               const WatchOptions& options) {
  JobReport report = ReportJob(cluster, last.report.typed_id, nullptr).value_or(last.report);
  return PrintEnd(cluster, {.time = last.time, .report = std::move(report)}, options);
}

absl::Status PrintFrames(const Cluster& cluster, Subject subject, const WatchOptions& options) {
  const bool is_json = options.format == Format::kJson;
  const bool is_utf8 = AdoptLocale();
  ViewState state = InitialViewState(options);
  state.program_path = true;
  if (is_json) state.fold = false;
  ProcessRequest request = ProcessRequestOf(state, std::nullopt);
  request.for_lists_too = is_json && options.has_job_id();
  Feed feed(Feed::SourcesOf(cluster), std::move(subject.plan), std::move(subject.locate),
            {.delay_seconds = options.live.delay_seconds});
  feed.SetRequest(request);
  bool has_said_that_it_waits = false;
  for (uint64_t frames = 0; frames != options.live.frames;) {
    ASSIGN_OR_RETURN(const LiveSnapshot snapshot, AwaitFrame(feed));
    const bool is_over = IsOver(feed, snapshot);
    if (!is_over && HasOnlyWaitingJobs(feed, snapshot)) {
      if (!std::exchange(has_said_that_it_waits, true))
        PrintError(absl::StrCat("job ", snapshot.report.typed_id,
                                " is pending in the queue; waiting for it to start"));
      continue;
    }
    if (frames++ > 0 && !is_json) RETURN_IF_ERROR(Print("\n"));
    if (is_over) return PrintFinalSummary(cluster, snapshot, options);
    RETURN_IF_ERROR(Print(is_json ? FrameJson(snapshot) : FrameText(snapshot, state, is_utf8)));
  }
  return absl::OkStatus();
}

absl::Status Watch(const Cluster::Shared& cluster, Subject subject, bool may_use_screen,
                   const WatchOptions& options) {
  std::unique_ptr<Terminal> terminal = may_use_screen ? Terminal::Open() : nullptr;
  if (terminal == nullptr) return PrintFrames(*cluster, std::move(subject), options);
  ASSIGN_OR_RETURN(const std::optional<LiveSnapshot> last,
                   WatchOnScreen(cluster, std::move(subject), std::move(terminal),
                                 {.initial_state = InitialViewState(options),
                                  .delay_seconds = options.live.delay_seconds,
                                  .frames = options.live.frames}));
  return last ? PrintFinalSummary(*cluster, *last, options) : absl::OkStatus();
}

// A locator for a running job that the scheduler hides from the caller, but that its nodes show.
Feed::Locator LocatorThroughNodes(const Cluster::Shared& cluster, const std::string& id) {
  return [cluster, id](bool /*with_others*/) -> absl::StatusOr<JobPlan> {
    ASSIGN_OR_RETURN(const JobReport report, ReportJob(*cluster, id, nullptr));
    std::vector<v1::Facts> jobs;
    jobs.reserve(report.runs.size());
    for (const AssessedRun& shown : report.runs) jobs.push_back(shown.run.facts());
    const uid_t owner = jobs.front().uid();
    JobPlan plan = JobLocator(*cluster).PlanFor(std::move(jobs), owner);
    plan.question.typed_id = report.typed_id;
    return plan;
  };
}

absl::Status WatchJob(const Cluster::Shared& cluster, const std::string& id, bool may_use_screen,
                      const WatchOptions& options) {
  absl::StatusOr<Subject> subject = SubjectOf(LocatorOf(cluster, id));
  const bool has_ended =
      subject.ok() && subject->plan.question.unstarted.empty() &&
      !subject->plan.question.started.empty() &&
      std::ranges::all_of(subject->plan.question.started,
                          [](const v1::Facts& facts) { return HasEnded(facts.state()); });
  absl::Status status = subject.status();
  if (subject.ok() && !has_ended) {
    status = Watch(cluster, *std::move(subject), may_use_screen, options);
    // After the scheduler's counter has wrapped, another user's job may have the id of one of the
    // caller's finished jobs. ReportJob then finds the caller's own.
    if (!absl::IsPermissionDenied(status)) return status;
  } else if (!subject.ok() && !absl::IsNotFound(status)) {
    return status;
  }
  ASSIGN_OR_RETURN(JobReport report, ReportJob(*cluster, id, nullptr));
  if (HasEnded(report))
    return PrintEnd(*cluster, {.time = Instant::Now().wall, .report = std::move(report)}, options);
  ASSIGN_OR_RETURN(Subject hidden, SubjectOf(LocatorThroughNodes(cluster, id)));
  return Watch(cluster, std::move(hidden), may_use_screen, options);
}

absl::Status RunWatch(const WatchOptions& options) {
  if (options.version) return Print("jobtop " + Version() + "\n");
  UseOwnTerminfo();
  ASSIGN_OR_RETURN(const Cluster::Shared cluster, OpenCluster(options.cluster));
  const bool may_use_screen =
      !options.live.batch && options.format == Format::kText && OutputTerminal();
  if (options.has_job_id()) return WatchJob(cluster, options.job_ids[0], may_use_screen, options);

  // On a compute node, the list is of that node's jobs, unless the user has chosen whose to list.
  const bool names_users = options.users.user || options.users.all_users;
  const std::string host = names_users ? "" : JobLocator(*cluster).ThisNode();
  const bool wants_frames =
      options.live.batch || options.live.frames || options.live.delay_seconds > 0;
  if (!may_use_screen && !wants_frames) {
    ASSIGN_OR_RETURN(const std::optional<uid_t> owner, WhoseJobs(options.users));
    ASSIGN_OR_RETURN(const JobReport report, CurrentJobs(*cluster, owner, host));
    return PrintJobList(report, options.format);
  }
  ASSIGN_OR_RETURN(Subject subject, FindJobs(cluster, options, host));
  return Watch(cluster, std::move(subject), may_use_screen, options);
}

}  // namespace

const Subcommand kWatchCommand = {
    .name = "",
    .summary = "Shows a batch job live, on all its nodes.",
    .details =
        "Press h there for the keys, and q to leave. Without a JOBID, it lists your jobs, and "
        "Enter opens one.",
    .set_up = WithOptions<WatchOptions, DeclareWatch, RunWatch>,
};

}  // namespace jobtop
