#pragma once

#include <memory>

#include "daemon/load/load_reader.h"
#include "daemon/queries/lustre_server.h"
#include "daemon/queries/part_queries.h"
#include "daemon/queries/run_queries.h"
#include "daemon/server/endpoint.h"

namespace jobtop {

// What NodeService answers from. Everything here must outlive the service.
struct ServiceContext {
  Endpoint& endpoint;
  PartQueries& queries;
  RunQueries& runs;
  LustreServer& lustre;
  LoadReader& load;
};

std::unique_ptr<grpc::Service> MakeNodeService(const ServiceContext& context, Peer peer);

}  // namespace jobtop
