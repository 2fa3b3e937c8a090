#include "gather/tree/node_state.h"

#include <algorithm>

#include "model/report_check.h"
#include "rpc/node_calls.h"

namespace jobtop {

NodeAnswer AnswerOf(const NodeAddress& node, absl::StatusOr<v1::NodeReport> report) {
  if (report.ok()) report = CheckedReport(*std::move(report));
  std::string name = node.host.empty() && report.ok() ? report->node().name() : node.name;
  return {.name = std::move(name), .report = std::move(report)};
}

NodeAnswer AwaitedAnswer(const std::string& node) {
  return {.name = node, .report = absl::UnavailableError("the node has not answered yet")};
}

v1::NodeReply PackReply(const NodeState& state, const v1::NodeReport* report) {
  v1::NodeReply reply;
  if (report != nullptr) reply.set_report(report->SerializeAsString());
  reply.set_next_before_sequence(state.next_before_sequence);
  reply.set_code(state.failure.raw_code());
  if (!state.failure.ok()) reply.set_problem(std::string(state.failure.message()));
  if (state.age_seconds) reply.set_age_seconds(*state.age_seconds);
  return reply;
}

NodeState StateInReply(const v1::NodeReply& reply) {
  constexpr auto kLastCode = static_cast<uint32_t>(absl::StatusCode::kUnauthenticated);
  return {
      .is_heard = reply.has_report() || reply.code() != 0,
      .failure = {static_cast<absl::StatusCode>(std::min(reply.code(), kLastCode)),
                  reply.problem()},
      .age_seconds = reply.has_age_seconds() ? std::optional(reply.age_seconds()) : std::nullopt,
      .next_before_sequence = reply.next_before_sequence()};
}

NodeAnswer AnswerInReply(const std::string& node, const v1::NodeReply& reply) {
  if (!reply.has_report()) {
    return reply.code() == 0 ? AwaitedAnswer(node)
                             : NodeAnswer{.name = node, .report = StateInReply(reply).failure};
  }
  NodeAnswer answer{.name = node, .report = v1::NodeReport()};
  if (!answer.report->ParseFromString(reply.report())) answer.report = UnreadableAnswer();
  return answer;
}

}  // namespace jobtop
