#include "rpc/acceptor.h"

#include <grpcpp/impl/codegen/service_type.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <cmath>
#include <map>

#include "absl/strings/str_cat.h"
#include "common/clock.h"
#include "rpc/grpc_setup.h"
#include "rpc/own_certificate.h"
#include "rpc/peer_server.h"
#include "rpc/port_watch.h"
#include "rpc/tcp_connections.h"

namespace jobtop {
namespace {

constexpr double kIdleServerSeconds = 30;
constexpr double kPauseSeconds = 0.1;
constexpr size_t kMaxServers = 256;
constexpr int kAcceptsOfRound = 32;

void SetTcpOptions(int fd) {
  const auto set = [fd](int level, int option, int value) {
    setsockopt(fd, level, option, &value, sizeof value);
  };
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  // This bounds the kernel's memory, and what gRPC can take in with one read.
  set(SOL_SOCKET, SO_RCVBUF, 64 << 10);
  // The kernel's keepalive finds a caller whose host has died within 90 s. Unlike gRPC's pings, it
  // wakes neither side, and it spares a client that is merely suspended.
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 60);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 10);
  set(IPPROTO_TCP, TCP_USER_TIMEOUT, 90'000);
}

// All that the acceptor's thread knows.
class AcceptLoop {
 public:
  AcceptLoop(const std::vector<int>& listeners, const Acceptor::ServiceFactory& factory,
             const std::optional<TlsKeys>& site_tls)
      : listeners_(listeners), factory_(factory), site_tls_(site_tls) {}

  // Waits for something to happen, and deals with it. Returns false once `stop` is readable.
  bool RunOnce(int stop) {
    const bool is_paused = Uptime() < pause_end_;
    std::vector<pollfd> polled = {{.fd = stop, .events = POLLIN}};
    for (const Silent& each : silent_) polled.push_back({.fd = each.fd.get(), .events = POLLIN});
    for (const int listener : listeners_)
      polled.push_back({.fd = is_paused ? -1 : listener, .events = POLLIN});
    const double due = std::min<double>(is_paused ? pause_end_ : INFINITY,
                                        servers_.empty() ? INFINITY : next_idle_check_);
    const int timeout = std::isinf(due) ? -1 : PollMilliseconds(due - Uptime());
    if (poll(polled.data(), polled.size(), timeout) < 0) return true;
    if (polled[0].revents != 0) return false;
    if (Uptime() >= next_idle_check_) {
      DropIdle(kIdleServerSeconds);
      next_idle_check_ = Uptime() + kIdleServerSeconds / 2;
    }
    size_t index = 1;
    for (Silent& each : silent_) {
      if (polled[index++].revents != 0) RouteByFirstByte(each);
    }
    std::erase_if(silent_, [](const Silent& each) { return !each.fd.valid(); });
    for (; index < polled.size(); ++index) {
      if (polled[index].revents == 0) continue;
      for (int count = 0; count < kAcceptsOfRound && AcceptFrom(polled[index].fd);) ++count;
    }
    return true;
  }

 private:
  // A TCP connection that has sent nothing yet.
  struct Silent {
    int listener = -1;
    UniqueFd fd;
  };

  void DropIdle(double seconds) {
    for (auto each = servers_.begin(); each != servers_.end();) {
      each = each->second.IdleFor(seconds) ? servers_.erase(each) : std::next(each);
    }
  }

  // A connection that cannot be accepted stays pending, and would make the loop spin.
  bool Pause(double seconds) {
    pause_end_ = Uptime() + seconds;
    return false;
  }

  // Accepts one connection, and returns whether to go on with the next.
  bool AcceptFrom(int listener) {
    if (!CheckSpareDescriptors().ok()) return Pause(kPauseSeconds);
    if (!port_.HasRoom(Uptime())) return Pause(TcpConnections::kSweepSeconds);
    sockaddr_storage peer{};
    socklen_t size = sizeof peer;
    UniqueFd connection(
        accept4(listener, reinterpret_cast<sockaddr*>(&peer), &size, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!connection.valid())
      return (errno == EMFILE || errno == ENFILE || errno == ENOMEM) && Pause(kPauseSeconds);

    if (peer.ss_family != AF_UNIX) {
      SetTcpOptions(connection.get());
      if (port_.Add(connection.get(), peer, Uptime()))
        silent_.push_back({.listener = listener, .fd = std::move(connection)});
      if (!watch_) watch_.emplace(port_);
      watch_->Wake();
      return !watch_->is_short_of_memory() || Pause(TcpConnections::kSweepSeconds);
    }
    ucred credentials{};
    size = sizeof credentials;
    if (getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &credentials, &size) == 0) {
      Adopt({.user = credentials.uid, .is_private = true}, std::nullopt, listener,
            std::move(connection));
    }
    return true;
  }

  // TLS begins with a handshake record, and HTTP/2 in clear with the letter P.
  void RouteByFirstByte(Silent& silent) {
    constexpr char kTlsHandshake = 0x16;
    char first = 0;
    const ssize_t count = recv(silent.fd.get(), &first, 1, MSG_PEEK);
    if (count < 0 && errno == EAGAIN) return;
    UniqueFd connection = std::move(silent.fd);
    if (count <= 0) return;
    if (site_tls_) {
      Adopt({.user = kSiteTool, .is_private = true, .port = &port_}, site_tls_, silent.listener,
            std::move(connection));
    } else if (first != kTlsHandshake) {
      Adopt({.port = &port_}, std::nullopt, silent.listener, std::move(connection));
    } else if (const absl::StatusOr<TlsKeys>& keys = OwnCertificate(); keys.ok()) {
      Adopt({.is_private = true, .port = &port_}, *keys, silent.listener, std::move(connection));
    }
  }

  void Adopt(Peer peer, const std::optional<TlsKeys>& tls, int listener, UniqueFd connection) {
    const std::pair key(peer.user, peer.is_private);
    auto server = servers_.find(key);
    if (server == servers_.end()) {
      if (servers_.size() >= kMaxServers) DropIdle(0);
      if (const uid_t user = peer.user.value_or(0); servers_.size() >= kMaxServers && user != 0)
        return NoteRefusedConnection(absl::StrCat("of uid ", user),
                                     absl::StrCat(kMaxServers, " users are connected"));
      server = servers_.try_emplace(key, peer, factory_(peer), tls).first;
    }
    server->second.Adopt(listener, std::move(connection));
  }

  const std::vector<int>& listeners_;
  const Acceptor::ServiceFactory& factory_;
  const std::optional<TlsKeys>& site_tls_;
  TcpConnections port_;
  std::optional<PortWatch> watch_;  // Made at the first TCP connection.
  std::vector<Silent> silent_;
  // By the peer's user, and whether it is private. Handlers use port_, so this is destroyed first.
  std::map<std::pair<std::optional<uid_t>, bool>, PeerServer> servers_;
  double next_idle_check_ = 0;
  double pause_end_ = 0;
};

}  // namespace

Acceptor::Acceptor(std::vector<int> listeners, ServiceFactory factory, std::optional<TlsKeys> tls)
    : listeners_(std::move(listeners)), factory_(std::move(factory)), tls_(std::move(tls)) {
  PrepareGrpc();
  thread_ = std::thread([this] {
    AcceptLoop loop(listeners_, factory_, tls_);
    while (loop.RunOnce(stop_.fd())) {
    }
  });
}

Acceptor::~Acceptor() {
  stop_.Raise();
  thread_.join();
}

}  // namespace jobtop
