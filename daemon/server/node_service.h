#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <optional>

#include "daemon/runs/run_queries.h"
#include "daemon/server/part_queries.h"
#include "rpc/call_seal.h"

namespace grpc {
class Service;
}  // namespace grpc

namespace jobtop {

// What the services of one daemon share. It must outlive them.
struct ServiceContext {
  PartQueries& queries;
  RunQueries& runs;
  CallSeal seal;
  std::function<bool(const Callee&)> is_this_node;
};

// The service for one user of the Unix socket. Without a user, every call must bring a credential.
std::unique_ptr<grpc::Service> MakeNodeService(const ServiceContext& context,
                                               std::optional<uid_t> socket_user);

}  // namespace jobtop
