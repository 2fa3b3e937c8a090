#include "gather/node_caller.h"

#include <unistd.h>

#include "absl/strings/match.h"
#include "common/host_list.h"
#include "common/posix.h"
#include "common/status.h"
#include "common/units.h"
#include "model/lustre.h"
#include "model/report_check.h"
#include "rpc/node_calls.h"

namespace jobtop {
namespace {

bool TakesSuffix(const std::string& host, const std::string& suffix) {
  const bool is_address =
      absl::StrContains(host, ':') || host.find_first_not_of("0123456789.") == std::string::npos;
  return !is_address && host != "localhost" && !absl::EndsWith(host, suffix);
}

NodeAddress DirectAddress(const HostPort& where, uint16_t default_port) {
  return {.name = where.host,
          .host = where.host,
          .port = where.port.value_or(default_port),
          .is_direct = true};
}

std::vector<NodeAnswer> AnswersOf(const std::vector<NodeAddress>& nodes, NodeReports reports) {
  std::vector<NodeAnswer> answers;
  answers.reserve(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i)
    answers.push_back(AnswerOf(nodes[i], std::move(reports[i])));
  return answers;
}

}  // namespace

NodeAnswer AnswerOf(const NodeAddress& node, absl::StatusOr<v1::NodeReport> report) {
  if (report.ok()) report = CheckedReport(*std::move(report));
  std::string name = node.host.empty() && report.ok() ? report->node().name() : node.name;
  return {.name = std::move(name), .report = std::move(report)};
}

NodeAddress NodeCaller::AddressOf(const std::string& name, const std::string& address) const {
  HostPort where = ParseHostPort(address).value_or(HostPort{.host = address});
  const std::string& suffix = config_.network.host_suffix;
  if (TakesSuffix(where.host, suffix)) where.host += suffix;
  return {.name = name, .host = where.host, .port = where.port.value_or(config_.network.port)};
}

std::optional<NodeAddress> NodeCaller::LocalDaemon() const {
  if (access(config_.daemon.socket.c_str(), F_OK) != 0) return std::nullopt;
  const std::string name =
      config_.daemon.node_name.empty() ? ShortHostName() : config_.daemon.node_name;
  return NodeAddress{.name = name, .socket = config_.daemon.socket};
}

std::optional<NodeAddress> NodeCaller::RelayAddress() const {
  const absl::StatusOr<HostPort> where = ParseHostPort(config_.network.relay);
  if (config_.network.relay.empty() || !where.ok()) return std::nullopt;
  return DirectAddress(*where, config_.network.port);
}

std::unique_ptr<FanOut> NodeCaller::NewFanOut() const {
  return std::make_unique<FanOut>(seal_, config_.network.timeout_seconds, RelayAddress());
}

void NodeCaller::ReadParts(const JobPlan& plan, const v1::ProcessQuery* query, bool details,
                           const AnswerSink& sink) const {
  // All the nodes answer at once, so they share one allowance.
  constexpr size_t kBytesOfRound = 8 * kMiB;
  constexpr size_t kSmallestPageBytes = 48 * kKiB;
  std::vector<NodeAddress> nodes = plan.nodes;
  std::vector<v1::GetPartsRequest> requests(nodes.size());
  for (size_t i = 0; i < requests.size(); ++i) {
    *requests[i].mutable_jobs() = plan.selector_of_node[i];
    requests[i].set_details(details);
    if (query == nullptr) continue;
    *requests[i].mutable_processes() = *query;
    requests[i].mutable_processes()->set_step(plan.step);
  }
  while (!nodes.empty()) {
    for (v1::GetPartsRequest& request : requests) {
      if (details)
        request.set_page_bytes(std::max(kBytesOfRound / nodes.size(), kSmallestPageBytes));
    }
    std::vector<absl::StatusOr<v1::GetPartsResponse>> pages =
        jobtop::GetParts(*NewFanOut(), nodes, requests);
    std::vector<NodeAddress> asked = std::exchange(nodes, {});
    std::vector<v1::GetPartsRequest> sent = std::exchange(requests, {});
    std::vector<NodeAnswer> answers;
    for (size_t i = 0; i < asked.size(); ++i) {
      const uint64_t next = pages[i].ok() ? pages[i]->next_before_sequence() : 0;
      answers.push_back(pages[i].ok() ? AnswerOf(asked[i], std::move(*pages[i]->mutable_report()))
                                      : AnswerOf(asked[i], pages[i].status()));
      const uint64_t before = sent[i].before_sequence();
      if (!answers.back().report.ok() || next == 0 || (before != 0 && next >= before)) continue;
      asked[i].name = answers.back().name;
      sent[i].set_before_sequence(next);
      nodes.push_back(std::move(asked[i]));
      requests.push_back(std::move(sent[i]));
    }
    sink(std::move(answers));
  }
}

std::vector<NodeAnswer> NodeCaller::GetParts(const JobPlan& plan, const v1::ProcessQuery* query,
                                             bool details) const {
  std::vector<NodeAnswer> all;
  ReadParts(plan, query, details,
            [&all](std::vector<NodeAnswer> more) { AddAnswers(std::move(more), all); });
  return all;
}

std::vector<NodeAnswer> NodeCaller::ListParts(const std::vector<NodeAddress>& nodes,
                                              std::optional<uid_t> owner) const {
  v1::ListPartsRequest request;
  request.set_all_users(!owner);
  if (owner) request.set_uid(*owner);
  return AnswersOf(nodes, jobtop::ListParts(*NewFanOut(), nodes, request));
}

absl::StatusOr<v1::GetRunResponse> NodeCaller::GetRun(const NodeAddress& node,
                                                      const v1::GetRunRequest& request,
                                                      double timeout_seconds) const {
  FanOut fan_out(seal_, timeout_seconds, RelayAddress());
  v1::GetRunResponse response;
  RETURN_IF_ERROR(CallOne(fan_out, node, kGetRunMethod, request, response));
  return response;
}

absl::Status NodeCaller::AddLustreUse(v1::Facts& facts) const {
  // An epilogue waits for this, and for the job's nodes.
  constexpr double kTimeoutSeconds = 0.8;
  if (config_.lustre.servers.empty()) return absl::OkStatus();
  std::vector<NodeAddress> servers;
  for (const std::string& address : config_.lustre.servers)
    servers.push_back(
        DirectAddress(ParseHostPort(address).value_or(HostPort()), config_.network.port));
  v1::GetLustreRequest request;
  request.add_job_ids(facts.job_id());
  RETURN_IF_ERROR(CheckSpareDescriptors());
  FanOut fan_out(seal_, kTimeoutSeconds);
  ASSIGN_OR_RETURN(const std::vector<v1::GetLustreResponse> answers,
                   GetLustre(fan_out, servers, request));
  facts.clear_lustre();
  for (const v1::GetLustreResponse& answer : answers) {
    if (!answer.uses().empty()) AddLustre(answer.uses(0), *facts.mutable_lustre());
  }
  return absl::OkStatus();
}

}  // namespace jobtop
