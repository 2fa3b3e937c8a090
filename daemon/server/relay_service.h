#pragma once

#include <memory>

#include "daemon/server/endpoint.h"

namespace jobtop {

// Makes the service that forwards a user's calls to nodes. The relay dials only the configured
// port. `endpoint` must outlive the service.
std::unique_ptr<grpc::Service> MakeRelayService(Endpoint& endpoint, Peer peer);

}  // namespace jobtop
