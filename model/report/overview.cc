#include "model/report/overview.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "model/job_ids.h"
#include "model/report/labels.h"

namespace jobtop {
namespace {

std::string GroupNameOf(const v1::Facts& facts, OverviewFold fold) {
  if (fold == OverviewFold::kUser) return OwnerName(facts);
  return fold == OverviewFold::kAccount ? facts.account() : facts.queue();
}

bool HasText(const JobStanding& job, const v1::Facts& facts, const std::string& lower_case) {
  std::string text = absl::StrCat(facts.display_id(), " ", OwnerName(facts), " ", facts.account(),
                                  " ", facts.queue(), " ", facts.name());
  for (const LiveWarning& warning : job.warnings)
    absl::StrAppend(&text, " ", warning.id, " ", warning.text);
  return absl::StrContains(absl::AsciiStrToLower(text), lower_case);
}

std::vector<const JobStanding*> MatchingJobs(const LiveSnapshot& snapshot,
                                             const OverviewChoice& choice) {
  std::vector<const JobStanding*> jobs;
  if (!snapshot.overview) return jobs;
  const std::string filter = absl::AsciiStrToLower(choice.query.filter());
  for (const JobStanding& job : snapshot.overview->jobs) {
    const v1::Facts& facts = snapshot.report.runs[job.run_index].run.facts();
    if ((!choice.group || GroupNameOf(facts, choice.fold) == *choice.group) &&
        (filter.empty() || HasText(job, facts, filter)))
      jobs.push_back(&job);
  }
  return jobs;
}

template <typename Row>
void ReverseAndCut(const v1::ProcessQuery& query, std::vector<Row>& rows) {
  if (query.reverse()) std::ranges::reverse(rows);
  if (query.limit() > 0 && rows.size() > query.limit()) rows.resize(query.limit());
}

}  // namespace

std::string FoldWord(OverviewFold fold) {
  if (fold == OverviewFold::kNone) return "";
  if (fold == OverviewFold::kUser) return "user";
  return fold == OverviewFold::kAccount ? "account" : "queue";
}

std::vector<const JobStanding*> ChosenJobs(const LiveSnapshot& snapshot,
                                           const OverviewChoice& choice) {
  std::vector<const JobStanding*> jobs = MatchingJobs(snapshot, choice);
  const v1::ProcessSort sort = choice.query.sort();
  const auto comes_before = [&](const JobStanding* a, const JobStanding* b) {
    const v1::Run& first = snapshot.report.runs[a->run_index].run;
    const v1::Run& second = snapshot.report.runs[b->run_index].run;
    switch (sort) {
      case v1::PROCESS_SORT_CPU:
        return a->holding.working_cpus > b->holding.working_cpus;
      case v1::PROCESS_SORT_MEMORY:
        return first.activity().memory_used_bytes() > second.activity().memory_used_bytes();
      case v1::PROCESS_SORT_TIME:
        return first.wall_seconds() > second.wall_seconds();
      case v1::PROCESS_SORT_NAME:
        return first.facts().name() < second.facts().name();
      default:
        return InDisplayOrder(first.facts(), second.facts());
    }
  };
  if (sort != v1::PROCESS_SORT_UNSPECIFIED) std::ranges::stable_sort(jobs, comes_before);
  ReverseAndCut(choice.query, jobs);
  return jobs;
}

std::vector<JobGroup> ChosenGroups(const LiveSnapshot& snapshot, const OverviewChoice& choice) {
  std::map<std::string, JobGroup> by_name;
  for (const JobStanding* job : MatchingJobs(snapshot, choice)) {
    JobGroup& group =
        by_name[GroupNameOf(snapshot.report.runs[job->run_index].run.facts(), choice.fold)];
    ++group.jobs;
    group.warned_jobs += job->warnings.empty() ? 0 : 1;
    group.holding.Add(job->holding);
  }
  std::vector<JobGroup> groups;
  for (auto& [name, group] : by_name) groups.emplace_back(std::move(group)).name = name;
  const v1::ProcessSort sort = choice.query.sort();
  if (sort != v1::PROCESS_SORT_PID && sort != v1::PROCESS_SORT_NAME)
    std::ranges::stable_sort(groups, std::greater(), [sort](const JobGroup& group) {
      return sort == v1::PROCESS_SORT_CPU ? group.holding.working_cpus : group.holding.waste();
    });
  ReverseAndCut(choice.query, groups);
  return groups;
}

}  // namespace jobtop
