#include "daemon/server/relay_service.h"

#include <algorithm>
#include <array>

#include "common/instruments.h"
#include "common/status.h"
#include "jobtop/v1/relay_service.grpc.pb.h"
#include "rpc/node_calls.h"
#include "rpc/relayed_calls.h"

namespace jobtop {
namespace {

constexpr std::array kRelayedMethods = {kListPartsMethod, kGetPartsMethod, kGetRunMethod,
                                        kGetStatusMethod, kGetPerfLogMethod};

class RelayService final : public v1::RelayService::Service {
 public:
  RelayService(Endpoint& endpoint, Peer peer) : endpoint_(endpoint), peer_(peer) {}

  grpc::Status Forward(grpc::ServerContext* call, const v1::ForwardRequest* request,
                       grpc::ServerWriter<v1::ForwardResponse>* stream) override {
    return endpoint_.ServeStream(peer_, *call, kForwardMethod, *request, [&](uid_t caller) {
      return Relay(caller, *request, *call, *stream);
    });
  }

 private:
  absl::StatusOr<FanOut::Call> CallFor(uid_t caller, const v1::ForwardedCall& forwarded) const {
    FanOut::Call call{.node = {.name = forwarded.node(),
                               .host = forwarded.host(),
                               .port = endpoint_.settings()->config.network.port},
                      .method = forwarded.method(),
                      .request = forwarded.request(),
                      .on_behalf_of = caller,
                      .is_private = AsksForProcesses(forwarded.method(), forwarded.request())};
    if (call.is_private) RETURN_IF_ERROR(CheckPrivate(peer_));
    // The node's name becomes one line of the credential, so it must not hold a line break.
    const bool is_plain = forwarded.node().find('\n') == std::string::npos;
    v1::WatchPartsRequest watch;
    if (is_plain && forwarded.method() == kWatchPartsMethod &&
        watch.ParseFromString(forwarded.request())) {
      call.max_silence = SilenceOfWatch(watch.period_seconds(),
                                        endpoint_.settings()->config.network.timeout_seconds);
    } else if (!is_plain || std::ranges::count(kRelayedMethods, forwarded.method()) == 0) {
      return absl::InvalidArgumentError("a relay passes on only calls that read from a node");
    }
    return call;
  }

  absl::Status Relay(uid_t caller, const v1::ForwardRequest& request,
                     const grpc::ServerContext& context,
                     grpc::ServerWriter<v1::ForwardResponse>& stream) const {
    if (request.calls_size() > kMaxForwardedCalls)
      return absl::InvalidArgumentError("a relay takes at most 4,096 calls at once");
    FanOut fan_out(endpoint_.settings()->seal,
                   endpoint_.settings()->config.network.timeout_seconds);
    for (int i = 0; i < request.calls_size(); ++i) {
      ASSIGN_OR_RETURN(FanOut::Call call, CallFor(caller, request.calls(i)));
      call.id = i;
      fan_out.Start(std::move(call));
    }
    if (!stream.Write({})) return absl::OkStatus();
    for (int open = request.calls_size(); open > 0 && !context.IsCancelled();) {
      WaitReadable(fan_out.fd(), 0.5);
      const Timed timed({"rpc", "Forward"});
      v1::ForwardResponse response;
      for (FanOut::Event& event : fan_out.TakeEvents()) {
        const v1::ForwardedCall& call = request.calls(static_cast<int>(event.id));
        v1::ForwardedReply& reply = *response.add_replies();
        reply.set_id(call.id());
        reply.set_code(event.reply.status().raw_code());
        reply.set_content(event.reply.ok() ? *std::move(event.reply)
                                           : std::string(event.reply.status().message()));
        if (reply.code() != 0 || call.method() != kWatchPartsMethod) --open;
        // Many large answers together could pass the limit on a message.
        if (response.ByteSizeLong() > (4U << 20U) && !stream.Write(std::exchange(response, {})))
          return absl::OkStatus();
      }
      if (!stream.Write(response)) break;
    }
    return absl::OkStatus();
  }

  Endpoint& endpoint_;
  const Peer peer_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeRelayService(Endpoint& endpoint, Peer peer) {
  return std::make_unique<RelayService>(endpoint, peer);
}

}  // namespace jobtop
