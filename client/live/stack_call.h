#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "gather/job_plan.h"
#include "gather/tree/node_tree.h"
#include "model/report/stack_report.h"

namespace jobtop {

// Has the nodes of one job take its stacks once, for a live view. No method blocks. Not
// thread-safe.
class StackCall {
 public:
  StackCall(NodeTree::Sources sources, const JobPlan& plan);

  // Returns the outcome once every node has answered or failed. Call it when fd() is readable, and
  // at due_uptime().
  std::optional<absl::StatusOr<StackReport>> Poll();
  int fd() const { return tree_.fd(); }
  double due_uptime() const { return tree_.due_uptime(); }

 private:
  const JobQuestion question_;
  NodeTree tree_;
};

}  // namespace jobtop
