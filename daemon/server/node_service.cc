#include "daemon/server/node_service.h"

#include "common/status.h"
#include "jobtop/v1/node_service.grpc.pb.h"
#include "rpc/node_calls.h"

namespace jobtop {
namespace {

class NodeService final : public v1::NodeService::Service {
 public:
  NodeService(const ServiceContext& context, Peer peer) : context_(context), peer_(peer) {}

  grpc::Status ListParts(grpc::ServerContext* call, const v1::ListPartsRequest* request,
                         v1::ListPartsResponse* response) override {
    return context_.endpoint.Serve(peer_, *call, kListPartsMethod, *request, [&](uid_t caller) {
      ASSIGN_OR_RETURN(*response, context_.queries.List(caller, *request));
      return absl::OkStatus();
    });
  }

  grpc::Status GetParts(grpc::ServerContext* call, const v1::GetPartsRequest* request,
                        v1::GetPartsResponse* response) override {
    return context_.endpoint.Serve(peer_, *call, kGetPartsMethod, *request, [&](uid_t caller) {
      if (AsksForPrivateText(*request)) RETURN_IF_ERROR(CheckPrivate(peer_));
      ASSIGN_OR_RETURN(*response, context_.queries.Get(caller, *request));
      return absl::OkStatus();
    });
  }

  grpc::Status WatchParts(grpc::ServerContext* call, const v1::WatchPartsRequest* request,
                          grpc::ServerWriter<v1::WatchPartsResponse>* stream) override {
    return context_.endpoint.ServeStream(
        peer_, *call, kWatchPartsMethod, *request, [&](uid_t caller) {
          if (request->has_processes()) RETURN_IF_ERROR(CheckPrivate(peer_));
          return context_.queries.Watch(
              caller, *request,
              {.send =
                   [stream](const v1::WatchPartsResponse& frame) { return stream->Write(frame); },
               .cancelled = [call] { return call->IsCancelled(); }});
        });
  }

  grpc::Status GetRun(grpc::ServerContext* call, const v1::GetRunRequest* request,
                      v1::GetRunResponse* response) override {
    return context_.endpoint.Serve(peer_, *call, kGetRunMethod, *request, [&](uid_t caller) {
      ASSIGN_OR_RETURN(*response, context_.runs.Get(caller, *request, peer_.is_private));
      return absl::OkStatus();
    });
  }

  grpc::Status GetLustre(grpc::ServerContext* call, const v1::GetLustreRequest* request,
                         v1::GetLustreResponse* response) override {
    return context_.endpoint.Serve(peer_, *call, kGetLustreMethod, *request, [&](uid_t caller) {
      if (!context_.endpoint.access().SeesAll(caller))
        return absl::PermissionDeniedError(
            "only jobtopd and support staff may ask a Lustre server for its figures");
      if (request->job_ids_size() > kMaxSelectedJobs)
        return absl::InvalidArgumentError("a request may name at most 10,000 jobs");
      ASSIGN_OR_RETURN(*response, context_.lustre.Get(*request));
      return absl::OkStatus();
    });
  }

  grpc::Status GetLoad(grpc::ServerContext* call, const v1::GetLoadRequest* request,
                       v1::GetLoadResponse* response) override {
    return context_.endpoint.Serve(peer_, *call, kGetLoadMethod, *request, [&](uid_t caller) {
      if (!context_.endpoint.access().SeesAll(caller))
        return absl::PermissionDeniedError(
            "what runs outside jobs is shown only to root and support staff");
      RETURN_IF_ERROR(CheckPrivate(peer_));
      *response->mutable_load() = context_.load.Read(caller);
      return absl::OkStatus();
    });
  }

 private:
  const ServiceContext context_;
  const Peer peer_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeNodeService(const ServiceContext& context, Peer peer) {
  return std::make_unique<NodeService>(context, peer);
}

}  // namespace jobtop
