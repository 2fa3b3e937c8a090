#include "client/commands/watch.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "client/commands/commands.h"
#include "client/output.h"
#include "client/screen/gauges.h"
#include "client/screen/layout.h"
#include "common/clock.h"
#include "common/posix.h"
#include "common/status.h"
#include "model/report/words.h"
#include "views/json.h"

namespace jobtop {
namespace {

absl::StatusOr<Subject> SubjectOf(Feed::Locator locate) {
  ASSIGN_OR_RETURN(JobPlan plan, locate(false));
  return Subject{.plan = std::move(plan), .locate = std::move(locate)};
}

absl::StatusOr<Subject> FindJobs(const std::shared_ptr<const Cluster>& cluster,
                                 const ClientOptions& options, const std::string& host) {
  ASSIGN_OR_RETURN(std::optional<uid_t> owner, WhoseJobs(options.jobs));
  if (!host.empty()) owner.reset();
  return SubjectOf([cluster, owner, host](bool /*with_others*/) {
    return JobLocator(*cluster).LocateJobs(owner, host);
  });
}

absl::StatusOr<Snapshot> AwaitFrame(Feed& feed) {
  while (true) {
    ASSIGN_OR_RETURN(std::optional<Snapshot> snapshot, feed.Attend());
    if (snapshot) return *std::move(snapshot);
    WaitReadable(feed.fds(), feed.due_uptime() - Uptime());
  }
}

bool HasOnlyWaitingJobs(const Feed& feed, const Snapshot& snapshot) {
  return feed.question().list_title.empty() &&
         snapshot.report.waiting == snapshot.report.runs.size();
}

std::string FrameText(const Snapshot& snapshot, const ViewState& state, bool is_utf8) {
  const std::string text = PlainFrame(snapshot, state, OutputWidth());
  return is_utf8 ? text : InAscii(text);
}

absl::Status PrintFrames(const Cluster& cluster, Subject subject, const ClientOptions& options) {
  const bool is_json = options.format == Format::kJson;
  const bool is_utf8 = AdoptLocale();
  ViewState state = InitialViewState(options);
  state.program_path = true;
  if (is_json) state.fold = false;
  ProcessRequest wish = ProcessRequestOf(state, std::nullopt);
  wish.for_lists_too = is_json && options.job_id;
  Feed feed(cluster, std::move(subject.plan), std::move(subject.locate),
            {.delay_seconds = options.watch.delay_seconds});
  feed.Ask(wish);
  bool has_said_that_it_waits = false;
  for (uint64_t frames = 0; frames != options.watch.frames;) {
    ASSIGN_OR_RETURN(const Snapshot snapshot, AwaitFrame(feed));
    const bool is_over = IsOver(feed, snapshot);
    if (!is_over && HasOnlyWaitingJobs(feed, snapshot)) {
      if (!std::exchange(has_said_that_it_waits, true))
        PrintError(absl::StrCat("job ", snapshot.report.typed_id,
                                " is pending in the queue; waiting for it to start"));
      continue;
    }
    if (frames++ > 0 && !is_json) RETURN_IF_ERROR(Print("\n"));
    if (is_over) return PrintFinalSummary(cluster, feed, snapshot, options);
    RETURN_IF_ERROR(Print(is_json ? FrameJson(snapshot) : FrameText(snapshot, state, is_utf8)));
  }
  return absl::OkStatus();
}

absl::Status PrintEnd(const Cluster& cluster, Snapshot end, const ClientOptions& options) {
  AssessReport(cluster, end.report);
  PrintWarnings(end.report.warnings);
  return Print(options.format == Format::kJson ? FrameJson(end)
                                               : FormatSummary(end.report, options));
}

absl::Status Watch(const Cluster::Shared& cluster, Subject subject, bool may_use_screen,
                   const ClientOptions& options) {
  std::unique_ptr<Terminal> terminal = may_use_screen ? Terminal::Open() : nullptr;
  if (terminal == nullptr) return PrintFrames(*cluster, std::move(subject), options);
  return WatchOnScreen(cluster, std::move(subject), std::move(terminal), options);
}

// For a running job that the scheduler hides from the caller, and that its nodes show.
Feed::Locator LocatorThroughNodes(const Cluster::Shared& cluster, const std::string& id) {
  return [cluster, id](bool /*with_others*/) -> absl::StatusOr<JobPlan> {
    ASSIGN_OR_RETURN(const JobReport report, ReportJob(*cluster, id, nullptr));
    std::vector<v1::Facts> jobs;
    jobs.reserve(report.runs.size());
    for (const ShownRun& shown : report.runs) jobs.push_back(shown.run.facts());
    const uid_t owner = jobs.front().uid();
    JobPlan plan = JobLocator(*cluster).PlanFor(std::move(jobs), owner);
    plan.question.typed_id = report.typed_id;
    return plan;
  };
}

absl::Status WatchJob(const Cluster::Shared& cluster, const std::string& id, bool may_use_screen,
                      const ClientOptions& options) {
  absl::StatusOr<Subject> subject = SubjectOf(LocatorOf(cluster, id));
  const bool has_ended =
      subject.ok() && subject->plan.question.unstarted.empty() &&
      !subject->plan.question.started.empty() &&
      std::ranges::all_of(subject->plan.question.started, [](const v1::Facts& facts) {
        return facts.state() >= v1::JOB_STATE_ENDED;
      });
  absl::Status status = subject.status();
  if (subject.ok() && !has_ended) {
    status = Watch(cluster, *std::move(subject), may_use_screen, options);
    // The id may have passed from a job of the caller's to another user's.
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

}  // namespace

Feed::Locator LocatorOf(const std::shared_ptr<const Cluster>& cluster, const std::string& id) {
  return [cluster, id](bool with_others) {
    const JobLocator locator(*cluster);
    absl::StatusOr<JobPlan> plan = locator.Locate(id);
    if (plan.ok() && with_others) locator.NoteSharedHosts(plan->question);
    return plan;
  };
}

ViewState InitialViewState(const ClientOptions& options) {
  return {.query = options.processes,
          .fold = !options.watch.unfolded,
          .tree = options.watch.tree,
          .threads = options.watch.threads};
}

bool IsOver(const Feed& feed, const Snapshot& snapshot) {
  return feed.question().list_title.empty() && !snapshot.report.runs.empty() &&
         HasEnded(snapshot.report);
}

absl::Status PrintFinalSummary(const Cluster& cluster, const Feed& feed, const Snapshot& last,
                               const ClientOptions& options) {
  JobReport report = ReportJob(cluster, feed.question().typed_id, nullptr).value_or(last.report);
  return PrintEnd(cluster, {.time = last.time, .report = std::move(report)}, options);
}

absl::Status WatchCommand(const std::shared_ptr<const Cluster>& cluster,
                          const ClientOptions& options) {
  const ClientOptions::Watch& watch = options.watch;
  const bool may_use_screen = !watch.batch && options.format == Format::kText && OutputTerminal();
  const bool is_bare = !options.job_id && !options.jobs.user && !options.jobs.all_users;
  const std::string host = is_bare ? JobLocator(*cluster).ThisNode() : "";
  const bool wants_frames = watch.batch || watch.frames || watch.delay_seconds > 0;
  if (!options.job_id && !may_use_screen && !wants_frames)
    return JobsCommand(*cluster, options, host);

  if (options.job_id) return WatchJob(cluster, *options.job_id, may_use_screen, options);
  ASSIGN_OR_RETURN(Subject subject, FindJobs(cluster, options, host));
  return Watch(cluster, std::move(subject), may_use_screen, options);
}

}  // namespace jobtop
