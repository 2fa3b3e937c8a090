#include "daemon/server/tree_service.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "common/status.h"
#include "gather/node_caller.h"
#include "gather/tree/tree_shape.h"
#include "jobtop/v1/tree_service.grpc.pb.h"
#include "rpc/node_calls.h"

namespace jobtop {
namespace {

using GatherStream = grpc::ServerWriter<v1::GatherResponse>;

absl::StatusOr<std::unique_ptr<TreeHead>> StartHead(const TreeContext& context,
                                                    const TreePlace& place, TreeRequest request) {
  const std::shared_ptr<const Settings> settings = context.endpoint.settings();
  const Config::Network& network = settings->config.network;
  const CallAllowance allowance = context.outbound.AllowanceOf(place.user.value_or(0));
  // The answers that pass through take memory too, though they take no calls here.
  ASSIGN_OR_RETURN(std::shared_ptr<void> passage, allowance(request.nodes.size() / kTreeWidth));
  const auto allowance_with_passage = [allowance, passage = std::move(passage)](size_t calls) {
    return allowance(calls);
  };
  return std::make_unique<TreeHead>(
      TreeSourcesOf(std::make_unique<FanOut>(settings->seal, network.timeout_seconds), network,
                    allowance_with_passage),
      place, std::move(request));
}

class TreeService final : public v1::TreeService::Service {
 public:
  TreeService(const TreeContext& context, Peer peer) : context_(context), peer_(peer) {}

  grpc::Status Gather(grpc::ServerContext* call, const v1::GatherRequest* request,
                      GatherStream* stream) override {
    return context_.endpoint.ServeStream(peer_, *call, kGatherMethod, *request, [&](uid_t caller) {
      const auto start = [&context = context_, caller,
                          gather = *request]() -> absl::StatusOr<std::unique_ptr<TreeHead>> {
        ASSIGN_OR_RETURN(std::vector<NodeAddress> nodes, context.locate(caller, gather));
        return StartHead(context, {.user = caller, .depth = 1}, {gather, std::move(nodes)});
      };
      return Follow(caller, *request,
                    absl::StrCat("user ", caller, " ", request->SerializeAsString()), start,
                    *stream);
    });
  }

  grpc::Status GatherBranch(grpc::ServerContext* call, const v1::GatherBranchRequest* request,
                            GatherStream* stream) override {
    return context_.endpoint.ServeStream(
        peer_, *call, kGatherBranchMethod, *request, [&](uid_t caller) {
          if (!context_.endpoint.access().IsDaemon(caller))
            return absl::PermissionDeniedError("only jobtopd may have a branch gathered");
          if (request->hosts_size() != request->gather().nodes_size())
            return absl::InvalidArgumentError("a branch needs one host for each node");
          std::shared_ptr<void> admission;
          if (!context_.endpoint.access().IsDaemon(request->caller())) {
            ASSIGN_OR_RETURN(admission, context_.branches.Admit(request->caller(),
                                                                /*is_stream=*/true, Uptime()));
          }
          return Follow(request->caller(), request->gather(), KeyOf(*request), StarterOf(*request),
                        *stream);
        });
  }

 private:
  // Requests can share a gathering if they differ only in being eager, or slightly in their
  // deadline.
  static std::string KeyOf(v1::GatherBranchRequest request) {
    request.mutable_gather()->clear_eager();
    if (request.deadline_seconds() > 0)
      request.set_deadline_seconds(std::floor(10 * (Uptime() + request.deadline_seconds())));
    return "branch " + request.SerializeAsString();
  }

  Gatherings::Starter StarterOf(const v1::GatherBranchRequest& request) const {
    const uint16_t port = context_.endpoint.settings()->config.network.port;
    return [&context = context_, place = PlaceOfBranch(request, Uptime()),
            branch = RequestOfBranch(request, port)] { return StartHead(context, place, branch); };
  }

  absl::Status Follow(uid_t user, const v1::GatherRequest& request, const std::string& key,
                      Gatherings::Starter start, GatherStream& stream) const {
    RETURN_IF_ERROR(CheckGatherRequest(request));
    if (AsksForPrivateText(request)) RETURN_IF_ERROR(CheckPrivate(peer_));
    // The gathering has a thread of its own, and may be shared, so its cost is estimated.
    constexpr double kCpuSecondsOfNode = 5e-6;
    return context_.gatherings.Follow(
        key, std::move(start), [&](const v1::GatherResponse& response) {
          context_.endpoint.call_budget().Charge(user, kCpuSecondsOfNode * response.replies_size());
          return stream.Write(response);
        });
  }

  const TreeContext& context_;
  const Peer peer_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeTreeService(const TreeContext& context, Peer peer) {
  return std::make_unique<TreeService>(context, peer);
}

}  // namespace jobtop
