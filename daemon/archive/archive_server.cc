#include "daemon/archive/archive_server.h"

#include <spdlog/spdlog.h>

#include "common/clock.h"
#include "common/instruments.h"
#include "common/status.h"
#include "common/version.h"
#include "daemon/alerts/alerter.h"
#include "daemon/archive/archive.h"
#include "daemon/archive/archive_checks.h"
#include "daemon/archive/facts_filler.h"
#include "daemon/archive/tables/record_rows.h"
#include "daemon/health/self_checks.h"
#include "daemon/server/admin_service.h"
#include "daemon/server/relay_service.h"
#include "jobtop/v1/archive_service.grpc.pb.h"
#include "rpc/node_calls.h"

namespace jobtop {
namespace {

class ArchiveService final : public v1::ArchiveService::Service {
 public:
  ArchiveService(Endpoint& endpoint, Archive& archive, Peer peer)
      : endpoint_(endpoint), archive_(archive), peer_(peer) {}

  grpc::Status Push(grpc::ServerContext* call, const v1::PushRequest* request,
                    v1::PushResponse* response) override {
    return Answer(*call, kPushMethod, *request, *response,
                  [&](uid_t caller) { return archive_.Push(caller, *request); });
  }

  grpc::Status ListRuns(grpc::ServerContext* call, const v1::ListRunsRequest* request,
                        v1::ListRunsResponse* response) override {
    return Answer(*call, kListRunsMethod, *request, *response,
                  [&](uid_t caller) { return archive_.queries().ListRuns(caller, *request); });
  }

  grpc::Status GetRecords(grpc::ServerContext* call, const v1::GetRecordsRequest* request,
                          v1::GetRecordsResponse* response) override {
    return Answer(*call, kGetRecordsMethod, *request, *response,
                  [&](uid_t caller) -> absl::StatusOr<v1::GetRecordsResponse> {
                    if (request->kept_stacks()) RETURN_IF_ERROR(CheckPrivate(peer_));
                    return archive_.queries().GetRecords(caller, *request);
                  });
  }

  grpc::Status GetUsage(grpc::ServerContext* call, const v1::GetUsageRequest* request,
                        v1::GetUsageResponse* response) override {
    return Answer(*call, kGetUsageMethod, *request, *response, [&](uid_t caller) {
      return archive_.queries().GetUsage(caller, *request, [call] { return call->IsCancelled(); });
    });
  }

  grpc::Status WatchRuns(grpc::ServerContext* call, const v1::WatchRunsRequest* request,
                         grpc::ServerWriter<v1::WatchRunsResponse>* stream) override {
    return endpoint_.ServeStream(peer_, *call, kWatchRunsMethod, *request, [&](uid_t caller) {
      return archive_.queries().WatchRuns(caller, *request, [&](const v1::WatchRunsResponse* job) {
        return job == nullptr ? !call->IsCancelled() : stream->Write(*job);
      });
    });
  }

  grpc::Status ChooseMail(grpc::ServerContext* call, const v1::ChooseMailRequest* request,
                          v1::ChooseMailResponse* response) override {
    return Answer(*call, kChooseMailMethod, *request, *response,
                  [&](uid_t caller) { return archive_.ChooseMail(caller, *request); });
  }

 private:
  template <typename Response, typename Answerer>
  grpc::Status Answer(grpc::ServerContext& call, const char* method,
                      const google::protobuf::Message& request, Response& response,
                      const Answerer& answer) {
    return endpoint_.Serve(
        peer_, call, method, request,
        [&](uid_t caller) {
          ASSIGN_OR_RETURN(response, answer(caller));
          return absl::OkStatus();
        },
        /*is_long=*/true);
  }

  Endpoint& endpoint_;
  Archive& archive_;
  const Peer peer_;
};

// The port that archive.address gives for this host, or else for its first one.
uint16_t OwnPort(const Config& config) {
  const std::vector<NodeAddress> addresses = ArchiveAddresses(config);
  if (addresses.empty()) return Config::Archive::kDefaultPort;
  const auto own = std::ranges::find_if(addresses, [&config](const NodeAddress& address) {
    return ShortName(address.host) == ShortName(config.daemon.node_name);
  });
  return (own == addresses.end() ? addresses.front() : *own).port;
}

}  // namespace

absl::Status ServeArchive(Reloader& reloader, Lifecycle& lifecycle) {
  const Config config = reloader.settings().config;
  ASSIGN_OR_RETURN(const std::unique_ptr<Endpoint> endpoint,
                   Endpoint::Bind(reloader.settings(), OwnPort(config)));
  ASSIGN_OR_RETURN(const std::unique_ptr<Archive> archive,
                   Archive::Open(config, endpoint->access(), Clock::Real()));
  FactsFiller filler(*archive, config);
  const Alerter alerter(archive->ContextForAlerts());
  PerfLogger perflog(config.perflog, "archive.perflog." + config.daemon.node_name);
  const SelfReport self{.perflog = perflog,
                        .service = v1::ArchiveService::service_full_name(),
                        .diagnose =
                            [&, scheduler = config.scheduler] {
                              std::vector<v1::Diagnosis> found;
                              archive->Diagnose(found);
                              reloader.Diagnose(found);
                              CheckArchivesScheduler(scheduler, filler.status(), found);
                              if (archive->CheckHealth().ok()) alerter.Diagnose(found);
                              return found;
                            },
                        .is_serving = [&archive] { return archive->CheckHealth().ok(); }};
  OutboundLimiter outbound(endpoint->access(), Clock::Real());
  endpoint->Start([&](Peer peer) {
    Acceptor::Services services;
    services.push_back(std::make_unique<ArchiveService>(*endpoint, *archive, peer));
    services.push_back(MakeRelayService(*endpoint, outbound, peer));
    AddAdminServices(*endpoint, self, peer, services);
    return services;
  });
  spdlog::info("jobtopd {} keeps the archive in {}, and listens on {}", Version(), archive->name(),
               endpoint->Describe());
  lifecycle.SayReady();
  const auto apply = [&](const Settings& settings) {
    RETURN_IF_ERROR(CheckArchiveAddresses(settings.config.archive));
    endpoint->Apply(settings);
    archive->Configure(settings.config);
    filler.Configure(settings.config);
    perflog.Configure(settings.config.perflog);
    return absl::OkStatus();
  };
  while (lifecycle.HandleSignals([&] { reloader.Reload(apply); })) {
    lifecycle.PingWatchdog();
    endpoint->RetryPorts();
    const double longest_wait = endpoint->TakenPorts().empty() ? 3600 : 2;
    const Timed timed(kIdleTime);
    WaitReadable(lifecycle.fd(), std::min(lifecycle.due_uptime() - Uptime(), longest_wait));
  }
  spdlog::info("stopping");
  endpoint->Stop();
  return absl::OkStatus();
}

}  // namespace jobtop
