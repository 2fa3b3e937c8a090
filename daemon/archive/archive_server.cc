#include "daemon/archive/archive_server.h"

#include <spdlog/spdlog.h>

#include "common/status.h"
#include "common/version.h"
#include "daemon/archive/archive.h"
#include "daemon/server/relay_service.h"
#include "jobtop/v1/archive_service.grpc.pb.h"
#include "rpc/node_calls.h"

namespace jobtop {
namespace {

class ArchiveService final : public v1::ArchiveService::Service {
 public:
  ArchiveService(Endpoint& endpoint, Archive& archive, Endpoint::Peer peer)
      : endpoint_(endpoint), archive_(archive), peer_(peer) {}

  grpc::Status Push(grpc::ServerContext* call, const v1::PushRequest* request,
                    v1::PushResponse* response) override {
    return Answer(*call, kPushMethod, &Archive::Push, *request, *response);
  }

  grpc::Status ListRuns(grpc::ServerContext* call, const v1::ListRunsRequest* request,
                        v1::ListRunsResponse* response) override {
    return Answer(*call, kListRunsMethod, &Archive::ListRuns, *request, *response);
  }

  grpc::Status GetUsage(grpc::ServerContext* call, const v1::GetUsageRequest* request,
                        v1::GetUsageResponse* response) override {
    return Answer(*call, kGetUsageMethod, &Archive::GetUsage, *request, *response);
  }

 private:
  template <typename Request, typename Response>
  grpc::Status Answer(grpc::ServerContext& call, const char* method,
                      absl::StatusOr<Response> (Archive::*answer)(uid_t, const Request&),
                      const Request& request, Response& response) {
    return endpoint_.Serve(peer_, call, method, request, [&](uid_t caller) {
      const auto work = [&] {
        ASSIGN_OR_RETURN(response, (archive_.*answer)(caller, request));
        return absl::OkStatus();
      };
      // A report can take seconds, so one user must not have every thread.
      return endpoint_.access().IsDaemon(caller) ? work() : endpoint_.AsStream(caller, work);
    });
  }

  Endpoint& endpoint_;
  Archive& archive_;
  const Endpoint::Peer peer_;
};

}  // namespace

absl::Status ServeArchive(Config config, int stop) {
  const uint16_t node_port = std::exchange(
      config.network.port,
      ArchiveAddress(config).value_or(NodeAddress{.port = Config::Archive::kDefaultPort}).port);
  ASSIGN_OR_RETURN(const std::unique_ptr<Endpoint> endpoint, Endpoint::Bind(config));
  ASSIGN_OR_RETURN(const std::unique_ptr<Archive> archive,
                   Archive::Open(config, endpoint->access()));
  endpoint->Start([&](Endpoint::Peer peer) {
    Acceptor::Services services;
    services.push_back(std::make_unique<ArchiveService>(*endpoint, *archive, peer));
    services.push_back(MakeRelayService(*endpoint, node_port, peer));
    return services;
  });
  spdlog::info("jobtopd {} keeps the archive in {}, and listens on {}", Version(), archive->path(),
               endpoint->Describe());
  while (!WaitReadable(stop, 3600)) {
  }
  spdlog::info("stopping");
  endpoint->Stop();
  return absl::OkStatus();
}

}  // namespace jobtop
