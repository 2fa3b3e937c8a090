#include "rpc/call_setup.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/create_channel_posix.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/status.h"

namespace jobtop {

absl::Status Preparation::Run(const CallSeal& seal) {
  ASSIGN_OR_RETURN(address, Resolve(call.node.host, call.node.port));
  resolved = true;
  const Callee callee{.node = address.is_loopback ? HostName() : call.node.name,
                      .address = address.text};
  ASSIGN_OR_RETURN(
      sealed,
      seal.Seal(callee,
                call.on_behalf_of ? MethodOnBehalf(call.method, absl::StrCat(*call.on_behalf_of))
                                  : call.method,
                call.request));
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<grpc::Channel>> OpenChannel(const Preparation& preparation) {
  constexpr int kMaxReplyBytes = 64 << 20;
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxReplyBytes);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);  // A credential is good for one try.
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);  // It would answer each message with a ping.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);  // Or it inherits another's back-off.
  if (const std::string& socket = preparation.call.node.socket; !socket.empty()) {
    ASSIGN_OR_RETURN(UniqueFd connection, ConnectUnix(socket));
    return grpc::CreateCustomInsecureChannelFromFd("jobtopd", connection.Release(), arguments);
  }
  const ResolvedAddress& address = preparation.address;
  return grpc::CreateCustomChannel((address.is_ipv6 ? "ipv6:" : "ipv4:") + address.text,
                                   grpc::InsecureChannelCredentials(), arguments);
}

absl::Status ExplainFailure(const grpc::Status& failure, const NodeAddress& node) {
  const std::string message = failure.error_message().substr(0, 300);
  switch (failure.error_code()) {
    case grpc::PERMISSION_DENIED:
    case grpc::UNAUTHENTICATED:
    case grpc::FAILED_PRECONDITION:
    case grpc::NOT_FOUND:
    case grpc::INVALID_ARGUMENT:
      return {static_cast<absl::StatusCode>(failure.error_code()), message};
    case grpc::RESOURCE_EXHAUSTED:
      return absl::UnavailableError(
          absl::StrContains(message, "at most")
              ? message
              : "jobtopd has too many calls, or the message is too large; try again");
    case grpc::UNIMPLEMENTED:
      return absl::UnavailableError("what answered is not jobtopd, or too old; check the port");
    default:
      break;
  }
  if (absl::StrContains(message, "Connection refused")) {
    return absl::UnavailableError(absl::StrCat("jobtopd is not running (port ", node.port,
                                               " is closed); ask the administrators to start it"));
  }
  if (absl::StrContains(message, "No route") || absl::StrContains(message, "unreachable")) {
    return absl::UnavailableError("the node cannot be reached; it may be down, so try again later");
  }
  return absl::UnavailableError(
      "the connection broke: jobtopd stopped, or has too many open; try again");
}

}  // namespace jobtop
