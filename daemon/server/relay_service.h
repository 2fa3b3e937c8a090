#pragma once

#include <memory>

#include "daemon/queries/outbound_limiter.h"
#include "daemon/server/endpoint.h"

namespace jobtop {

// Makes the service that forwards a user's calls to nodes, if the site has made this daemon a
// relay. The relay dials only the configured port. `endpoint` and `outbound` must outlive the
// service.
std::unique_ptr<grpc::Service> MakeRelayService(Endpoint& endpoint, OutboundLimiter& outbound,
                                                Peer peer);

}  // namespace jobtop
