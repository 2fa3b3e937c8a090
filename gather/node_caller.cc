#include "gather/node_caller.h"

#include <unistd.h>

#include <map>

#include "absl/strings/match.h"
#include "common/host_list.h"
#include "common/posix.h"
#include "common/status.h"
#include "common/units.h"
#include "model/lustre.h"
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

// A page that has yet to be asked of one of a plan's nodes.
struct WantedPage {
  size_t node = 0;
  uint64_t before_sequence = 0;
};

TreeRequest RequestFor(const JobPlan& plan, const PartsWanted& wanted,
                       const std::vector<WantedPage>& pages) {
  // All the nodes answer at once, so they share one allowance.
  constexpr size_t kBytesOfRound = 8 * kMiB;
  constexpr size_t kSmallestPageBytes = 48 * kKiB;
  v1::NodeQuestion question;
  v1::GetPartsRequest& call = *question.mutable_get_parts();
  call.set_details(wanted.details);
  call.set_kept_stacks(wanted.kept_stacks);
  if (wanted.details)
    call.set_page_bytes(std::max(kBytesOfRound / pages.size(), kSmallestPageBytes));
  if (wanted.query != nullptr) {
    *call.mutable_processes() = *wanted.query;
    call.mutable_processes()->set_step(plan.step);
    call.set_stacks(wanted.stacks);
  }
  TreeRequestBuilder builder;
  for (const WantedPage& page : pages) {
    *call.mutable_jobs() = plan.selector_of_node[page.node];
    call.set_before_sequence(page.before_sequence);
    builder.Add(plan.nodes[page.node], question);
  }
  return std::move(builder).Build(wanted.may_pool && pages.front().before_sequence == 0);
}

}  // namespace

NodeTree::Sources TreeSourcesOf(std::unique_ptr<FanOut> fan_out, const Config::Network& network,
                                CallAllowance allowance) {
  return {.transport = CallTransport::Through(std::move(fan_out)),
          .allowance = std::move(allowance),
          .timeout_seconds = network.timeout_seconds,
          .port = network.port,
          .clock = &Clock::Real()};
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

NodeTree::Sources NodeCaller::TreeSources() const {
  return TreeSourcesOf(NewFanOut(), config_.network, nullptr);
}

void NodeCaller::ReadParts(const JobPlan& plan, const PartsWanted& wanted,
                           const AnswerSink& sink) const {
  std::vector<WantedPage> pages(plan.nodes.size());
  for (size_t i = 0; i < pages.size(); ++i) pages[i].node = i;
  std::map<size_t, std::string> name_of_paged_node;
  while (!pages.empty()) {
    // A job's nodes can reach each other, so a daemon needs no relay.
    std::optional<NodeTree> tree(
        std::in_place,
        wanted.place.user
            ? TreeSourcesOf(std::make_unique<FanOut>(seal_, config_.network.timeout_seconds),
                            config_.network, wanted.allowance)
            : TreeSources(),
        wanted.place);
    tree->Open(RequestFor(plan, wanted, pages));
    tree->Await();
    std::vector<NodeAnswer> answers = tree->TakeAnswers();
    const std::vector<NodeState> states = tree->States();
    tree.reset();
    const std::vector<WantedPage> asked = std::exchange(pages, {});
    for (size_t i = 0; i < asked.size(); ++i) {
      const auto [node, before] = asked[i];
      // A daemon that is known only by its socket keeps its own name, even if it fails later.
      if (before != 0) answers[i].name = name_of_paged_node[node];
      const uint64_t next = states[i].next_before_sequence;
      if (!answers[i].report.ok() || next == 0 || (before != 0 && next >= before)) continue;
      name_of_paged_node[node] = answers[i].name;
      pages.push_back({.node = node, .before_sequence = next});
    }
    sink(std::move(answers));
  }
}

std::vector<NodeAnswer> NodeCaller::GetParts(const JobPlan& plan) const {
  std::vector<NodeAnswer> all;
  ReadParts(plan, {}, [&all](std::vector<NodeAnswer> more) { AddAnswers(std::move(more), all); });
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

absl::StatusOr<v1::NodeLoad> NodeCaller::GetLoad(const NodeAddress& node) const {
  constexpr double kMeasuringSeconds = 3;
  FanOut fan_out(seal_, config_.network.timeout_seconds + kMeasuringSeconds, RelayAddress());
  v1::GetLoadResponse response;
  RETURN_IF_ERROR(CallOne(fan_out, node, kGetLoadMethod, v1::GetLoadRequest(), response,
                          /*is_private=*/true));
  return std::move(*response.mutable_load());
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
