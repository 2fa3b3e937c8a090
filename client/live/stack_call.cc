#include "client/live/stack_call.h"

#include <utility>
#include <vector>

#include "common/status.h"
#include "gather/job_stacks.h"

namespace jobtop {
namespace {

absl::StatusOr<StackReport> StacksInAnswers(const JobQuestion& question,
                                            const std::vector<NodeAnswer>& answers) {
  const RunBuilder builder(answers);
  const JobReport report = MergeJobs(question, builder);
  RETURN_IF_ERROR(CheckHasFigures(question, answers, report));
  return MergeStacks(report, builder);
}

}  // namespace

StackCall::StackCall(NodeTree::Sources sources, const JobPlan& plan)
    : question_(plan.question), tree_(std::move(sources), TreePlace()) {
  tree_.Open(RequestForStacks(plan));
}

std::optional<absl::StatusOr<StackReport>> StackCall::Poll() {
  tree_.Poll();
  if (!tree_.all_heard()) return std::nullopt;
  return StacksInAnswers(question_, tree_.answers());
}

}  // namespace jobtop
