#include "daemon/archive/archive_server.h"

#include <spdlog/spdlog.h>

#include "common/clock.h"
#include "common/instruments.h"
#include "common/status.h"
#include "common/version.h"
#include "daemon/archive/archive.h"
#include "daemon/archive/facts_filler.h"
#include "daemon/health/self_checks.h"
#include "daemon/server/admin_service.h"
#include "daemon/server/relay_service.h"
#include "jobtop/v1/archive_service.grpc.pb.h"
#include "rpc/node_calls.h"
#include "schedulers/diagnosis.h"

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

  grpc::Status GetRecords(grpc::ServerContext* call, const v1::GetRecordsRequest* request,
                          v1::GetRecordsResponse* response) override {
    return Answer(*call, kGetRecordsMethod, &Archive::GetRecords, *request, *response);
  }

  grpc::Status GetUsage(grpc::ServerContext* call, const v1::GetUsageRequest* request,
                        v1::GetUsageResponse* response) override {
    return Answer(*call, kGetUsageMethod, &Archive::GetUsage, *request, *response);
  }

  grpc::Status WatchRuns(grpc::ServerContext* call, const v1::WatchRunsRequest* request,
                         grpc::ServerWriter<v1::WatchRunsResponse>* stream) override {
    return endpoint_.ServeStream(peer_, *call, kWatchRunsMethod, *request, [&](uid_t caller) {
      return archive_.WatchRuns(caller, *request, [&](const v1::WatchRunsResponse* job) {
        return job == nullptr ? !call->IsCancelled() : stream->Write(*job);
      });
    });
  }

 private:
  template <typename Request, typename Response>
  grpc::Status Answer(grpc::ServerContext& call, const char* method,
                      absl::StatusOr<Response> (Archive::*answer)(uid_t, const Request&),
                      const Request& request, Response& response) {
    return endpoint_.Serve(
        peer_, call, method, request,
        [&](uid_t caller) {
          ASSIGN_OR_RETURN(response, (archive_.*answer)(caller, request));
          return absl::OkStatus();
        },
        /*is_long=*/true);
  }

  Endpoint& endpoint_;
  Archive& archive_;
  const Endpoint::Peer peer_;
};

}  // namespace

absl::Status ServeArchive(Reloader& reloader, Lifecycle& lifecycle) {
  const Config config = reloader.settings().config;
  const std::vector<NodeAddress> addresses = ArchiveAddresses(config);
  ASSIGN_OR_RETURN(
      const std::unique_ptr<Endpoint> endpoint,
      Endpoint::Bind(reloader.settings(),
                     addresses.empty() ? Config::Archive::kDefaultPort : addresses[0].port));
  ASSIGN_OR_RETURN(const std::unique_ptr<Archive> archive,
                   Archive::Open(config, endpoint->access(), Clock::Real()));
  FactsFiller filler(*archive, config.scheduler);
  PerfLogger perflog(config.perflog, "archive.perflog." + config.daemon.node_name);
  const SelfReport self{
      .perflog = perflog,
      .service = v1::ArchiveService::service_full_name(),
      .diagnose =
          [&reloader, &filler, scheduler = config.scheduler,
           folder = CheckStateFolder(config.archive.directory)] {
            std::vector<v1::Diagnosis> found = {AllWell("archive", "answers"), folder};
            reloader.Diagnose(found);
            CheckArchivesScheduler(scheduler, filler.status(), found);
            return found;
          },
      .is_serving = [] { return true; }};
  endpoint->Start([&](Endpoint::Peer peer) {
    Acceptor::Services services;
    services.push_back(std::make_unique<ArchiveService>(*endpoint, *archive, peer));
    services.push_back(MakeRelayService(*endpoint, peer));
    AddAdminServices(*endpoint, self, peer, services);
    return services;
  });
  spdlog::info("jobtopd {} keeps the archive in {}, and listens on {}", Version(), archive->path(),
               endpoint->Describe());
  lifecycle.SayReady();
  const auto apply = [&](const Settings& settings) {
    endpoint->Apply(settings);
    archive->Configure(settings.config);
    filler.Configure(settings.config.scheduler);
    perflog.Configure(settings.config.perflog);
    return absl::OkStatus();
  };
  while (lifecycle.HandleSignals([&] { reloader.Reload(apply); })) {
    lifecycle.PingWatchdog();
    const Timed timed(kIdleTime);
    WaitReadable(lifecycle.fd(), std::min(lifecycle.due_uptime() - Uptime(), 3600.0));
  }
  spdlog::info("stopping");
  endpoint->Stop();
  return absl::OkStatus();
}

}  // namespace jobtop
