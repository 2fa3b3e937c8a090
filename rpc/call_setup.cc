#include "rpc/call_setup.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/create_channel_posix.h>
#include <grpcpp/security/credentials.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/status.h"
#include "rpc/own_certificate.h"

namespace jobtop {

absl::Status Preparation::Run(const CallSeal& seal) {
  if (certificate.empty()) {
    ASSIGN_OR_RETURN(address, Resolve(call.node.host, call.node.port));
  }
  resolved = true;
  const Callee callee{.node = address.is_loopback ? HostName() : call.node.name,
                      .address = address.text,
                      .certificate = certificate};
  const std::optional<uid_t> user = on_behalf_of();
  ASSIGN_OR_RETURN(
      sealed, seal.Seal(callee, user ? MethodOnBehalf(method(), absl::StrCat(*user)) : method(),
                        request()));
  return absl::OkStatus();
}

std::string Preparation::method() const {
  return asks_for_certificate() ? kGetCertificateMethod : call.method;
}

std::string Preparation::request() const { return asks_for_certificate() ? "" : call.request; }

std::optional<uid_t> Preparation::on_behalf_of() const {
  return asks_for_certificate() ? std::nullopt : call.on_behalf_of;
}

absl::StatusOr<std::shared_ptr<grpc::Channel>> OpenChannel(const Preparation& preparation) {
  constexpr int kMaxReplyBytes = 64 << 20;
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxReplyBytes);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);  // A credential is good for one try.
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE,
                   0);  // The probe would answer each message with a ping.
  // In the shared pool, a channel would inherit another channel's back-off.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  if (const std::string& socket = preparation.call.node.socket; !socket.empty()) {
    ASSIGN_OR_RETURN(UniqueFd connection, ConnectUnix(socket));
    return grpc::CreateCustomInsecureChannelFromFd("jobtopd", connection.Release(), arguments);
  }
  const ResolvedAddress& address = preparation.address;
  const std::string target = (address.is_ipv6 ? "ipv6:" : "ipv4:") + address.text;
  if (preparation.certificate.empty())
    return grpc::CreateCustomChannel(target, grpc::InsecureChannelCredentials(), arguments);
  arguments.SetSslTargetNameOverride(kCertificateName);
  return grpc::CreateCustomChannel(
      target, grpc::SslCredentials({.pem_root_certs = preparation.certificate}), arguments);
}

absl::Status ExplainFailure(const grpc::Status& failure, const Preparation& preparation) {
  const std::string message = failure.error_message().substr(0, 300);
  switch (failure.error_code()) {
    case grpc::PERMISSION_DENIED:
    case grpc::UNAUTHENTICATED:
    case grpc::FAILED_PRECONDITION:
    case grpc::NOT_FOUND:
    case grpc::INVALID_ARGUMENT:
      return {static_cast<absl::StatusCode>(failure.error_code()), message};
    case grpc::RESOURCE_EXHAUSTED:
      return absl::UnavailableError(absl::StrContains(message, "at most")
                                        ? message
                                        : "jobtopd is too busy, or its answer would be too large; "
                                          "try again, or ask about fewer jobs");
    case grpc::UNIMPLEMENTED:
      if (preparation.asks_for_certificate()) {
        return absl::UnimplementedError(
            "jobtopd there is too old to encrypt, and command lines are never sent in clear; "
            "summaries still work, but ask the cluster's administrators to upgrade it");
      }
      return absl::UnavailableError(
          "the program that answered is not jobtopd, or is too old a version of it; tell the "
          "cluster's administrators");
    default:
      break;
  }
  if (absl::StrContains(message, "Connection refused")) {
    return absl::UnavailableError(absl::StrCat(
        "the monitoring service jobtopd is not running (port ", preparation.call.node.port,
        " is closed); jobs still run without it, but tell the cluster's administrators"));
  }
  if (absl::StrContains(message, "No route") || absl::StrContains(message, "unreachable")) {
    return absl::UnavailableError("the node cannot be reached; it may be down, so try again later");
  }
  return absl::UnavailableError(
      "the connection to the monitoring service jobtopd broke, because it stopped or is too busy; "
      "try again");
}

}  // namespace jobtop
