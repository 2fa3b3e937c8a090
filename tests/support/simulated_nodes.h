#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "gather/tree/tree_head.h"
#include "rpc/node_calls.h"

namespace jobtop {

// Many daemons in one thread, with no sockets. They gather and merge with the real code.
class SimulatedNodes {
 public:
  enum class Health {
    kFine,
    kStopped,  // Its port is closed.
    kSilent,   // It takes calls, and never answers.
    kSlow,     // It takes a second over each call before it says anything.
    kOld,      // It has no TreeService.
    kFreezes,  // It begins to gather, and then says no more. It answers other calls.
    kCutOff,   // It answers, but cannot call any other node.
    kRefuses,  // It will not gather for this user.
  };

  static constexpr double kTimeoutSeconds = 2;
  static constexpr double kTickSeconds = 2;
  static constexpr uint16_t kPort = 9310;

  using Reporter = std::function<v1::NodeReport(const std::string&, const v1::ProcessQuery*)>;

  SimulatedNodes(const Clock& clock, Reporter report) : clock_(clock), report_(std::move(report)) {}
  ~SimulatedNodes() {
    for (Exchange& exchange : exchanges_) exchange.head = nullptr;
  }
  SimulatedNodes(const SimulatedNodes&) = delete;
  SimulatedNodes& operator=(const SimulatedNodes&) = delete;

  static NodeAddress AddressOf(const std::string& name) {
    return {.name = name, .host = name, .port = kPort};
  }

  // The sources of a tree that runs on the host `caller`. This object must outlive the tree.
  NodeTree::Sources SourcesOf(const std::string& caller) {
    return {.transport = std::make_unique<Transport>(*this, caller),
            .allowance = allowance_of.contains(caller) ? allowance_of.at(caller) : nullptr,
            .timeout_seconds = kTimeoutSeconds,
            .port = kPort,
            .clock = &clock_};
  }

  // Lets each daemon do what is due. A message travels one hop in each step.
  void Step() {
    for (Exchange& exchange : exchanges_) {
      if (exchange.caller != nullptr) Serve(exchange);
      if (exchange.caller == nullptr) exchange.head = nullptr;
    }
    exchanges_.remove_if([](const Exchange& each) { return !each.caller && !each.head; });
  }

  size_t open_calls() const { return exchanges_.size(); }

  std::map<std::string, Health> health;  // By node. Others are fine.
  std::map<std::string, CallAllowance> allowance_of;
  std::map<std::string, size_t> calls_made_by;
  std::vector<FanOut::Call> calls_of_nodes;  // Every call of GetParts and WatchParts.

 private:
  struct Transport;

  struct Exchange {
    Transport* caller = nullptr;  // Null once the call has ended.
    FanOut::Call call;
    double heard_uptime = 0;  // When the call began, or was last answered.
    bool has_answered = false;
    std::unique_ptr<TreeHead> head;
  };

  struct Transport final : CallTransport {
    Transport(SimulatedNodes& all, std::string name) : nodes(all), host(std::move(name)) {}
    ~Transport() override {
      for (const auto& [id, exchange] : open) exchange->caller = nullptr;
    }
    Transport(const Transport&) = delete;
    Transport& operator=(const Transport&) = delete;

    void Start(FanOut::Call call) override {
      ++nodes.calls_made_by[host];
      if (!IsGathering(call)) nodes.calls_of_nodes.push_back(call);
      const size_t id = call.id;
      open[id] = &nodes.exchanges_.emplace_back(
          Exchange{.caller = this, .call = std::move(call), .heard_uptime = nodes.clock_.Uptime()});
    }
    void Cancel(size_t id) override {
      if (const auto entry = open.extract(id)) entry.mapped()->caller = nullptr;
    }
    int fd() const override { return -1; }
    std::vector<FanOut::Event> TakeEvents() override { return std::exchange(events, {}); }

    SimulatedNodes& nodes;
    const std::string host;
    std::map<size_t, Exchange*> open;
    std::vector<FanOut::Event> events;
  };

  static bool IsGathering(const FanOut::Call& call) {
    return call.method == kGatherMethod || call.method == kGatherBranchMethod;
  }

  void Send(Exchange& exchange, absl::StatusOr<std::string> reply) const {
    const bool is_last = !reply.ok() || !exchange.call.max_silence;
    exchange.caller->events.push_back({exchange.call.id, std::move(reply)});
    exchange.heard_uptime = clock_.Uptime();
    exchange.has_answered = true;
    if (is_last) exchange.caller->Cancel(exchange.call.id);
  }

  Health HealthOf(const std::string& node) const {
    const auto known = health.find(node);
    return known == health.end() ? Health::kFine : known->second;
  }

  void Serve(Exchange& exchange) {
    const Health state = HealthOf(exchange.call.node.name);
    const bool is_gathering = IsGathering(exchange.call);
    const double silence = clock_.Uptime() - exchange.heard_uptime;
    if (state == Health::kStopped) return Send(exchange, absl::UnavailableError("it is stopped"));
    if (HealthOf(exchange.caller->host) == Health::kCutOff &&
        exchange.caller->host != exchange.call.node.name)
      return Send(exchange, absl::UnavailableError("there is no route"));
    if (is_gathering && state == Health::kOld)
      return Send(exchange, absl::UnavailableError("it is too old"));
    if (is_gathering && state == Health::kRefuses)
      return Send(exchange, absl::PermissionDeniedError("it refuses"));
    if (state == Health::kSilent ||
        (is_gathering && state == Health::kFreezes && exchange.has_answered)) {
      if (silence >= (exchange.has_answered ? exchange.call.max_silence("") : kTimeoutSeconds))
        Send(exchange, absl::DeadlineExceededError("it is silent"));
      return;
    }
    if (state == Health::kSlow && !exchange.has_answered && silence < 1) return;
    if (is_gathering) return ServeGathering(exchange, silence);
    if (!exchange.has_answered || std::floor(clock_.Uptime() / kTickSeconds) >
                                      std::floor(exchange.heard_uptime / kTickSeconds))
      Send(exchange, PartsFor(exchange.call).SerializeAsString());
  }

  v1::GetPartsResponse PartsFor(const FanOut::Call& call) const {
    v1::NodeQuestion question;
    if (call.method == kWatchPartsMethod) {
      question.mutable_watch_parts()->ParseFromString(call.request);
    } else {
      question.mutable_get_parts()->ParseFromString(call.request);
    }
    v1::GetPartsResponse response;
    *response.mutable_report() = report_(call.node.name, ProcessQueryOf(question));
    return response;
  }

  void ServeGathering(Exchange& exchange, double silence) {
    if (exchange.head == nullptr) {
      exchange.head = HeadFor(exchange.call);
      return Send(exchange, "");
    }
    if (const std::optional<v1::GatherResponse> response = exchange.head->Poll()) {
      Send(exchange, response->SerializeAsString());
    } else if (silence >= kSecondsBetweenFirstSigns) {
      Send(exchange, "");
    }
  }

  std::unique_ptr<TreeHead> HeadFor(const FanOut::Call& call) {
    v1::GatherBranchRequest request;
    TreePlace place{.user = kUser, .depth = 1};
    if (call.method == kGatherMethod) {
      request.mutable_gather()->ParseFromString(call.request);
      *request.mutable_hosts() = request.gather().nodes();
    } else {
      request.ParseFromString(call.request);
      place = PlaceOfBranch(request, clock_.Uptime());
    }
    return std::make_unique<TreeHead>(SourcesOf(call.node.name), place,
                                      RequestOfBranch(request, kPort));
  }

  static constexpr uid_t kUser = 1000;

  const Clock& clock_;
  const Reporter report_;
  std::list<Exchange> exchanges_;
};

}  // namespace jobtop
