// What nodes say of a job, and how the archive's copies of their records stand in for them.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "jobtop/v1/node_service.pb.h"

namespace jobtop {

// What one node said, or why it said nothing.
struct NodeAnswer {
  std::string name;
  absl::StatusOr<v1::NodeReport> report;
  absl::Status failure;  // Not OK if the node did not answer, and the report is the archive's.
};

// Adds `more` to `answers`, in which each node stays one entry. A report prevails over a failure,
// and of two copies of a part the one that was there first.
void AddAnswers(std::vector<NodeAnswer> more, std::vector<NodeAnswer>& answers);

// Completes the nodes' own answers from the archive's. An open part there is a checkpoint. If
// `facts` say that its job has ended, it is all that is left of the job on that node, and counts
// as interrupted.
std::vector<NodeAnswer> WithArchived(std::vector<NodeAnswer> answers,
                                     std::vector<NodeAnswer> archived,
                                     const std::vector<v1::Facts>& facts);

// Marks a checkpoint as the last that will be known of its part.
void CloseAsInterrupted(v1::Part& checkpoint);

}  // namespace jobtop
