#include "daemon/server/server.h"

#include <grpcpp/impl/codegen/service_type.h>
#include <unistd.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/host_list.h"
#include "common/status.h"
#include "daemon/server/node_service.h"
#include "rpc/acceptor.h"
#include "rpc/dial.h"
#include "rpc/listeners.h"

namespace jobtop {
namespace {

struct Sockets {
  std::unique_ptr<UnixListener> local;
  UniqueFd tcp;
  uint16_t port = 0;
};

absl::StatusOr<Sockets> OpenSockets(const Config& config) {
  Sockets sockets;
  ASSIGN_OR_RETURN(sockets.local, UnixListener::Open(config.daemon.socket));
  if (config.daemon.listen == "none") return sockets;
  HostPort address;
  if (!config.daemon.listen.empty()) {
    ASSIGN_OR_RETURN(address, ParseHostPort(config.daemon.listen));
  }
  sockets.port = address.port.value_or(config.network.port);
  ASSIGN_OR_RETURN(sockets.tcp, ListenTcp(address.host, sockets.port));
  return sockets;
}

// Whoever holds another port of this node must not be able to pass its callers on to this one.
bool IsThisNode(const Callee& callee, const std::string& node_name, uint16_t port) {
  return (absl::EndsWith(callee.address, absl::StrCat(":", port)) &&
          (callee.node == node_name || callee.node == HostName())) ||
         IsOwnAddress(callee.address, port);
}

class GrpcServer final : public Server {
 public:
  GrpcServer(const Config& config, const Sources& sources, CallSeal seal, Sockets sockets)
      : ledger_(sources.ledger),
        sockets_(std::move(sockets)),
        socket_path_(config.daemon.socket),
        access_({0, geteuid(), seal.service_uid().value_or(0)}, config.auth.support_groups),
        queries_(sources.ledger, sources.history, access_, config.daemon.node_name,
                 config.daemon.interval_seconds),
        runs_(queries_, sources.facts, sources.cluster),
        context_{
            .queries = queries_,
            .runs = runs_,
            .seal = std::move(seal),
            .is_this_node = [name = config.daemon.node_name, port = sockets_.port](
                                const Callee& callee) { return IsThisNode(callee, name, port); }} {}

  ~GrpcServer() override { ledger_.Close(); }
  GrpcServer(const GrpcServer&) = delete;
  GrpcServer& operator=(const GrpcServer&) = delete;

  void Start() override {
    std::vector<int> listeners = {sockets_.local->fd()};
    if (sockets_.tcp.valid()) listeners.push_back(sockets_.tcp.get());
    acceptor_.emplace(std::move(listeners), [this](std::optional<uid_t> user) {
      return MakeNodeService(context_, user);
    });
  }

  std::string Describe() const override {
    return socket_path_ + (sockets_.tcp.valid() ? absl::StrCat(" and port ", sockets_.port) : "");
  }

 private:
  Ledger& ledger_;
  const Sockets sockets_;
  const std::string socket_path_;
  Access access_;
  PartQueries queries_;
  RunQueries runs_;
  const ServiceContext context_;
  std::optional<Acceptor> acceptor_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Bind(const Config& config, const Sources& sources) {
  ASSIGN_OR_RETURN(CallSeal seal, CallSeal::Create(config.auth));
  ASSIGN_OR_RETURN(Sockets sockets, OpenSockets(config));
  return std::make_unique<GrpcServer>(config, sources, std::move(seal), std::move(sockets));
}

}  // namespace jobtop
