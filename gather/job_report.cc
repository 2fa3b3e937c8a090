#include "gather/job_report.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/host_list.h"
#include "common/status.h"
#include "common/units.h"
#include "model/job_ids.h"
#include "model/process_query.h"
#include "model/submissions.h"

namespace jobtop {
namespace {

// Groups nodes by their problem, so that a thousand dead nodes are one line.
class NodeProblems {
 public:
  void Add(const std::string& node, absl::string_view problem) {
    if (seen_.emplace(node, problem).second) nodes_[std::string(problem)].push_back(node);
  }

  std::vector<std::string> Lines(absl::string_view prefix) const {
    std::vector<std::string> lines;
    for (const auto& [problem, nodes] : nodes_) {
      lines.push_back(absl::StrCat(prefix, CompressHostList(nodes), ": ", problem));
    }
    return lines;
  }

 private:
  std::set<std::pair<std::string, std::string>> seen_;
  std::map<std::string, std::vector<std::string>> nodes_;
};

NodeProblems FailedNodes(const std::vector<NodeAnswer>& answers) {
  NodeProblems problems;
  for (const NodeAnswer& answer : answers) {
    if (!answer.report.ok()) problems.Add(answer.name, answer.report.status().message());
  }
  return problems;
}

NodeProblems MissingFromRuns(const std::vector<AssessedRun>& runs) {
  NodeProblems problems;
  for (const AssessedRun& shown : runs) {
    for (const v1::RunNode& node : shown.run.nodes()) {
      if (node.status() == v1::NODE_STATUS_MISSING) problems.Add(node.name(), node.problem());
    }
  }
  return problems;
}

bool HasFigures(const AssessedRun& shown) {
  return std::ranges::any_of(shown.run.nodes(), [](const v1::RunNode& node) {
    return node.status() != v1::NODE_STATUS_MISSING;
  });
}

absl::Status ExplainNoFigures(const JobQuestion& question, const std::vector<NodeAnswer>& answers,
                              const std::vector<AssessedRun>& runs) {
  const std::string subject = question.typed_id.empty() ? "these jobs" : "job " + question.typed_id;
  RETURN_IF_ERROR(CheckNotRefused(subject, answers));
  const auto lost_node = [](const v1::Facts& facts) {
    return facts.state() == v1::JOB_STATE_NODE_FAIL;
  };
  if (std::ranges::none_of(question.started, lost_node))
    RETURN_IF_ERROR(CheckSomeNodeAnswered(subject, answers));
  if (question.scheduler_asked) {
    // A job that has only just started may not have reached its nodes.
    const bool may_yet_appear = std::ranges::any_of(
        question.started, [](const v1::Facts& facts) { return !facts.has_end_time(); });
    if (may_yet_appear) return absl::OkStatus();
    return absl::UnavailableError(
        absl::StrCat("there are no figures for ", subject, ": ",
                     absl::StrJoin(MissingFromRuns(runs).Lines(""), "; "),
                     "; the scheduler's own accounting, such as sacct, may have some"));
  }
  if (const std::vector<std::string> failed = FailedNodes(answers).Lines(""); !failed.empty()) {
    return absl::UnavailableError(
        absl::StrCat("the nodes that answered have no record of ", subject,
                     ", and others did not answer: ", absl::StrJoin(failed, "; ")));
  }
  std::vector<std::string> names;
  names.reserve(answers.size());
  for (const NodeAnswer& answer : answers) names.push_back(answer.name);
  return absl::NotFoundError(absl::StrCat("there is no record of ", subject, " on ",
                                          CompressHostList(names),
                                          "; check the id with 'jobtop jobs'"));
}

}  // namespace

void AddProcesses(const RunBuilder& builder, const v1::ProcessQuery& query, JobReport& report) {
  NodeProblems unread;
  for (const AssessedRun& shown : report.runs) {
    for (const NodePart& each : builder.PartsOf(shown.run)) {
      if (!each.part().closed() && !each.view->has_matching_processes()) {
        unread.Add(*each.node,
                   "the job's processes on this node could not be read in time; try again");
      }
      report.matching_processes += each.view->matching_processes();
      for (const v1::Process& process : each.view->processes()) {
        report.processes.push_back(
            {.job_id = shown.run.facts().display_id(), .node = *each.node, .process = process});
      }
    }
  }
  if (!query.tree()) {
    std::ranges::stable_sort(report.processes, [&query](const auto& a, const auto& b) {
      return ComesBefore(query, a.process, b.process);
    });
  }
  if (query.limit() > 0 && report.processes.size() > query.limit()) {
    report.processes.resize(query.limit());
  }
  std::ranges::move(unread.Lines(""), std::back_inserter(report.warnings));
  if (query.limit() == 0 && query.fold_members() == 0 &&
      report.processes.size() < report.matching_processes) {
    report.warnings.push_back(absl::StrCat(
        FormatCount(report.matching_processes - report.processes.size(), "process", "processes"),
        " had to be left out, because the list is too long; narrow it with --filter"));
  }
}

absl::Status ExplainNotStarted(const std::string& typed_id, const v1::Facts& facts) {
  const bool pending = facts.state() == v1::JOB_STATE_PENDING;
  const std::string reason = facts.reason().empty() ? "" : " (" + facts.reason() + ")";
  if (facts.restarts() > 0) {
    return absl::FailedPreconditionError(
        absl::StrCat("job ", typed_id, " was requeued, and ",
                     pending ? "is pending" + reason : "did not start again",
                     "; 'jobtop summary' shows its earlier attempt, but may need that attempt's "
                     "nodes in --nodes"));
  }
  return absl::FailedPreconditionError(
      absl::StrCat("job ", typed_id,
                   pending ? " is pending" + reason + "; try again once it has started"
                           : " ended before it started, so there is nothing to show"));
}

std::vector<std::string> DescribeFailedNodes(const std::vector<NodeAnswer>& answers) {
  return FailedNodes(answers).Lines("no figures from ");
}

absl::Status CheckNotRefused(absl::string_view subject, const std::vector<NodeAnswer>& answers) {
  for (const NodeAnswer& answer : answers) {
    if (absl::IsPermissionDenied(answer.report.status())) {
      return absl::PermissionDeniedError(
          absl::StrCat("you may not see ", subject, ": ", answer.report.status().message()));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckSomeNodeAnswered(absl::string_view subject,
                                   const std::vector<NodeAnswer>& answers) {
  if (answers.empty() ||
      std::ranges::any_of(answers, [](const NodeAnswer& answer) { return answer.report.ok(); })) {
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(CheckNotRefused(subject, answers));
  return {answers.front().report.status().code(),
          absl::StrCat("cannot see ", subject, " on ",
                       absl::StrJoin(FailedNodes(answers).Lines(""), "; and on "))};
}

std::vector<std::string> DescribeMissingNodes(const std::vector<AssessedRun>& runs) {
  return MissingFromRuns(runs).Lines("no figures from ");
}

std::vector<AssessedRun> LatestAttempts(const RunBuilder& builder) {
  return LatestAttempts(builder.Infer());
}

std::vector<AssessedRun> LatestAttempts(std::vector<v1::Run> oldest_first) {
  std::vector<AssessedRun> latest;
  std::map<std::string, size_t> index_of_job;
  for (v1::Run& run : oldest_first) {
    const auto [entry, is_new] = index_of_job.emplace(run.facts().job_id(), latest.size());
    if (is_new) {
      latest.push_back({.run = std::move(run)});
      continue;
    }
    AssessedRun& shown = latest[entry->second];
    if (GroupBySubmission({&shown.run.facts(), &run.facts()}).size() == 1) {
      shown.earlier_attempts.push_back(std::move(shown.run));
    } else {
      shown.earlier_attempts.clear();
    }
    shown.run = std::move(run);
    v1::Facts& facts = *shown.run.mutable_facts();
    facts.set_restarts(std::max<size_t>(facts.restarts(), shown.earlier_attempts.size()));
  }
  return latest;
}

void SortByDisplayId(std::vector<AssessedRun>& runs) {
  std::ranges::stable_sort(runs, InDisplayOrder, [](const AssessedRun& shown) -> const v1::Facts& {
    return shown.run.facts();
  });
}

size_t CountWaiting(const std::vector<v1::Facts>& unstarted) {
  return std::ranges::count(unstarted, v1::JOB_STATE_PENDING, &v1::Facts::state);
}

JobReport MergeJobs(const JobQuestion& question, const RunBuilder& builder) {
  JobReport report{.typed_id = question.typed_id};
  report.waiting = CountWaiting(question.unstarted);
  if (!question.scheduler_asked) report.runs = LatestAttempts(builder);
  for (const v1::Facts& facts : question.started) {
    report.runs.push_back(
        {.run = builder.Build(facts), .earlier_attempts = builder.InferEarlier(facts)});
  }
  report.warnings = DescribeMissingNodes(report.runs);
  return report;
}

absl::Status CheckHasFigures(const JobQuestion& question, const std::vector<NodeAnswer>& answers,
                             const JobReport& report) {
  if (std::ranges::any_of(report.runs, HasFigures)) return absl::OkStatus();
  return ExplainNoFigures(question, answers, report.runs);
}

}  // namespace jobtop
