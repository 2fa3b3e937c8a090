#include "rpc/acceptor.h"

#include <grpcpp/impl/codegen/service_type.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <cerrno>
#include <map>

#include "common/clock.h"
#include "rpc/grpc_setup.h"

namespace jobtop {
namespace {

constexpr double kIdleServerSeconds = 30;
constexpr int kSilentConnectionMilliseconds = 10'000;
constexpr int kMaxRequestBytes = 1 << 20;
constexpr size_t kMaxConnectionsOfUser = 128;
constexpr size_t kMaxTcpConnections = 2048;
constexpr size_t kMaxServers = 256;

ino_t SocketInode(int fd) {
  struct stat status {};
  return fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

// One gRPC server, and the connections that it was given.
class PeerServer {
 public:
  PeerServer(Acceptor::Services services, size_t max_connections)
      : services_(std::move(services)), max_connections_(max_connections) {
    grpc::ResourceQuota quota;
    quota.SetMaxThreads(static_cast<int>(max_connections / 2));
    grpc::ServerBuilder builder;
    for (const std::unique_ptr<grpc::Service>& service : services_)
      builder.RegisterService(service.get());
    builder.SetResourceQuota(quota);
    builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
    builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, kSilentConnectionMilliseconds);
    builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, 16);
    builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
    server_ = builder.BuildAndStart();
  }

  ~PeerServer() {
    if (server_ != nullptr) server_->Shutdown(std::chrono::system_clock::now());
  }
  PeerServer(const PeerServer&) = delete;
  PeerServer& operator=(const PeerServer&) = delete;

  // Closes a connection that is one too many.
  void Adopt(UniqueFd connection) {
    if (connections_.size() >= max_connections_) ForgetClosed();
    if (server_ == nullptr || connections_.size() >= max_connections_) return;
    connections_[connection.get()] = SocketInode(connection.get());
    last_used_ = Uptime();
    grpc::AddInsecureChannelFromFd(server_.get(), connection.Release());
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
  size_t max_connections_;
  std::map<int, ino_t> connections_;
  double last_used_ = 0;
};

class PeerServers {
 public:
  explicit PeerServers(const Acceptor::ServiceFactory& factory) : factory_(factory) {}

  bool empty() const { return servers_.empty(); }

  void DropIdle(double seconds) {
    for (auto each = servers_.begin(); each != servers_.end();) {
      each = each->second.IdleFor(seconds) ? servers_.erase(each) : std::next(each);
    }
  }

  // False if the process is out of descriptors or memory.
  bool AcceptFrom(int listener) {
    sockaddr_storage peer{};
    socklen_t size = sizeof peer;
    UniqueFd connection(
        accept4(listener, reinterpret_cast<sockaddr*>(&peer), &size, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!connection.valid()) return errno != EMFILE && errno != ENFILE && errno != ENOMEM;

    if (peer.ss_family != AF_UNIX) {
      const int on = 1;
      setsockopt(connection.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
      Adopt(std::nullopt, std::move(connection));
      return true;
    }
    ucred credentials{};
    size = sizeof credentials;
    if (getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &credentials, &size) == 0) {
      Adopt(credentials.uid, std::move(connection));
    }
    return true;
  }

 private:
  void Adopt(std::optional<uid_t> user, UniqueFd connection) {
    auto server = servers_.find(user);
    if (server == servers_.end()) {
      if (servers_.size() >= kMaxServers) DropIdle(0);
      if (servers_.size() >= kMaxServers && user.value_or(0) != 0) return;
      server =
          servers_
              .try_emplace(user, factory_(user), user ? kMaxConnectionsOfUser : kMaxTcpConnections)
              .first;
    }
    server->second.Adopt(std::move(connection));
  }

  const Acceptor::ServiceFactory& factory_;
  std::map<std::optional<uid_t>, PeerServer> servers_;
};

}  // namespace

Acceptor::Acceptor(std::vector<int> listeners, ServiceFactory factory)
    : listeners_(std::move(listeners)), factory_(std::move(factory)) {
  PrepareGrpc();
  thread_ = std::thread(&Acceptor::Serve, this);
}

Acceptor::~Acceptor() {
  stop_.Raise();
  thread_.join();
}

void Acceptor::Serve() const {
  std::vector<pollfd> polled = {{.fd = stop_.fd(), .events = POLLIN}};
  for (const int listener : listeners_) polled.push_back({.fd = listener, .events = POLLIN});
  PeerServers servers(factory_);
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
