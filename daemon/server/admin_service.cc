#include "daemon/server/admin_service.h"

#include <thread>

#include "common/clock.h"
#include "common/status.h"
#include "common/version.h"
#include "daemon/health/self_checks.h"
#include "grpc/health/v1/health.grpc.pb.h"
#include "jobtop/v1/admin_service.grpc.pb.h"
#include "rpc/node_calls.h"
#include "schedulers/diagnosis.h"

namespace jobtop {
namespace {

namespace health = grpc::health::v1;

class AdminService final : public v1::AdminService::Service {
 public:
  AdminService(Endpoint& endpoint, const SelfReport& self, Peer peer)
      : endpoint_(endpoint), self_(self), peer_(peer) {}

  grpc::Status GetStatus(grpc::ServerContext* call, const v1::GetStatusRequest* request,
                         v1::GetStatusResponse* response) override {
    return endpoint_.Serve(peer_, *call, kGetStatusMethod, *request, [&](uid_t /*caller*/) {
      response->set_name(endpoint_.settings()->config.daemon.node_name);
      response->set_version(Version());
      response->set_port(endpoint_.port());
      std::vector<v1::Diagnosis> found = self_.diagnose();
      for (const absl::Status& taken : endpoint_.TakenPorts())
        found.push_back(ErrorOf(
            "port", {"jobtopd " + CauseOf(taken), "Every call to that port, until it is free.",
                     "Find the program that holds the port with 'ss -tanp', and stop it. jobtopd "
                     "then takes the port by itself."}));
      CheckSecrets(*endpoint_.settings(), found);
      CheckSupportGroups(endpoint_.settings()->config.auth, found);
      if (const absl::Status status = self_.perflog.status(); !status.ok())
        found.push_back(
            WarningOf("config", {std::string(status.message()), "The performance log.",
                                 "Correct perflog.directory, or choose another file."}));
      response->mutable_diagnoses()->Assign(found.begin(), found.end());
      response->set_now_time(Instant::Now().wall);
      return absl::OkStatus();
    });
  }

  grpc::Status GetPerfLog(grpc::ServerContext* call, const v1::GetPerfLogRequest* request,
                          v1::GetPerfLogResponse* response) override {
    return endpoint_.Serve(peer_, *call, kGetPerfLogMethod, *request, [&](uid_t caller) {
      if (!endpoint_.access().SeesAll(caller))
        return absl::PermissionDeniedError(
            "only root and support staff may see the performance log");
      *response = self_.perflog.Show();
      return absl::OkStatus();
    });
  }

  grpc::Status SetPerfLog(grpc::ServerContext* call, const v1::SetPerfLogRequest* request,
                          v1::SetPerfLogResponse* response) override {
    return endpoint_.Serve(peer_, *call, kSetPerfLogMethod, *request, [&](uid_t caller) {
      if (!endpoint_.access().IsDaemon(caller))
        return absl::PermissionDeniedError("only root may turn the performance log on or off");
      ASSIGN_OR_RETURN(*response->mutable_settings(), self_.perflog.Set(request->settings()));
      return absl::OkStatus();
    });
  }

 private:
  Endpoint& endpoint_;
  const SelfReport& self_;
  const Peer peer_;
};

class HealthService final : public health::Health::Service {
 public:
  using Response = health::HealthCheckResponse;

  HealthService(Endpoint& endpoint, const SelfReport& self, Peer peer)
      : endpoint_(endpoint), self_(self), peer_(peer) {}

  grpc::Status Check(grpc::ServerContext* call, const health::HealthCheckRequest* request,
                     Response* response) override {
    return endpoint_.Serve(peer_, *call, "/grpc.health.v1.Health/Check", *request,
                           [&](uid_t /*caller*/) {
                             response->set_status(StatusOf(request->service()));
                             return response->status() == Response::SERVICE_UNKNOWN
                                        ? absl::NotFoundError("there is no such service")
                                        : absl::OkStatus();
                           });
  }

  grpc::Status Watch(grpc::ServerContext* call, const health::HealthCheckRequest* request,
                     grpc::ServerWriter<Response>* stream) override {
    return endpoint_.ServeStream(
        peer_, *call, "/grpc.health.v1.Health/Watch", *request, [&](uid_t /*caller*/) {
          for (Response sent; !call->IsCancelled();
               std::this_thread::sleep_for(std::chrono::milliseconds(500))) {
            const Response::ServingStatus status = StatusOf(request->service());
            if (status == sent.status()) continue;
            sent.set_status(status);
            stream->Write(sent);
          }
          return absl::OkStatus();
        });
  }

 private:
  Response::ServingStatus StatusOf(const std::string& service) const {
    if (!service.empty() && service != self_.service &&
        service != v1::AdminService::service_full_name() && service != "jobtop.v1.RelayService" &&
        service != "jobtop.v1.TreeService")
      return Response::SERVICE_UNKNOWN;
    return self_.is_serving() ? Response::SERVING : Response::NOT_SERVING;
  }

  Endpoint& endpoint_;
  const SelfReport& self_;
  const Peer peer_;
};

}  // namespace

void AddAdminServices(Endpoint& endpoint, const SelfReport& self, Peer peer,
                      Acceptor::Services& services) {
  services.push_back(std::make_unique<AdminService>(endpoint, self, peer));
  services.push_back(std::make_unique<HealthService>(endpoint, self, peer));
}

}  // namespace jobtop
