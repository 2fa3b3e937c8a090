#include "daemon/server/server.h"

#include <grpcpp/impl/codegen/service_type.h>

#include "common/status.h"
#include "daemon/server/node_service.h"
#include "daemon/server/relay_service.h"

namespace jobtop {
namespace {

class GrpcServer final : public Server {
 public:
  GrpcServer(const Config& config, const Sources& sources, std::unique_ptr<Endpoint> endpoint)
      : ledger_(sources.ledger),
        lustre_(sources.lustre),
        endpoint_(std::move(endpoint)),
        node_port_(config.network.port),
        queries_(sources.ledger, sources.history, endpoint_->access(), config.daemon.node_name,
                 config.daemon.interval_seconds),
        runs_(queries_, sources.facts, sources.cluster) {}

  ~GrpcServer() override {
    ledger_.Close();
    endpoint_->Stop();
  }
  GrpcServer(const GrpcServer&) = delete;
  GrpcServer& operator=(const GrpcServer&) = delete;

  void Start() override {
    endpoint_->Start([this](Endpoint::Peer peer) {
      Acceptor::Services services;
      services.push_back(MakeNodeService({*endpoint_, queries_, runs_, lustre_}, peer));
      services.push_back(MakeRelayService(*endpoint_, node_port_, peer));
      return services;
    });
  }

  std::string Describe() const override { return endpoint_->Describe(); }

 private:
  Ledger& ledger_;
  LustreServer& lustre_;
  const std::unique_ptr<Endpoint> endpoint_;
  const uint16_t node_port_;
  PartQueries queries_;
  RunQueries runs_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Bind(const Config& config, const Sources& sources) {
  ASSIGN_OR_RETURN(std::unique_ptr<Endpoint> endpoint, Endpoint::Bind(config));
  return std::make_unique<GrpcServer>(config, sources, std::move(endpoint));
}

}  // namespace jobtop
