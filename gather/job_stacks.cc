#include "gather/job_stacks.h"

#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/host_list.h"
#include "model/job_states.h"
#include "model/report/labels.h"
#include "model/stacks.h"

namespace jobtop {
namespace {

// Collects the stacks of a report's runs, and the reasons why nodes have none.
class StackMerger {
 public:
  void Add(const v1::Run& run, const NodeParts& parts) {
    v1::Stacks merged;
    for (const NodePart& each : parts) {
      const v1::PartView& view = *each.view;
      for (const v1::Stacks* stacks : {&view.stacks(), &view.pooled().stacks()}) {
        if (stacks->ByteSizeLong() > 0) AddStacks(*stacks, StackNodes::kDifferent, merged);
      }
      has_stacks_ = has_stacks_ || view.has_stacks();
      if (view.has_stacks() || each.part().closed()) continue;
      report_.missing_nodes.insert(*each.node);
      nodes_of_problem_[ProblemOf(view)].insert(*each.node);
    }
    for (const v1::RunNode& node : run.nodes()) {
      if (node.status() == v1::NODE_STATUS_MISSING && !HasEnded(run.facts().state()))
        report_.missing_nodes.insert(node.name());
    }
    if (!merged.groups().empty())
      report_.entries.push_back({.job_id = run.facts().display_id(), .stacks = std::move(merged)});
  }

  absl::StatusOr<StackReport> Finish(const JobReport& jobs) && {
    std::vector<std::string> problems;
    for (const auto& [problem, nodes] : nodes_of_problem_) {
      std::vector<std::string> names(nodes.begin(), nodes.end());
      SortNodeNames(names);
      problems.push_back(absl::StrCat(CompressHostList(names), ": ", problem));
    }
    if (!has_stacks_ && !problems.empty()) {
      return absl::UnavailableError(absl::StrCat("cannot take the stacks of job ", jobs.typed_id,
                                                 " on ", absl::StrJoin(problems, "; and on ")));
    }
    report_.has_several_jobs = jobs.runs.size() + jobs.waiting > 1;
    report_.warnings = jobs.warnings;
    for (const std::string& problem : problems)
      report_.warnings.push_back("no stacks from " + problem);
    return std::move(report_);
  }

 private:
  static std::string ProblemOf(const v1::PartView& view) {
    if (!view.stacks_problem().empty()) return view.stacks_problem();
    return "the monitoring service jobtopd is too old to take stacks; ask the cluster's "
           "administrators to upgrade it";
  }

  StackReport report_;
  bool has_stacks_ = false;
  std::map<std::string, std::set<std::string>> nodes_of_problem_;
};

}  // namespace

v1::ProcessQuery QueryForStacks() {
  v1::ProcessQuery query;
  query.set_limit(1);
  query.set_max_command_bytes(1);
  return query;
}

TreeRequest RequestForStacks(const JobPlan& plan) {
  v1::NodeQuestion question;
  v1::GetPartsRequest& call = *question.mutable_get_parts();
  call.set_stacks(true);
  *call.mutable_processes() = QueryForStacks();
  call.mutable_processes()->set_step(plan.step);
  TreeRequestBuilder builder;
  for (size_t i = 0; i < plan.nodes.size(); ++i) {
    *call.mutable_jobs() = plan.selector_of_node[i];
    builder.Add(plan.nodes[i], question);
  }
  return std::move(builder).Build(/*may_pool=*/true);
}

absl::StatusOr<StackReport> MergeStacks(const JobReport& report, const RunBuilder& builder) {
  StackMerger merger;
  for (const AssessedRun& shown : report.runs) merger.Add(shown.run, builder.PartsOf(shown.run));
  return std::move(merger).Finish(report);
}

}  // namespace jobtop
