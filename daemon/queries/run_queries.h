#pragma once

#include <sys/types.h>

#include "absl/status/statusor.h"
#include "daemon/queries/facts_keeper.h"
#include "daemon/queries/part_queries.h"
#include "gather/cluster.h"

namespace jobtop {

// Answers GetRun: gathers and grades a whole run, for a caller who has been authenticated.
// Thread-safe.
class RunQueries {
 public:
  // All three arguments must outlive this object.
  RunQueries(PartQueries& parts, FactsKeeper& facts, const Cluster& cluster)
      : parts_(parts), facts_(facts), cluster_(cluster) {}

  absl::StatusOr<v1::GetRunResponse> Get(uid_t caller, const v1::GetRunRequest& request);

 private:
  FactsKeeper::Answer FindFacts(const v1::GetRunRequest& request, const v1::NodeReport& local,
                                const v1::Part& part);
  absl::StatusOr<JobReport> Gather(const v1::GetRunRequest& request, const v1::NodeReport& local,
                                   const v1::Part& part);

  PartQueries& parts_;
  FactsKeeper& facts_;
  const Cluster& cluster_;
};

}  // namespace jobtop
