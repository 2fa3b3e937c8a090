#pragma once

#include <memory>

#include "daemon/server/endpoint.h"

namespace jobtop {

// It dials only the configured port. `endpoint` must outlive it.
std::unique_ptr<grpc::Service> MakeRelayService(Endpoint& endpoint, Endpoint::Peer peer);

}  // namespace jobtop
