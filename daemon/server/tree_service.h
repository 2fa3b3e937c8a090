#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "daemon/queries/gatherings.h"
#include "daemon/queries/outbound_limiter.h"
#include "daemon/server/endpoint.h"

namespace jobtop {

// What TreeService works with. Everything here must outlive the service.
struct TreeContext {
  Endpoint& endpoint;
  Gatherings& gatherings;
  OutboundLimiter& outbound;
  RateLimiter& branches;  // Counts the calls of GatherBranch against the users behind them.
  // Does what ForwardingRule::Locate does.
  std::function<absl::StatusOr<std::vector<NodeAddress>>(uid_t, const v1::GatherRequest&)> locate;
};

std::unique_ptr<grpc::Service> MakeTreeService(const TreeContext& context, Peer peer);

}  // namespace jobtop
