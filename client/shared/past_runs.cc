#include "client/shared/past_runs.h"

#include <unistd.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "accounting/usage_tally.h"
#include "client/cli/output.h"
#include "common/clock.h"
#include "common/status.h"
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

}  // namespace

absl::Status ReadFiles(const AccountingFiles& files, const RecordSink& sink) {
  const bool is_terminal = isatty(STDERR_FILENO) != 0;
  double next_uptime = Uptime() + 0.5;
  bool has_shown = false;
  const ReadProgress progress = [&](double share, uint64_t lines) {
    if (!is_terminal || Uptime() < next_uptime) return;
    next_uptime = Uptime() + 0.2;
    has_shown = true;
    WriteAll(
        STDERR_FILENO,
        absl::StrFormat("\rRead %d lines%s", lines,
                        share > 0 ? absl::StrFormat(", %.0f%%", 100 * std::min(share, 1.0)) : ""),
        "")
        .IgnoreError();
  };
  const absl::StatusOr<std::vector<std::string>> warnings =
      ReadAccounting(files, AllAccountingFormats(), sink, progress);
  if (has_shown) WriteAll(STDERR_FILENO, "\r" + std::string(40, ' ') + "\r", "").IgnoreError();
  if (warnings.ok()) PrintWarnings(*warnings);
  return warnings.status();
}

absl::StatusOr<JobReport> RunsInFiles(const AccountingFiles& files, const v1::UsageQuery& query,
                                      const std::vector<std::string>& ids) {
  std::vector<v1::Facts> records;
  RETURN_IF_ERROR(ReadFiles(files, [&](const JobRecord& record,
                                       const std::function<v1::Facts()>& describe) {
    const auto covers = [&record](const std::string& id) { return CoversId(id, record.job_id); };
    if (records.size() <= kMaxPastRuns && Selects(query, record) &&
        (ids.empty() || std::ranges::any_of(ids, covers)))
      records.push_back(describe());
  }));
  if (records.size() > kMaxPastRuns) return TooManyRuns();
  const std::string typed = absl::StrJoin(ids, ",");
  if (records.empty()) {
    return absl::NotFoundError(
        absl::StrCat(absl::StrJoin(files.paths, ", "), " has no finished job",
                     ids.empty() ? " that matches the options" : " " + typed,
                     "; 'jobtop acct --jobs FILE' lists the jobs in a file"));
  }
  std::ranges::stable_sort(records, {}, &v1::Facts::end_time);
  std::vector<v1::Run> runs;
  for (const v1::Facts& facts : AttemptsInRecords(std::move(records)))
    runs.push_back(RunOfRecord(facts, TraitsOf(facts)));
  return JobReport{.typed_id = typed, .runs = LatestAttempts(std::move(runs))};
}

absl::StatusOr<JobReport> RunsInArchive(const Cluster& cluster, std::optional<uid_t> owner,
                                        const PeriodOptions& period, bool outline_only) {
  v1::ListRunsRequest request;
  request.set_all_users(!owner);
  if (owner) request.set_uid(*owner);
  if (period.since_time) request.set_since_time(*period.since_time);
  if (period.until_time) request.set_until_time(*period.until_time);
  JobReport report;
  size_t count = 0;
  RETURN_IF_ERROR(cluster.archive().ListRuns(request, [&](v1::Run run) {
    if (++count > kMaxPastRuns) return;
    AssessedRun& shown = report.runs.emplace_back(AssessedRun{.run = std::move(run)});
    if (!outline_only) return;
    shown.assessment = Assess(shown.run, cluster.config(), TraitsOf(shown.run.facts()));
    google::protobuf::RepeatedPtrField<v1::Command>().Swap(shown.run.mutable_commands());
    shown.run.clear_timeline();
    for (v1::RunNode& node : *shown.run.mutable_nodes()) node.clear_timeline();
  }));
  if (count > kMaxPastRuns) return TooManyRuns();
  return report;
}

}  // namespace jobtop
