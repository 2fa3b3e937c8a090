#include "client/shared/past_runs.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "accounting/usage_tally.h"
#include "client/cli/output.h"
#include "common/status.h"
#include "gather/assess_report.h"
#include "gather/job_report.h"
#include "model/advice/assess.h"
#include "model/facts_merge.h"
#include "schedulers/registry/registry.h"

namespace jobtop {
namespace {

constexpr size_t kMaxPastRuns = 100'000;

absl::Status TooManyRuns() {
  return absl::InvalidArgumentError(
      "more than 100,000 jobs match, which is too many to show; choose fewer with --since, --until "
      "or --user");
}

// Whether the id that a user typed stands for the job `id`. An array's id stands for its tasks, and
// an id matches with or without the name of the PBS server.
bool CoversId(absl::string_view typed, absl::string_view id) {
  if (absl::EndsWith(typed, "[]")) typed.remove_suffix(2);
  if (typed.size() > id.size()) return absl::StartsWith(typed, id) && typed[id.size()] == '.';
  return absl::StartsWith(id, typed) &&
         (id.size() == typed.size() || absl::StrContains("._[+", id[typed.size()]));
}

// A record from a file, which waits in a Spool.
struct SpooledRecord {
  std::string job_id;
  double end_time = 0;
  Spool::Place place;
};

// Groups the records by job. The jobs are in order of their first ends, and so are their records.
std::vector<std::vector<Spool::Place>> GroupByJob(std::vector<SpooledRecord> records) {
  std::ranges::stable_sort(records, {}, &SpooledRecord::end_time);
  absl::flat_hash_map<absl::string_view, size_t> index_of_job;
  std::vector<std::vector<Spool::Place>> jobs;
  for (const SpooledRecord& record : records) {
    const auto [entry, is_new] = index_of_job.emplace(record.job_id, jobs.size());
    if (is_new) jobs.emplace_back();
    jobs[entry->second].push_back(record.place);
  }
  return jobs;
}

AssessedRun JobInRecords(const Spool& spool, const std::vector<Spool::Place>& places) {
  std::vector<v1::Facts> records;
  for (const Spool::Place place : places) spool.Read(place, records.emplace_back());
  std::vector<v1::Run> runs;
  for (const v1::Facts& facts : AttemptsInRecords(std::move(records)))
    runs.push_back(RunOfRecord(facts, TraitsOf(facts)));
  return std::move(LatestAttempts(std::move(runs)).front());
}

}  // namespace

absl::Status ReadFiles(const AccountingFiles& files, const RecordSink& sink,
                       ProgressLine& progress) {
  const ReadProgress show = [&progress](double share, uint64_t lines) {
    progress.Show(
        absl::StrFormat("Read %d lines%s", lines,
                        share > 0 ? absl::StrFormat(", %.0f%%", 100 * std::min(share, 1.0)) : ""));
  };
  // The user may be typing the input.
  progress.Hide();
  const absl::StatusOr<std::vector<std::string>> warnings =
      ReadAccounting(files, AllAccountingFormats(), sink, show);
  progress.Hide();
  if (warnings.ok()) PrintWarnings(*warnings);
  return warnings.status();
}

absl::StatusOr<ListedReport> RunsInFiles(const Cluster& cluster, const AccountingFiles& files,
                                         const v1::UsageQuery& query,
                                         const std::vector<std::string>& ids,
                                         ProgressLine& progress) {
  Spool spool;
  std::vector<SpooledRecord> records;
  const RecordSink add = [&](const JobRecord& record, const std::function<v1::Facts()>& describe) {
    const auto covers = [&record](const std::string& id) { return CoversId(id, record.job_id); };
    if (records.size() > kMaxPastRuns || !Selects(query, record) ||
        (!ids.empty() && std::ranges::none_of(ids, covers)))
      return;
    const v1::Facts facts = describe();
    records.push_back({facts.job_id(), facts.end_time(), spool.Add(facts)});
  };
  RETURN_IF_ERROR(ReadFiles(files, add, progress));
  if (records.size() > kMaxPastRuns) return TooManyRuns();
  const std::string typed = absl::StrJoin(ids, ",");
  if (records.empty()) {
    return absl::NotFoundError(
        absl::StrCat(absl::StrJoin(files.paths, ", "), " has no finished job",
                     ids.empty() ? " that matches the options" : " " + typed,
                     "; 'jobtop acct --jobs FILE' lists the jobs in a file"));
  }
  ListedReport listed{.report = {.typed_id = typed}};
  const std::vector<std::vector<Spool::Place>> jobs = GroupByJob(std::move(records));
  for (const std::vector<Spool::Place>& places : jobs) {
    AssessedRun shown = JobInRecords(spool, places);
    RETURN_IF_ERROR(spool.status());
    AssessRun(cluster, shown);
    listed.runs.Add(std::move(shown));
    RETURN_IF_ERROR(listed.runs.status());
    progress.Count("Grading", listed.runs.size(), jobs.size());
  }
  return listed;
}

absl::StatusOr<ListedReport> RunsInArchive(const Cluster& cluster, std::optional<uid_t> owner,
                                           const PeriodOptions& period, bool outline_only,
                                           ProgressLine& progress) {
  v1::ListRunsRequest request;
  request.set_all_users(!owner);
  if (owner) request.set_uid(*owner);
  if (period.since_time) request.set_since_time(*period.since_time);
  if (period.until_time) request.set_until_time(*period.until_time);
  ListedReport listed;
  const auto add = [&](v1::Run run) {
    if (listed.runs.size() == kMaxPastRuns) return TooManyRuns();
    AssessedRun shown{.run = std::move(run)};
    if (outline_only) {
      shown.assessment.set_grade(
          Assess(shown.run, cluster.config(), TraitsOf(shown.run.facts())).grade());
      shown.run.clear_commands();
      shown.run.clear_phases();
      shown.run.clear_timeline();
      for (v1::RunNode& node : *shown.run.mutable_nodes()) node.clear_timeline();
    } else {
      AssessRun(cluster, shown);
    }
    listed.runs.Add(std::move(shown));
    progress.Count("Asking the archive", listed.runs.size(), 0);
    return listed.runs.status();
  };
  progress.Show("Asking the archive");
  ASSIGN_OR_RETURN(listed.report.shortfalls, cluster.archive().ListRuns(request, add));
  return listed;
}

}  // namespace jobtop
