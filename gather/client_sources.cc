#include "gather/client_sources.h"

#include <unistd.h>

#include <algorithm>
#include <functional>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/status.h"
#include "common/units.h"
#include "gather/assess_report.h"
#include "gather/command_sources.h"
#include "gather/job_locator.h"
#include "gather/job_stacks.h"

namespace jobtop {
namespace {

// Collects the runs of one id as they are gathered.
class RunCollector {
 public:
  RunCollector(const Cluster& cluster, bool assesses, bool keeps_answers)
      : cluster_(cluster), assesses_(assesses), keeps_answers_(keeps_answers) {}

  void Add(std::vector<v1::Run> oldest_first, const std::vector<NodeAnswer>& from) {
    if (keeps_answers_) AddAnswers(from, answers);
    for (AssessedRun& shown : LatestAttempts(std::move(oldest_first))) {
      if (shown.run.nodes().empty()) AddSample(shown.run.facts(), nullptr);
      for (const v1::RunNode& node : shown.run.nodes()) AddSample(shown.run.facts(), &node);
      if (assesses_) AssessRun(cluster_, shown);
      runs.Add(std::move(shown));
    }
  }

  RunList runs;
  std::vector<NodeAnswer> answers;
  // Stand-ins for the runs in errors and warnings. There is one for each different state of a job
  // and of a node, so even a large array has few.
  JobReport samples;

 private:
  void AddSample(const v1::Facts& facts, const v1::RunNode* node) {
    v1::Run sample;
    v1::Facts& kept = *sample.mutable_facts();
    kept.set_uid(facts.uid());
    kept.set_state(facts.state());
    kept.set_hosts_incomplete(facts.hosts_incomplete());
    if (facts.has_end_time()) kept.set_end_time(0);
    if (node != nullptr) sample.add_nodes()->set_status(node->status());
    if (node != nullptr && node->status() == v1::NODE_STATUS_MISSING) {
      sample.mutable_nodes(0)->set_name(node->name());
      sample.mutable_nodes(0)->set_problem(node->problem());
    }
    if (seen_.insert(sample.SerializeAsString()).second)
      samples.runs.push_back({.run = std::move(sample)});
  }

  const Cluster& cluster_;
  const bool assesses_;
  const bool keeps_answers_;
  std::set<std::string> seen_;
};

// Explains why no source has any run of the job.
absl::Status ExplainUnknown(const Cluster& cluster, const std::string& id,
                            const GatheredRuns& gathered, const CommandSources& sources) {
  const std::string subject = "job " + id;
  const absl::Status& unknown_cluster = sources.unknown_cluster();
  if (HasFailed(gathered.controller)) {
    if (unknown_cluster.ok() || cluster.config().scheduler.cluster.empty())
      return gathered.controller;
    return {gathered.controller.code(),
            absl::StrCat(CauseOf(gathered.controller), "; and ", unknown_cluster.message())};
  }
  RETURN_IF_ERROR(CheckNotRefused(subject, gathered.answers));
  if (absl::IsPermissionDenied(gathered.archive)) {
    return absl::PermissionDeniedError(absl::StrCat(
        "you may not see ", subject, ": a job is shown only to its owner, root and support staff"));
  }
  if (cluster.has_chosen_nodes() || cluster.is_only_in_archive()) {
    RETURN_IF_ERROR(unknown_cluster);
    if (gathered.archive.ok())
      return absl::NotFoundError("the archive of finished jobs has no " + subject);
    if (cluster.is_only_in_archive() || absl::IsInvalidArgument(gathered.archive))
      return gathered.archive;
  }
  if (cluster.scheduler() == nullptr) {
    absl::Status status = CheckHasFigures({.typed_id = id}, gathered.answers, {});
    if (cluster.has_chosen_nodes() || !HasFailed(gathered.archive)) return status;
    return absl::UnavailableError(absl::StrCat(status.message(), "; there is also no answer from ",
                                               gathered.archive.message()));
  }
  // Accounting has every job, so if it has answered, a silent node cannot be hiding this one.
  const bool is_certain = gathered.accounting.ok() && !cluster.scheduler()->forgets_ended_jobs();
  std::vector<std::string> failures =
      is_certain ? std::vector<std::string>() : sources.unsearched();
  for (const absl::Status& source : {gathered.accounting, gathered.archive}) {
    if (HasFailed(source) && !is_certain) failures.push_back(CauseOf(source));
  }
  if (failures.empty()) return UnknownJob(*cluster.scheduler(), id);
  return absl::UnavailableError(absl::StrCat(
      cluster.scheduler()->title(), " does not list ", subject,
      " now, and not all records of finished jobs could be searched: ",
      absl::StrJoin(failures, "; "), "; try again later, or name the job's nodes with --nodes"));
}

// Reports on all but the runs, which stay in `found`.
absl::StatusOr<JobReport> ReportOf(const Cluster& cluster, const JobReference& job,
                                   const GatheredRuns& gathered, const RunCollector& found,
                                   const CommandSources& sources, const v1::ProcessQuery* query) {
  const size_t count = found.runs.size();
  const bool waits_to_run_again =
      gathered.unstarted.size() == 1 && count == 1 &&
      found.runs.Load(0).run.facts().job_id() == gathered.unstarted[0].job_id();
  if (!gathered.unstarted.empty() && (count == 0 || (waits_to_run_again && query != nullptr)))
    return ExplainNotStarted(job.id, gathered.unstarted.front());
  if (count == 0) return ExplainUnknown(cluster, job.id, gathered, sources);
  JobReport report{.typed_id = job.id,
                   .waiting = waits_to_run_again ? 0 : CountWaiting(gathered.unstarted),
                   .cancelled_ids = gathered.cancelled_ids,
                   .missing_tasks = gathered.missing_tasks};
  JobQuestion question{.typed_id = job.id, .scheduler_asked = true};
  for (const AssessedRun& shown : found.samples.runs) question.started.push_back(shown.run.facts());
  RETURN_IF_ERROR(CheckHasFigures(question, gathered.answers, found.samples));
  report.warnings = DescribeMissingNodes(found.samples.runs);
  if (gathered.has_broken_answer && !report.missing_tasks.empty())
    report.warnings.push_back(report.missing_tasks);
  if (!report.warnings.empty() && HasFailed(gathered.archive))
    report.warnings.push_back("no figures from " + CauseOf(gathered.archive));
  const auto may_lack_nodes = [](const v1::Facts& facts) { return facts.hosts_incomplete(); };
  if (!report.missing_tasks.empty() || std::ranges::any_of(question.started, may_lack_nodes))
    std::ranges::copy(sources.unsearched(), std::back_inserter(report.warnings));
  // The job can have started again since the controller was asked.
  if (waits_to_run_again && HasEnded(found.samples)) {
    report.warnings.push_back(absl::StrCat(
        "job ", job.id,
        " was requeued, and has not started again; these figures are from its last attempt"));
  }
  if (query != nullptr) {
    found.runs.Reader().ForEach(
        [&report](const AssessedRun& shown) { report.runs.push_back(shown); });
    AddProcesses(RunBuilder(found.answers), *query, report);
    report.runs.clear();
    if (HasFailed(gathered.controller))
      report.warnings.push_back("some of the job's nodes may be missing here: " +
                                CauseOf(gathered.controller));
    else if (!HasEnded(found.samples) && std::ranges::any_of(question.started, may_lack_nodes))
      report.warnings.emplace_back(
          "the job has more nodes than were asked, so some processes may be missing");
  }
  if (!job.step.empty() && query != nullptr && report.processes.empty())
    report.warnings.push_back(absl::StrCat("no process of step ", job.step, " is running"));
  if (!job.step.empty() && query == nullptr) {
    report.warnings.push_back(
        absl::StrCat("these figures are for the whole job, not for its step ", job.step));
  }
  return report;
}

// With `stack_answers`, the nodes take stacks, and their answers are put there.
absl::StatusOr<ListedReport> FindJobRuns(const Cluster& cluster, const std::string& typed_id,
                                         const v1::ProcessQuery* query, bool assesses,
                                         const ProgressSink& progress,
                                         std::vector<NodeAnswer>* stack_answers = nullptr) {
  ASSIGN_OR_RETURN(const JobReference job, JobLocator(cluster).ParseJobId(typed_id));
  CommandSources sources(cluster, job, query);
  if (stack_answers != nullptr) sources.AskForStacks();
  const uid_t caller = cluster.for_user().value_or(getuid());
  bool is_another_users = false;
  bool has_ended = false;
  const auto gather = [&](std::optional<uid_t> owner) -> absl::StatusOr<ListedReport> {
    RunCollector found(cluster, assesses, /*keeps_answers=*/query != nullptr);
    ASSIGN_OR_RETURN(const GatheredRuns gathered,
                     StreamRuns({.job = job, .owner = owner}, sources,
                                std::bind_front(&RunCollector::Add, &found), progress));
    RETURN_IF_ERROR(found.runs.status());
    found.runs.SortByDisplayId();
    const auto is_anothers = [caller](const v1::Facts& facts) { return facts.uid() != caller; };
    is_another_users = std::ranges::any_of(gathered.unstarted, is_anothers) ||
                       std::ranges::any_of(found.samples.runs, [&](const AssessedRun& each) {
                         return is_anothers(each.run.facts());
                       });
    ASSIGN_OR_RETURN(JobReport report, ReportOf(cluster, job, gathered, found, sources, query));
    has_ended = report.waiting == 0 && HasEnded(found.samples);
    if (stack_answers != nullptr) *stack_answers = std::move(found.answers);
    return ListedReport{.report = std::move(report), .runs = std::move(found.runs)};
  };
  absl::StatusOr<ListedReport> listed = gather(std::nullopt);
  if (listed.ok() || !is_another_users || query != nullptr) return listed;
  // The id has passed to another user's job, and the caller may mean an earlier one of their own.
  absl::StatusOr<ListedReport> own = gather(caller);
  return own.ok() && has_ended ? std::move(own) : std::move(listed);
}

absl::StatusOr<JobReport> WithRuns(ListedReport listed) {
  for (size_t index = 0; index < listed.runs.size(); ++index)
    listed.report.runs.push_back(listed.runs.Load(index));
  RETURN_IF_ERROR(listed.runs.status());
  return std::move(listed.report);
}

absl::StatusOr<StackReport> ReportKeptStacks(const Cluster& cluster, const std::string& typed_id) {
  ASSIGN_OR_RETURN(const ListedReport listed,
                   FindJobRuns(cluster, typed_id, nullptr, /*assesses=*/false, nullptr));
  StackReport report{.has_several_jobs = listed.runs.size() > 1,
                     .warnings = listed.report.warnings};
  size_t unfetched = 0;
  listed.runs.Reader().ForEach([&](const AssessedRun& shown) {
    if (shown.run.stacks_were_kept() && shown.run.kept_stacks().empty()) ++unfetched;
    for (const v1::Stacks& stacks : shown.run.kept_stacks())
      report.entries.push_back({.job_id = shown.run.facts().display_id(), .stacks = stacks});
    for (const v1::RunNode& node : shown.run.nodes()) {
      if (node.status() == v1::NODE_STATUS_MISSING) report.missing_nodes.insert(node.name());
    }
  });
  RETURN_IF_ERROR(listed.runs.status());
  const std::string& id = listed.report.typed_id;
  if (unfetched > 0) {
    report.warnings.push_back(absl::StrCat(
        "the kept stacks of ", FormatCount(unfetched, "job"), " could not be fetched; ",
        report.has_several_jobs ? "name one task" : "try again later"));
  } else if (report.entries.empty()) {
    report.warnings.push_back(
        absl::StrCat("job ", id, " has ended, and no stacks of it were kept; 'jobtop summary ", id,
                     "' says what it used"));
  }
  return report;
}

}  // namespace

absl::StatusOr<ListedReport> ListJob(const Cluster& cluster, const std::string& typed_id,
                                     const ProgressSink& progress) {
  return FindJobRuns(cluster, typed_id, nullptr, /*assesses=*/true, progress);
}

absl::StatusOr<JobReport> ReportJob(const Cluster& cluster, const std::string& typed_id,
                                    const v1::ProcessQuery* query) {
  ASSIGN_OR_RETURN(ListedReport listed,
                   FindJobRuns(cluster, typed_id, query, /*assesses=*/false, nullptr));
  return WithRuns(std::move(listed));
}

absl::StatusOr<StackReport> ReportStacks(const Cluster& cluster, const std::string& typed_id) {
  const v1::ProcessQuery query = QueryForStacks();
  std::vector<NodeAnswer> answers;
  ASSIGN_OR_RETURN(ListedReport listed,
                   FindJobRuns(cluster, typed_id, &query, /*assesses=*/false, nullptr, &answers));
  ASSIGN_OR_RETURN(const JobReport jobs, WithRuns(std::move(listed)));
  absl::StatusOr<StackReport> report = MergeStacks(jobs, RunBuilder(answers));
  if (report.ok() && !report->entries.empty()) return report;
  if (HasEnded(jobs)) return ReportKeptStacks(cluster, typed_id);
  if (report.ok() && report->warnings.empty())
    report->warnings.push_back(absl::StrCat("no process of job ", jobs.typed_id, " is running"));
  return report;
}

}  // namespace jobtop
