#include "rpc/peer_server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/impl/codegen/service_type.h>
#include <grpcpp/impl/server_builder_option.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>

#include <mutex>

#include "absl/strings/str_cat.h"
#include "common/clock.h"
#include "rpc/parse_limit.h"
#include "rpc/tcp_connections.h"

namespace jobtop {
namespace {

constexpr int kSilentConnectionMilliseconds = 10'000;
constexpr int kMaxRequestBytes = 1 << 20;
// gRPC makes further calls wait with no error. So this is above the limit on a user's streams,
// whose refusal explains itself.
constexpr int kMaxCallsOfConnection = 64;
constexpr size_t kMaxConnectionsOfUser = 512;
// There are enough threads that the limit on a user's calls, which explains itself, is reached
// first.
constexpr int kThreadsOfUser = 272;
constexpr int kThreadsOfPort = 1040;

thread_local std::shared_ptr<void> held_for_call;

struct CallEnds final : grpc::Server::GlobalCallbacks {
  void PreSynchronousRequest(grpc::ServerContext* /*call*/) override {}
  void PostSynchronousRequest(grpc::ServerContext* /*call*/) override {
    held_for_call = nullptr;
    ReturnParsePermit();
  }
};

// Reflection asks for no credential, so it is only for callers whom the connection identifies.
struct WithoutReflection final : grpc::ServerBuilderOption {
  void UpdateArguments(grpc::ChannelArguments* /*arguments*/) override {}
  void UpdatePlugins(std::vector<std::unique_ptr<grpc::ServerBuilderPlugin>>* plugins) override {
    std::erase_if(*plugins,
                  [](const auto& plugin) { return plugin->name() == "proto_server_reflection"; });
  }
};

std::shared_ptr<grpc::ServerCredentials> CredentialsFrom(const std::optional<TlsKeys>& keys) {
  if (!keys) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options(
      keys->client_ca.empty() ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                              : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = keys->client_ca;
  options.pem_key_cert_pairs.push_back({keys->key, keys->certificate});
  return grpc::SslServerCredentials(options);
}

}  // namespace

void HoldUntilReplied(std::shared_ptr<void> hold) { held_for_call = std::move(hold); }

PeerServer::PeerServer(Peer peer, Acceptor::Services services, const std::optional<TlsKeys>& tls)
    : peer_(peer), services_(std::move(services)) {
  static std::once_flag once;
  std::call_once(once, [] {
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::Server::SetGlobalCallbacks(new CallEnds);
  });
  // A certificate is all that makes a caller a site's tool.
  if (peer.user == kSiteTool && (!tls || tls->client_ca.empty())) return;
  grpc::ResourceQuota quota;
  quota.SetMaxThreads(peer.user ? kThreadsOfUser : kThreadsOfPort);
  grpc::ServerBuilder builder;
  for (const std::unique_ptr<grpc::Service>& service : services_)
    builder.RegisterService(service.get());
  if (!peer.user) {
    builder.SetOption(std::make_unique<WithoutReflection>());
    LimitParsing(builder, *peer.port);
  }
  if (peer.port != nullptr) {
    tcp_entrance_ = builder.experimental().AddExternalConnectionAcceptor(
        grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
        CredentialsFrom(tls));
  }
  builder.SetResourceQuota(quota);
  builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
  // A small compressed request could grow to any size before its size is checked.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, peer.user.has_value());
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, peer.user.has_value());
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, kSilentConnectionMilliseconds);
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, kSilentConnectionMilliseconds);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMaxCallsOfConnection);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  server_ = builder.BuildAndStart();
}

PeerServer::~PeerServer() {
  if (server_ != nullptr) server_->Shutdown(std::chrono::system_clock::now());
}

void PeerServer::Adopt(int listener, UniqueFd connection) {
  const bool is_local = peer_.port == nullptr;
  const std::string whose = is_local ? absl::StrCat("of uid ", peer_.user.value_or(0)) : "over TCP";
  if (server_ == nullptr) return NoteRefusedConnection(whose, "gRPC did not start");
  if (is_local && connections_.size() >= kMaxConnectionsOfUser) {
    ForgetClosed();
    if (connections_.size() >= kMaxConnectionsOfUser)
      return NoteRefusedConnection(
          whose, absl::StrCat(kMaxConnectionsOfUser, " connections are open already"));
  }
  connections_[connection.get()] = SocketInode(connection.get());
  last_used_ = Uptime();
  if (is_local) return grpc::AddInsecureChannelFromFd(server_.get(), connection.Release());
  grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters parameters;
  parameters.listener_fd = listener;
  parameters.fd = connection.Release();
  tcp_entrance_->HandleNewConnection(&parameters);
}

bool PeerServer::IdleFor(double seconds) {
  ForgetClosed();
  if (!connections_.empty()) last_used_ = Uptime();
  return connections_.empty() && Uptime() - last_used_ >= seconds;
}

void PeerServer::ForgetClosed() {
  std::erase_if(connections_,
                [](const auto& entry) { return SocketInode(entry.first) != entry.second; });
}

}  // namespace jobtop
