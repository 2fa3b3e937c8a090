#include "client/shared/past_runs.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "accounting/run_details.h"
#include "accounting/usage_tally.h"
#include "client/cli/output.h"
#include "client/shared/file_neighbours.h"
#include "common/status.h"
#include "gather/assess_report.h"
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

// A job in the files, whose records wait in a Spool.
struct SpooledJob {
  std::string display_id;
  std::vector<std::pair<double, Spool::Place>> records;  // With their ends, in order of those.

  double first_end_time() const { return records.front().first; }
  double last_end_time() const { return records.back().first; }
};

// The jobs that a search has found so far.
class SpooledJobs {
 public:
  void Add(const JobRecord& record, const v1::Facts& facts) {
    const auto [entry, is_new] = index_of_job_.emplace(record.job_number.value_or(0), jobs_.size());
    if (is_new) jobs_.push_back({.display_id = facts.display_id()});
    auto& records = jobs_[entry->second].records;
    const auto later =
        std::ranges::find_if(records.rbegin(), records.rend(),
                             [&](const auto& each) { return each.first <= facts.end_time(); });
    records.emplace(later.base(), facts.end_time(), spool_.Add(facts));
    ++record_count_;
  }

  size_t record_count() const { return record_count_; }
  const absl::Status& status() const { return spool_.status(); }

  // Returns the jobs in order of their first ends.
  std::vector<SpooledJob> TakeJobs() {
    std::ranges::stable_sort(jobs_, {}, &SpooledJob::first_end_time);
    return std::move(jobs_);
  }

  AssessedRun Load(const SpooledJob& job) const {
    std::vector<v1::Facts> records;
    for (const auto& [end_time, place] : job.records) spool_.Read(place, records.emplace_back());
    AssessedRun shown;
    for (v1::Facts& facts : AttemptsInRecords(std::move(records))) {
      if (shown.run.has_facts()) shown.earlier_attempts.push_back(std::move(shown.run));
      facts.set_restarts(std::max<size_t>(facts.restarts(), shown.earlier_attempts.size()));
      shown.run = RunOfRecord(facts, TraitsOf(facts));
    }
    return shown;
  }

 private:
  Spool spool_;
  std::vector<SpooledJob> jobs_;
  absl::flat_hash_map<uint32_t, size_t> index_of_job_;
  size_t record_count_ = 0;
};

// Leaves only the latest of the jobs that have had each id, and warns if there were others.
void DropEarlierJobs(std::vector<SpooledJob>& jobs, std::vector<std::string>& warnings) {
  absl::flat_hash_map<std::string, std::vector<size_t>> indices_of_id;
  for (size_t i = 0; i < jobs.size(); ++i) indices_of_id[jobs[i].display_id].push_back(i);
  std::vector<size_t> kept;
  for (const auto& [id, indices] : indices_of_id) {
    kept.push_back(*std::ranges::max_element(
        indices, {}, [&jobs](size_t i) { return std::pair(jobs[i].last_end_time(), i); }));
  }
  std::ranges::sort(kept);
  std::vector<SpooledJob> latest;
  for (const size_t i : kept) {
    const size_t count = indices_of_id[jobs[i].display_id].size();
    if (count > 1 && warnings.empty())
      warnings.push_back(
          absl::StrCat(count, " different jobs have had the id ", jobs[i].display_id,
                       ", and this is the latest; choose another with --until or --user"));
    latest.push_back(std::move(jobs[i]));
  }
  jobs = std::move(latest);
}

std::vector<RecordField> FieldsNeededBy(const PastSearch& search, const std::string& user) {
  const v1::RunFilter& filter = search.filter;
  std::vector<RecordField> fields;
  if (search.period.is_given() || filter.has_running_since_time())
    fields.push_back(RecordField::kDates);
  if (!user.empty()) fields.push_back(RecordField::kUser);
  if (!filter.states().empty()) fields.push_back(RecordField::kState);
  if (!filter.names().empty()) fields.push_back(RecordField::kName);
  if (!filter.nodes().empty()) fields.push_back(RecordField::kHosts);
  return fields;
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
  if (warnings.ok() && files.warnings != nullptr) *files.warnings = *warnings;
  if (warnings.ok() && files.warnings == nullptr) PrintWarnings(*warnings);
  return warnings.status();
}

absl::StatusOr<ListedReport> RunsInFiles(const Cluster& cluster, AccountingFiles files,
                                         const PastSearch& search, const std::string& user,
                                         const std::vector<std::string>& ids,
                                         ProgressLine& progress) {
  std::ranges::copy(FieldsNeededBy(search, user), std::back_inserter(files.table.needed));
  const v1::UsageQuery query = search.period.Query();
  SpooledJobs spooled;
  const RecordSink add = [&](const JobRecord& record, const std::function<v1::Facts()>& describe) {
    const auto covers = [&record](const std::string& id) { return CoversId(id, record.job_id); };
    // A file without owners is what sacct prints for one user.
    if (spooled.record_count() > kMaxPastRuns || !Selects(query, record) ||
        (!user.empty() && !record.user.empty() && record.user != user) ||
        (!ids.empty() && std::ranges::none_of(ids, covers)) ||
        !MatchesStateAndTime(search.filter, record.state,
                             /*ran_out_of_memory=*/true, record.start_time, record.end_time))
      return;
    const v1::Facts facts = describe();
    if (Matches(search.filter, RunOfRecord(facts, TraitsOf(facts)), TraitsOf(facts)))
      spooled.Add(record, facts);
  };
  RETURN_IF_ERROR(ReadFiles(files, add, progress));
  if (spooled.record_count() > kMaxPastRuns) return TooManyRuns();
  ListedReport listed{.report = {.typed_id = absl::StrJoin(ids, ",")}};
  std::vector<SpooledJob> jobs = spooled.TakeJobs();
  if (!ids.empty()) DropEarlierJobs(jobs, listed.report.warnings);
  std::vector<AssessedRun> pair;
  if (ids.size() == 2 && jobs.size() == 2) {
    pair = {spooled.Load(jobs[0]), spooled.Load(jobs[1])};
    AddNeighboursInFiles(files, {&pair[0].run, &pair[1].run});
  }
  for (size_t i = 0; i < jobs.size(); ++i) {
    AssessedRun shown = pair.empty() ? spooled.Load(jobs[i]) : std::move(pair[i]);
    RETURN_IF_ERROR(spooled.status());
    AssessRun(cluster, shown);
    listed.runs.Add(std::move(shown));
    RETURN_IF_ERROR(listed.runs.status());
    progress.Count("Grading", listed.runs.size(), jobs.size());
  }
  return listed;
}

absl::StatusOr<ListedReport> RunsInArchive(const Cluster& cluster, std::optional<uid_t> owner,
                                           const PastSearch& search, ProgressLine& progress) {
  v1::ListRunsRequest request;
  request.set_all_users(!owner);
  if (owner) request.set_uid(*owner);
  if (search.period.since_time) request.set_since_time(*search.period.since_time);
  if (search.period.until_time) request.set_until_time(*search.period.until_time);
  *request.mutable_filter() = search.filter;
  ListedReport listed;
  const auto add = [&](v1::Run run) {
    // An archive that has yet to be upgraded ignores the filter.
    if (!Matches(search.filter, run, TraitsOf(run.facts()))) return absl::OkStatus();
    if (listed.runs.size() == kMaxPastRuns) return TooManyRuns();
    AssessedRun shown{.run = std::move(run)};
    if (search.outline_only) {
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
