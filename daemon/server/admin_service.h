#pragma once

#include <functional>
#include <vector>

#include "daemon/health/perf_logger.h"
#include "daemon/server/endpoint.h"
#include "jobtop/v1/diagnosis.pb.h"

namespace jobtop {

// The sources from which AdminService and the health service answer. The functions must be
// thread-safe.
struct SelfReport {
  PerfLogger& perflog;
  std::string service;  // The full name of the daemon's main service.
  std::function<std::vector<v1::Diagnosis>()> diagnose;
  std::function<bool()> is_serving;
};

// Adds AdminService and the health service. `endpoint` and `self` must outlive them.
void AddAdminServices(Endpoint& endpoint, const SelfReport& self, Peer peer,
                      Acceptor::Services& services);

}  // namespace jobtop
