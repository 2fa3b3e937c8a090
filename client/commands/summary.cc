#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/cli/output.h"
#include "client/commands/commands.h"
#include "client/shared/cluster_options.h"
#include "client/shared/format_option.h"
#include "client/shared/history_options.h"
#include "client/shared/job_options.h"
#include "client/shared/long_output.h"
#include "client/shared/past_runs.h"
#include "client/shared/summaries.h"
#include "common/status.h"
#include "common/units.h"
#include "gather/assess_report.h"
#include "gather/client_sources.h"
#include "gather/job_locator.h"
#include "views/kinds.h"
#include "views/workflow_profiles.h"

namespace jobtop {
namespace {

struct SummaryOptions {
  std::vector<std::string> job_ids;
  SummaryFormat style;
  std::optional<uint32_t> exit_status;  // How the work ended in the script that runs this command.
  PeriodOptions period;
  UserOptions users;
  bool by_name = false;
  AccountingFiles files;
  ClusterOptions cluster;

  bool asks_for_history() const { return period.is_given() || !files.paths.empty(); }
};

absl::StatusOr<uint32_t> ParseExitStatus(const std::string& text) {
  if (const std::optional<uint32_t> status = ParseUnsigned32(text); status && *status <= 255)
    return *status;
  return absl::InvalidArgumentError(absl::StrCat("'", text, "' is not a number from 0 to 255"));
}

absl::Status CheckSummaryOptions(const SummaryOptions& options) {
  const Format format = options.style.format;
  if (options.by_name && (format == Format::kSeff || format == Format::kHtml))
    return absl::InvalidArgumentError(
        "with --by name, --format must be text, json or csv, or else snakemake or nextflow");
  if (!options.by_name && (format == Format::kSnakemake || format == Format::kNextflow))
    return absl::InvalidArgumentError(
        "this format has a request for each step of a pipeline; add --by name");
  if (options.exit_status && (!options.job_ids.empty() || options.asks_for_history())) {
    return absl::InvalidArgumentError(
        "--exit-status works only as the last line of a job's script; leave it out, or give no job "
        "id, time or file");
  }
  return CheckNoClusterForFiles(options.cluster, options.files);
}

void DeclareSummary(OptionList& list, SummaryOptions& options) {
  list.SetArguments({"JOBID", OptionList::Arguments::Count::kAny,
                     "Name one or more jobs. In the last line of a job's script, name none, and "
                     "the summary is of that job."},
                    options.job_ids);
  AddVerboseOption(list, options.style);
  list.AddFlag("--all-attempts", "Also shows the earlier attempts of a job that was requeued.",
               options.style.all_attempts);
  list.AddValue({"--exit-status", "N",
                 "Tells jobtop how the job's work ended, in the last line of a job's script. "
                 "Give it the value of $?. jobtop then exits with that status."},
                ParseExitStatus, options.exit_status);
  AddPeriodOptions(list, options.period);
  AddUserOptions(list, "finished jobs, when a period or a file chooses the jobs", options.users);
  list.AddChoice("--by",
                 "Groups the jobs by name, or by the rule of a pipeline, and recommends one "
                 "request for each group. The formats snakemake and nextflow write those requests "
                 "as configuration.",
                 Choices<bool>{{"name", true}}, options.by_name);
  AddFromOptions(list, options.files);
  Choices<Format> formats = SummaryFormats();
  formats.insert(formats.end(),
                 {{"snakemake", Format::kSnakemake}, {"nextflow", Format::kNextflow}});
  AddFormatOption(list, formats, options.style.format);
  AddClusterOptions(list, options.cluster);
  list.AddCheck([&options] { return CheckSummaryOptions(options); });
}

// Splits arguments such as "12,13" into single ids.
std::vector<std::string> SplitIds(const std::vector<std::string>& arguments) {
  std::vector<std::string> ids;
  for (const std::string& argument : arguments) {
    // A comma in brackets, as in 12_[1,3], is part of one id.
    const std::vector<std::string> more =
        absl::StrSplit(argument, argument.find('[') == std::string::npos ? ',' : ' ');
    ids.insert(ids.end(), more.begin(), more.end());
  }
  return ids;
}

// Joins the reports of several jobs. A job that cannot be reported gives a warning, unless no job
// can. A malformed id is always an error.
absl::StatusOr<ListedReport> ReportAll(const Cluster& cluster, const std::vector<std::string>& ids,
                                       ProgressLine& progress) {
  const ProgressSink show = std::bind_front(&ProgressLine::Count, &progress);
  ListedReport all{.report = {.typed_id = absl::StrJoin(ids, ",")}};
  if (ids.size() == 1) {
    absl::StatusOr<ListedReport> only = ListJob(cluster, ids[0], show);
    if (only.ok()) only->report.typed_id = ids[0];
    return only;
  }
  absl::Status failure;
  std::set<std::string> seen;
  std::vector<std::string>& warnings = all.report.warnings;
  for (size_t done = 0; done < ids.size(); ++done) {
    progress.Count("Looking up", done + 1, ids.size());
    // Only an array has progress of its own that is worth showing.
    const absl::StatusOr<ListedReport> job =
        ListJob(cluster, ids[done], [&show](const char* stage, size_t tasks, size_t total) {
          if (tasks > 1) show(stage, tasks, total);
        });
    if (absl::IsInvalidArgument(job.status())) return job.status();
    failure.Update(job.status());
    if (!job.ok()) {
      warnings.emplace_back(job.status().message());
      continue;
    }
    for (size_t index = 0; index < job->runs.size(); ++index) {
      AssessedRun shown = job->runs.Load(index);
      if (seen.insert(shown.run.facts().job_id()).second) all.runs.Add(std::move(shown));
    }
    RETURN_IF_ERROR(job->runs.status());
    RETURN_IF_ERROR(all.runs.status());
    all.report.waiting += job->report.waiting;
    std::ranges::copy(job->report.cancelled_ids, std::back_inserter(all.report.cancelled_ids));
    if (all.report.missing_tasks.empty()) all.report.missing_tasks = job->report.missing_tasks;
    warnings.insert(warnings.end(), job->report.warnings.begin(), job->report.warnings.end());
  }
  if (all.runs.size() == 0 && !failure.ok()) return failure;
  return all;
}

// Each kind is judged only when it is written, since there can be as many kinds as jobs.
absl::Status WriteByKind(const Cluster& cluster, const ListedReport& listed, Format format,
                         ProgressLine& progress, const TextSink& out) {
  using Members = std::map<JobKind, std::vector<size_t>>;
  Members members;
  size_t position = 0;
  WithProgress(listed.runs.Reader(), "Grouping", progress).ForEach([&](const AssessedRun& shown) {
    members[KindOfRun(shown.run)].push_back(position++);
  });
  std::vector<const Members::value_type*> kinds;
  for (const Members::value_type& each : members) kinds.push_back(&each);
  size_t done = 0;
  const auto judge = [&](size_t index) {
    const std::vector<size_t>& indices = kinds[index]->second;
    auto each = std::make_shared<KindReport>(KindReport{.kind = kinds[index]->first});
    each->runs = {indices.size(), [&listed, &indices, &progress, done](size_t member) {
                    progress.Count("Planning requests", done + member + 1, listed.runs.size());
                    return listed.runs.Reader().at(indices[member]);
                  }};
    done += indices.size();
    each->report.missing_tasks = listed.report.missing_tasks;
    JudgeTogether(cluster, PlainRuns(each->runs), Selection::kByKind, each->report);
    return each;
  };
  const auto has_first_user = [&kinds](const auto* each) {
    return each->first.user == kinds.front()->first.user;
  };
  const ShownKinds shown{.kinds = {kinds.size(), judge},
                         .has_one_user = std::ranges::all_of(kinds, has_first_user),
                         .shortfalls = listed.report.shortfalls};
  if (format == Format::kText) WriteKindsText(shown, out);
  if (format == Format::kJson) WriteKindsJson(shown, out);
  if (format == Format::kCsv) WriteKindsCsv(shown, out);
  if (format != Format::kSnakemake && format != Format::kNextflow) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string text, format == Format::kSnakemake
                                               ? SnakemakeProfile(shown)
                                               : NextflowConfiguration(shown));
  out(text);
  return absl::OkStatus();
}

absl::StatusOr<ListedReport> FindRunsInFiles(const Cluster& cluster, const SummaryOptions& options,
                                             const std::vector<std::string>& ids,
                                             ProgressLine& progress) {
  AccountingFiles files = options.files;
  files.table.needed = {RecordField::kWallTime, RecordField::kCpus, RecordField::kCpuTime};
  if (options.by_name) files.table.needed.push_back(RecordField::kName);
  ASSIGN_OR_RETURN(ListedReport listed,
                   RunsInFiles(cluster, files, {.period = options.period},
                               options.users.user.value_or(""), ids, progress));
  if (listed.runs.size() > 0) return listed;
  return absl::NotFoundError(
      absl::StrCat(absl::StrJoin(files.paths, ", "), " has no finished job",
                   ids.empty() ? " that matches the options" : " " + listed.report.typed_id,
                   "; 'jobtop acct --jobs FILE' lists the jobs in a file"));
}

absl::StatusOr<ListedReport> FindRuns(const Cluster& cluster, const SummaryOptions& options,
                                      ProgressLine& progress) {
  const std::vector<std::string> ids = SplitIds(options.job_ids);
  if (!options.files.paths.empty()) return FindRunsInFiles(cluster, options, ids, progress);
  if (ids.empty()) {
    ASSIGN_OR_RETURN(const std::optional<uid_t> owner, WhoseJobs(options.users));
    return RunsInArchive(cluster, owner, {.period = options.period}, progress);
  }
  if (options.period.is_given())
    return absl::InvalidArgumentError(
        "job ids cannot be used with --since, --until or --last-month; give one or the other");
  return ReportAll(cluster, ids, progress);
}

absl::Status PrintSummary(const Cluster& cluster, ListedReport listed,
                          const SummaryOptions& options, ProgressLine& progress) {
  JobReport& report = listed.report;
  const Format format = options.style.format;
  PrintCaveats(report, progress);
  if (!options.by_name) {
    if (listed.runs.size() == 0 && report.waiting == 0)
      return absl::NotFoundError("no job ended in that time");
    // These two formats have no place for a request.
    if (format != Format::kCsv && format != Format::kSeff) {
      JudgeTogether(cluster,
                    PlainRuns(WithProgress(listed.runs.Reader(), "Planning a request", progress)),
                    report.typed_id.empty() ? Selection::kByTime : Selection::kById, report);
    }
    RETURN_IF_ERROR(listed.runs.status());
  }
  absl::Status written;
  RETURN_IF_ERROR(PrintPieces(progress, [&](const TextSink& out) {
    if (options.by_name) {
      written = WriteByKind(cluster, listed, format, progress, out);
    } else {
      WriteSummary(report, WithProgress(listed.runs.Reader(), "Writing", progress), options.style,
                   out);
    }
  }));
  RETURN_IF_ERROR(written);
  return listed.runs.status();
}

absl::Status SummarizeOwnJob(const Cluster& cluster, const SummaryOptions& options) {
  if (options.by_name)
    return absl::InvalidArgumentError(
        "--by name needs some jobs to group; add job ids, a time such as '--since 7d', or '--from "
        "FILE'");
  std::optional<OwnJob> job = JobLocator(cluster).FindOwnJob();
  if (!job)
    return absl::InvalidArgumentError(
        "a job id is needed, as in 'jobtop summary 123'; 'jobtop jobs' lists your jobs");
  if (options.exit_status) job->wait_status = *options.exit_status << 8U;
  const absl::StatusOr<std::string> text =
      OwnJobSummary(cluster, *job, options.style, v1::RUN_FORM_TEXT);
  if (text.ok()) return Print(*text);
  // The shell that salloc starts is seldom on one of the job's nodes. From there, the job is looked
  // up by its id like any other.
  const bool is_elsewhere = absl::IsNotFound(text.status()) || !cluster.nodes().LocalDaemon();
  if (!is_elsewhere || options.cluster.socket) return text.status();
  ProgressLine progress("");
  ASSIGN_OR_RETURN(ListedReport listed, ListJob(cluster, job->job_id, nullptr));
  return PrintSummary(cluster, std::move(listed), options, progress);
}

absl::Status Summarize(const SummaryOptions& options) {
  if (options.job_ids.empty() && !options.asks_for_history()) {
    ASSIGN_OR_RETURN(const Cluster::Shared cluster, OpenCluster(options.cluster));
    return SummarizeOwnJob(*cluster, options);
  }
  ASSIGN_OR_RETURN(const Cluster::Shared cluster, OpenClusterForHistory(options.cluster));
  ProgressLine progress("Looking for jobs");
  ASSIGN_OR_RETURN(ListedReport listed, FindRuns(*cluster, options, progress));
  return PrintSummary(*cluster, std::move(listed), options, progress);
}

// The status of a script's last line is the job's, which jobtop must not change even if it fails.
absl::StatusOr<int> RunSummary(const SummaryOptions& options) {
  const absl::Status status = Summarize(options);
  if (!status.ok() && !options.exit_status) return status;
  if (!status.ok()) PrintError(status.message());
  return static_cast<int>(options.exit_status.value_or(0));
}

}  // namespace

const Subcommand kSummaryCommand = {
    .name = "summary",
    .summary = "Says what a job used, grades it, and says what to ask for next time.",
    .details =
        "The job can be running or finished. Several jobs, or an array, give one table and one "
        "request that fits them all. For two runs of the same kind of job, it also says what "
        "differed.",
    .set_up = WithOptions<SummaryOptions, DeclareSummary, RunSummary>,
};

}  // namespace jobtop
