// The nodes that a tree is to ask, and its question for each.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "jobtop/v1/tree_service.pb.h"
#include "rpc/fan_out.h"

namespace jobtop {

// A GatherRequest, and the addresses of its nodes in the same order.
struct TreeRequest {
  v1::GatherRequest gather;
  std::vector<NodeAddress> nodes;

  const v1::NodeQuestion& QuestionOf(size_t node) const;

  // Returns the request for the nodes from `first` up to, but without, `end`.
  TreeRequest Slice(size_t first, size_t end) const;
};

// Builds a TreeRequest, in which nodes share their equal questions.
class TreeRequestBuilder {
 public:
  void Add(NodeAddress node, const v1::NodeQuestion& question);

  // With `may_pool`, the details are to be pooled if all the questions are about one job.
  TreeRequest Build(bool may_pool) &&;

 private:
  TreeRequest request_;
  std::map<std::string, uint32_t> position_of_question_;  // By the serialized question.
};

// Returns InvalidArgument unless every node of a caller's request has a question, and all those
// make the same call. The functions here take that for granted.
absl::Status CheckGatherRequest(const v1::GatherRequest& request);

// Whether the nodes are to answer again and again.
bool IsWatch(const v1::GatherRequest& request);

const v1::JobSelector& SelectorOf(const v1::NodeQuestion& question);

// The question's query for processes, or null if it has none.
const v1::ProcessQuery* ProcessQueryOf(const v1::NodeQuestion& question);

// Whether the answers can hold command lines or stacks.
bool AsksForPrivateText(const v1::NodeQuestion& question);
bool AsksForPrivateText(const v1::GatherRequest& request);

// The id that every question names, and no other. Empty if there is no such id.
std::string OnlyJobOf(const v1::GatherRequest& request);

}  // namespace jobtop
