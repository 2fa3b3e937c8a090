#include "gather/tree/questions.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "rpc/node_calls.h"

namespace jobtop {

const v1::NodeQuestion& TreeRequest::QuestionOf(size_t node) const {
  const auto& positions = gather.question_of_node();
  return gather.questions(positions.empty() ? 0 : static_cast<int>(positions.data()[node]));
}

TreeRequest TreeRequest::Slice(size_t first, size_t end) const {
  TreeRequest slice;
  slice.gather.set_pooled_job_id(gather.pooled_job_id());
  slice.gather.set_eager(gather.eager());
  std::map<const v1::NodeQuestion*, uint32_t> positions;
  for (size_t i = first; i < end; ++i) {
    const auto [entry, is_new] = positions.try_emplace(&QuestionOf(i), positions.size());
    if (is_new) *slice.gather.add_questions() = *entry->first;
    slice.gather.add_question_of_node(entry->second);
    slice.gather.add_nodes(nodes[i].name);
    slice.nodes.push_back(nodes[i]);
  }
  return slice;
}

void TreeRequestBuilder::Add(NodeAddress node, const v1::NodeQuestion& question) {
  const auto [entry, is_new] =
      position_of_question_.try_emplace(question.SerializeAsString(), position_of_question_.size());
  if (is_new) *request_.gather.add_questions() = question;
  request_.gather.add_question_of_node(entry->second);
  request_.gather.add_nodes(node.name);
  request_.nodes.push_back(std::move(node));
}

TreeRequest TreeRequestBuilder::Build(bool may_pool) && {
  if (may_pool) request_.gather.set_pooled_job_id(OnlyJobOf(request_.gather));
  return std::move(request_);
}

absl::Status CheckGatherRequest(const v1::GatherRequest& request) {
  const auto& questions = request.questions();
  const auto& positions = request.question_of_node();
  const auto is_like_first = [&questions](const v1::NodeQuestion& each) {
    return each.call_case() != v1::NodeQuestion::CALL_NOT_SET &&
           each.call_case() == questions[0].call_case();
  };
  if (questions.empty() || !std::ranges::all_of(questions, is_like_first))
    return absl::InvalidArgumentError("a request needs questions that all make the same call");
  const auto exists = [&questions](uint32_t position) {
    return position < static_cast<uint32_t>(questions.size());
  };
  if (!positions.empty() &&
      (positions.size() != request.nodes_size() || !std::ranges::all_of(positions, exists)))
    return absl::InvalidArgumentError("question_of_node must name one question for each node");
  const absl::flat_hash_set<absl::string_view> names(request.nodes().begin(),
                                                     request.nodes().end());
  if (names.empty() || names.size() != static_cast<size_t>(request.nodes_size()))
    return absl::InvalidArgumentError("a request must name some nodes, and each only once");
  return absl::OkStatus();
}

bool IsWatch(const v1::GatherRequest& request) {
  return !request.questions().empty() && request.questions(0).has_watch_parts();
}

const v1::JobSelector& SelectorOf(const v1::NodeQuestion& question) {
  return question.has_watch_parts() ? question.watch_parts().jobs() : question.get_parts().jobs();
}

const v1::ProcessQuery* ProcessQueryOf(const v1::NodeQuestion& question) {
  if (question.watch_parts().has_processes()) return &question.watch_parts().processes();
  return question.get_parts().has_processes() ? &question.get_parts().processes() : nullptr;
}

bool AsksForPrivateText(const v1::NodeQuestion& question) {
  return question.watch_parts().has_processes() || AsksForPrivateText(question.get_parts());
}

bool AsksForPrivateText(const v1::GatherRequest& request) {
  return std::ranges::any_of(request.questions(),
                             [](const v1::NodeQuestion& each) { return AsksForPrivateText(each); });
}

std::string OnlyJobOf(const v1::GatherRequest& request) {
  std::string only;
  for (const v1::NodeQuestion& question : request.questions()) {
    for (const std::string& id : SelectorOf(question).job_ids()) {
      if (id.empty() || (!only.empty() && id != only)) return "";
      only = id;
    }
  }
  return only;
}

}  // namespace jobtop
