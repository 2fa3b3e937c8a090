#pragma once

#include <memory>

#include "daemon/server/endpoint.h"

namespace jobtop {

// It dials only `node_port`. `endpoint` must outlive it.
std::unique_ptr<grpc::Service> MakeRelayService(Endpoint& endpoint, uint16_t node_port,
                                                Endpoint::Peer peer);

}  // namespace jobtop
