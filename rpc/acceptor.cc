#include "rpc/acceptor.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/impl/codegen/service_type.h>
#include <grpcpp/impl/server_builder_option.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <cerrno>
#include <map>
#include <mutex>

#include "absl/strings/str_cat.h"
#include "common/clock.h"
#include "common/instruments.h"
#include "rpc/grpc_setup.h"

namespace jobtop {
namespace {

constexpr double kIdleServerSeconds = 30;
constexpr int kSilentConnectionMilliseconds = 10'000;
constexpr int kMaxRequestBytes = 1 << 20;
// gRPC makes further calls wait with no error. So this is above the limit on a user's streams,
// whose refusal explains itself.
constexpr int kMaxCallsOfConnection = 64;
constexpr size_t kMaxConnectionsOfUser = 512;
constexpr size_t kMaxTcpConnections = 2048;
constexpr size_t kMaxServers = 256;

ino_t SocketInode(int fd) {
  struct stat status {};
  return fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

void NoteRefusedConnection(std::optional<uid_t> user, const std::string& cause) {
  constexpr double kQuietSeconds = 60;
  thread_local double quiet_until = 0;
  CountIncident(Incident::kRefusedConnection);
  if (Uptime() < quiet_until) return;
  quiet_until = Uptime() + kQuietSeconds;
  spdlog::warn("refused a connection {}: {} (further ones are not logged for a minute)",
               user && user != kSiteTool ? absl::StrCat("of uid ", *user) : "over TCP", cause);
}

thread_local std::shared_ptr<void> held_for_call;

struct CallEnds final : grpc::Server::GlobalCallbacks {
  void PreSynchronousRequest(grpc::ServerContext* /*call*/) override {}
  void PostSynchronousRequest(grpc::ServerContext* /*call*/) override { held_for_call = nullptr; }
};

// Reflection asks for no credential, so it is only for callers whom the connection identifies.
struct WithoutReflection final : grpc::ServerBuilderOption {
  void UpdateArguments(grpc::ChannelArguments* /*arguments*/) override {}
  void UpdatePlugins(std::vector<std::unique_ptr<grpc::ServerBuilderPlugin>>* plugins) override {
    std::erase_if(*plugins,
                  [](const auto& plugin) { return plugin->name() == "proto_server_reflection"; });
  }
};

std::shared_ptr<grpc::ServerCredentials> CredentialsFrom(const TlsKeys& keys) {
  grpc::SslServerCredentialsOptions options(
      GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = keys.client_ca;
  options.pem_key_cert_pairs.push_back({keys.key, keys.certificate});
  return grpc::SslServerCredentials(options);
}

// One gRPC server, and the connections that it was given.
class PeerServer {
 public:
  PeerServer(Acceptor::Services services, bool knows_caller, const std::optional<TlsKeys>& tls)
      : services_(std::move(services)),
        max_connections_(knows_caller ? kMaxConnectionsOfUser : kMaxTcpConnections) {
    grpc::ResourceQuota quota;
    // There are enough threads that the limit on a user's calls, which explains itself, is reached
    // first.
    quota.SetMaxThreads(static_cast<int>(max_connections_ / 2 + 16));
    grpc::ServerBuilder builder;
    for (const std::unique_ptr<grpc::Service>& service : services_)
      builder.RegisterService(service.get());
    if (!knows_caller) builder.SetOption(std::make_unique<WithoutReflection>());
    if (tls) {
      handshakes_ = builder.experimental().AddExternalConnectionAcceptor(
          grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
          CredentialsFrom(*tls));
    }
    builder.SetResourceQuota(quota);
    builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
    builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, kSilentConnectionMilliseconds);
    builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, kSilentConnectionMilliseconds);
    builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMaxCallsOfConnection);
    builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
    server_ = builder.BuildAndStart();
  }

  ~PeerServer() {
    if (server_ != nullptr) server_->Shutdown(std::chrono::system_clock::now());
  }
  PeerServer(const PeerServer&) = delete;
  PeerServer& operator=(const PeerServer&) = delete;

  // Hands a connection to gRPC, or closes it if there are too many.
  void Adopt(std::optional<uid_t> user, int listener, UniqueFd connection) {
    if (connections_.size() >= max_connections_) ForgetClosed();
    if (server_ == nullptr) return NoteRefusedConnection(user, "gRPC did not start");
    if (connections_.size() >= max_connections_)
      return NoteRefusedConnection(user,
                                   absl::StrCat(max_connections_, " connections are open already"));
    connections_[connection.get()] = SocketInode(connection.get());
    last_used_ = Uptime();
    if (handshakes_ == nullptr)
      return grpc::AddInsecureChannelFromFd(server_.get(), connection.Release());
    grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters parameters;
    parameters.listener_fd = listener;
    parameters.fd = connection.Release();
    handshakes_->HandleNewConnection(&parameters);
  }

  bool IdleFor(double seconds) {
    ForgetClosed();
    if (!connections_.empty()) last_used_ = Uptime();
    return connections_.empty() && Uptime() - last_used_ >= seconds;
  }

 private:
  // gRPC does not say when it closes a descriptor.
  void ForgetClosed() {
    std::erase_if(connections_,
                  [](const auto& entry) { return SocketInode(entry.first) != entry.second; });
  }

  Acceptor::Services services_;
  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> handshakes_;
  size_t max_connections_;
  std::map<int, ino_t> connections_;
  double last_used_ = 0;
};

class PeerServers {
 public:
  PeerServers(const Acceptor::ServiceFactory& factory, const std::optional<TlsKeys>& tls)
      : factory_(factory), tls_(tls) {}

  bool empty() const { return servers_.empty(); }

  void DropIdle(double seconds) {
    for (auto each = servers_.begin(); each != servers_.end();) {
      each = each->second.IdleFor(seconds) ? servers_.erase(each) : std::next(each);
    }
  }

  // Accepts one connection. Returns false if the process is out of descriptors or memory.
  bool AcceptFrom(int listener) {
    if (!CheckSpareDescriptors().ok()) return false;
    sockaddr_storage peer{};
    socklen_t size = sizeof peer;
    UniqueFd connection(
        accept4(listener, reinterpret_cast<sockaddr*>(&peer), &size, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!connection.valid()) return errno != EMFILE && errno != ENFILE && errno != ENOMEM;

    if (peer.ss_family != AF_UNIX) {
      const int on = 1;
      setsockopt(connection.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
      Adopt(tls_ ? std::optional(kSiteTool) : std::nullopt, listener, std::move(connection));
      return true;
    }
    ucred credentials{};
    size = sizeof credentials;
    if (getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &credentials, &size) == 0) {
      Adopt(credentials.uid, listener, std::move(connection));
    }
    return true;
  }

 private:
  void Adopt(std::optional<uid_t> user, int listener, UniqueFd connection) {
    auto server = servers_.find(user);
    if (server == servers_.end()) {
      if (servers_.size() >= kMaxServers) DropIdle(0);
      if (servers_.size() >= kMaxServers && user.value_or(0) != 0)
        return NoteRefusedConnection(user, absl::StrCat(kMaxServers, " users are connected"));
      const Peer peer{.user = user, .is_private = user.has_value()};
      server = servers_.try_emplace(user, factory_(peer), user.has_value(), tls_).first;
    }
    server->second.Adopt(user, listener, std::move(connection));
  }

  const Acceptor::ServiceFactory& factory_;
  const std::optional<TlsKeys>& tls_;
  std::map<std::optional<uid_t>, PeerServer> servers_;
};

}  // namespace

void HoldUntilReplied(std::shared_ptr<void> hold) { held_for_call = std::move(hold); }

Acceptor::Acceptor(std::vector<int> listeners, ServiceFactory factory, std::optional<TlsKeys> tls)
    : listeners_(std::move(listeners)), factory_(std::move(factory)), tls_(std::move(tls)) {
  PrepareGrpc();
  static std::once_flag once;
  std::call_once(once, [] {
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::Server::SetGlobalCallbacks(new CallEnds);
  });
  thread_ = std::thread(&Acceptor::Serve, this);
}

Acceptor::~Acceptor() {
  stop_.Raise();
  thread_.join();
}

void Acceptor::Serve() const {
  std::vector<pollfd> polled = {{.fd = stop_.fd(), .events = POLLIN}};
  for (const int listener : listeners_) polled.push_back({.fd = listener, .events = POLLIN});
  PeerServers servers(factory_, tls_);
  double next_sweep = 0;
  while (true) {
    const int timeout = servers.empty() ? -1 : PollMilliseconds(next_sweep - Uptime());
    if (poll(polled.data(), polled.size(), timeout) < 0) continue;
    if (polled[0].revents != 0) return;
    for (size_t i = 1; i < polled.size(); ++i) {
      // A connection that cannot be accepted stays pending, and would make this loop spin.
      if (polled[i].revents != 0 && !servers.AcceptFrom(polled[i].fd))
        WaitReadable(stop_.fd(), 0.1);
    }
    if (Uptime() >= next_sweep) {
      servers.DropIdle(kIdleServerSeconds);
      next_sweep = Uptime() + kIdleServerSeconds / 2;
    }
  }
}

}  // namespace jobtop
