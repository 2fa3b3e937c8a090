// What a tree knows of one node, and the form in which that travels up the tree.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "jobtop/v1/tree_service.pb.h"
#include "model/node_answers.h"
#include "rpc/fan_out.h"

namespace jobtop {

// How the calls to one node have gone.
struct NodeState {
  bool is_heard = false;  // The node has answered or failed at least once.
  absl::Status failure;   // Why the last call failed. The node's next answer makes this OK again.
  std::optional<double> age_seconds;  // The age of the last answer, if a failure came after it.
  uint64_t next_before_sequence = 0;  // As in the node's answer to GetParts.
};

// Checks a node's report, and names the answer. A daemon that is known only by its socket goes by
// the name that it gives itself.
NodeAnswer AnswerOf(const NodeAddress& node, absl::StatusOr<v1::NodeReport> report);

// The answer that stands for a node until it is heard.
NodeAnswer AwaitedAnswer(const std::string& node);

// `report` is null if the node has none.
v1::NodeReply PackReply(const NodeState& state, const v1::NodeReport* report);

// These two undo PackReply. The daemon that packed the report has checked it.
NodeState StateInReply(const v1::NodeReply& reply);
NodeAnswer AnswerInReply(const std::string& node, const v1::NodeReply& reply);

}  // namespace jobtop
