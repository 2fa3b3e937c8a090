#include "daemon/server/relay_service.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "common/instruments.h"
#include "common/posix.h"
#include "common/status.h"
#include "common/units.h"
#include "gather/tree/branch.h"
#include "jobtop/v1/relay_service.grpc.pb.h"
#include "rpc/node_calls.h"
#include "rpc/relayed_calls.h"

namespace jobtop {
namespace {

constexpr std::array kRelayedMethods = {kListPartsMethod, kGetPartsMethod, kGetRunMethod,
                                        kGetStatusMethod, kGetPerfLogMethod};

bool IsRelay(const Config& config) {
  return std::ranges::any_of(config.network.relay_hosts, [&config](const std::string& host) {
    return host == config.daemon.node_name || host == HostName() || host == ShortHostName();
  });
}

absl::StatusOr<FanOut::Call> CallFor(uid_t caller, const v1::ForwardedCall& forwarded,
                                     const Config::Network& network) {
  FanOut::Call call{
      .node = {.name = forwarded.node(), .host = forwarded.host(), .port = network.port},
      .method = forwarded.method(),
      .request = forwarded.request(),
      .on_behalf_of = caller};
  const absl::Status refusal =
      absl::InvalidArgumentError("a relay passes on only calls that read from a node");
  // The node's name becomes one line of the credential, so it must not hold a line break.
  if (forwarded.node().find('\n') != std::string::npos) return refusal;
  if (call.method == kGetPartsMethod) {
    v1::GetPartsRequest get;
    if (!get.ParseFromString(call.request)) return refusal;
    call.is_private = AsksForPrivateText(get);
    call.work_seconds = WorkSecondsOf(get);
  } else if (call.method == kWatchPartsMethod) {
    v1::WatchPartsRequest watch;
    if (!watch.ParseFromString(call.request)) return refusal;
    call.is_private = watch.has_processes();
    call.max_silence = SilenceOfWatch(watch.period_seconds(), network.timeout_seconds);
  } else if (call.method == kGatherMethod) {
    v1::GatherRequest gather;
    if (!gather.ParseFromString(call.request)) return refusal;
    call.is_private = AsksForPrivateText(gather);
    call.max_silence = SilenceOfHead(network.timeout_seconds);
  } else if (std::ranges::count(kRelayedMethods, call.method) == 0) {
    return refusal;
  }
  return call;
}

// One call of Forward.
class Forwarding {
 public:
  // Each call's id is the one that its replies are to have.
  Forwarding(std::vector<FanOut::Call> calls, const Settings& settings, CallAllowance allowance)
      : unfinished_(calls.size()),
        open_(CallTransport::Through(
                  std::make_unique<FanOut>(settings.seal, settings.config.network.timeout_seconds)),
              std::move(allowance), Clock::Real()) {
    for (FanOut::Call& call : calls) {
      OpenCalls::Handler handle =
          std::bind_front(&Forwarding::Pass, this, call.id, call.max_silence != nullptr);
      open_.Start(std::move(call), std::move(handle));
    }
  }

  void Run(const grpc::ServerContext& context, grpc::ServerWriter<v1::ForwardResponse>& stream) {
    for (bool is_heard = stream.Write({}); is_heard && unfinished_ > 0 && !context.IsCancelled();) {
      WaitReadable(open_.fd(), std::min(open_.due_uptime() - Uptime(), 0.5));
      const Timed timed({"rpc", "Forward"});
      open_.Poll();
      for (const v1::ForwardResponse& response : responses_) is_heard = stream.Write(response);
      responses_.assign(1, {});
      bytes_of_last_response_ = 0;
    }
  }

 private:
  void Pass(size_t id, bool is_stream, const FanOut::Event& event) {
    // Many large answers together could pass the limit on a message.
    if (bytes_of_last_response_ > 4 * kMiB) {
      responses_.emplace_back();
      bytes_of_last_response_ = 0;
    }
    v1::ForwardedReply& reply = *responses_.back().add_replies();
    reply.set_id(id);
    reply.set_code(event.reply.status().raw_code());
    reply.set_content(event.reply.ok() ? *event.reply
                                       : std::string(event.reply.status().message()));
    bytes_of_last_response_ += reply.content().size();
    if (!event.reply.ok() || !is_stream) --unfinished_;
  }

  size_t unfinished_;
  std::vector<v1::ForwardResponse> responses_{1};
  size_t bytes_of_last_response_ = 0;
  OpenCalls open_;
};

class RelayService final : public v1::RelayService::Service {
 public:
  RelayService(Endpoint& endpoint, OutboundLimiter& outbound, Peer peer)
      : endpoint_(endpoint), outbound_(outbound), peer_(peer) {}

  grpc::Status Forward(grpc::ServerContext* call, const v1::ForwardRequest* request,
                       grpc::ServerWriter<v1::ForwardResponse>* stream) override {
    return endpoint_.ServeStream(peer_, *call, kForwardMethod, *request, [&](uid_t caller) {
      const std::shared_ptr<const Settings> settings = endpoint_.settings();
      ASSIGN_OR_RETURN(std::vector<FanOut::Call> calls,
                       CallsFor(caller, *request, settings->config));
      Forwarding(std::move(calls), *settings, outbound_.AllowanceOf(caller)).Run(*call, *stream);
      return absl::OkStatus();
    });
  }

 private:
  absl::StatusOr<std::vector<FanOut::Call>> CallsFor(uid_t caller,
                                                     const v1::ForwardRequest& request,
                                                     const Config& config) const {
    if (!IsRelay(config)) {
      return absl::FailedPreconditionError(absl::StrCat(
          "jobtopd is not set up as a relay; ask the cluster's administrators to add \"",
          config.daemon.node_name, "\" to network.relay_hosts there"));
    }
    if (request.calls_size() > kMaxForwardedCalls)
      return absl::InvalidArgumentError("a relay takes at most 4,096 calls at once");
    std::vector<FanOut::Call> calls;
    for (const v1::ForwardedCall& forwarded : request.calls()) {
      ASSIGN_OR_RETURN(calls.emplace_back(), CallFor(caller, forwarded, config.network));
      calls.back().id = forwarded.id();
    }
    if (std::ranges::any_of(calls, &FanOut::Call::is_private)) RETURN_IF_ERROR(CheckPrivate(peer_));
    RETURN_IF_ERROR(CheckSpareDescriptors());
    return calls;
  }

  Endpoint& endpoint_;
  OutboundLimiter& outbound_;
  const Peer peer_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeRelayService(Endpoint& endpoint, OutboundLimiter& outbound,
                                                Peer peer) {
  return std::make_unique<RelayService>(endpoint, outbound, peer);
}

}  // namespace jobtop
