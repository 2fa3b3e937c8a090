// The nodes' answers about a job, and how the archive's copies of their records stand in for them.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "jobtop/v1/node_service.pb.h"

namespace jobtop {

// What one node answered, or why it did not answer.
struct NodeAnswer {
  std::string name;
  absl::StatusOr<v1::NodeReport> report;
  // Why the node did not answer, if `report` is the archive's copy or only a part of the node's
  // answer. Otherwise OK.
  absl::Status failure;
};

// Receives answers as they come. A node whose answer is long comes several times.
using AnswerSink = std::function<void(std::vector<NodeAnswer>)>;

// Adds `more` to `answers`, keeping one entry for each node. A report prevails over a failure. Of
// two copies of a part, the one that was in `answers` first prevails.
void AddAnswers(std::vector<NodeAnswer> more, std::vector<NodeAnswer>& answers);

// Completes the nodes' own answers from the archive's. An open part in the archive is a checkpoint.
// If `facts` say that the checkpoint's job has ended, the checkpoint is all that is left of the job
// on that node, and counts as interrupted.
std::vector<NodeAnswer> WithArchived(std::vector<NodeAnswer> answers,
                                     std::vector<NodeAnswer> archived,
                                     const std::vector<v1::Facts>& facts);

// Closes a checkpoint whose part will never be completed, and gives it GAP_INTERRUPTED.
void CloseAsInterrupted(v1::Part& checkpoint);

}  // namespace jobtop
