#pragma once

#include <sys/types.h>

#include "absl/status/statusor.h"
#include "daemon/queries/facts_keeper.h"
#include "daemon/queries/outbound_limiter.h"
#include "daemon/queries/part_queries.h"
#include "daemon/queries/shared_answers.h"
#include "gather/cluster.h"

namespace jobtop {

// Answers GetRun: gathers and grades a whole run, for a caller who has been authenticated.
// Thread-safe.
class RunQueries {
 public:
  // All the arguments must outlive this object.
  RunQueries(PartQueries& parts, FactsKeeper& facts, const Current<const Cluster>& cluster,
             OutboundLimiter& outbound)
      : parts_(parts), facts_(facts), cluster_(cluster), outbound_(outbound) {}

  // The job's other nodes are asked in the caller's name. A caller's equal requests that are in
  // progress at once share one answer. The answer holds kept stacks only if the connection
  // `is_private`.
  absl::StatusOr<v1::GetRunResponse> Get(uid_t caller, const v1::GetRunRequest& request,
                                         bool is_private);

  // Returns the addresses of `nodes`, if the caller may see the job on this node, and its scheduler
  // has named them all as the job's. The error is FailedPrecondition if this node cannot tell, and
  // otherwise PermissionDenied.
  absl::StatusOr<std::vector<NodeAddress>> LocateNodes(uid_t caller, const std::string& job_id,
                                                       const std::vector<std::string>& nodes);

 private:
  absl::StatusOr<v1::GetRunResponse> Answer(uid_t caller, const v1::GetRunRequest& request,
                                            bool is_private);
  FactsKeeper::Answer FindFacts(const Cluster& cluster, const v1::GetRunRequest& request,
                                const v1::NodeReport& local, const v1::Part& part);
  absl::StatusOr<JobReport> Gather(const Cluster& cluster, uid_t caller,
                                   const v1::GetRunRequest& request, const v1::NodeReport& local,
                                   const v1::Part& part, bool is_private);

  PartQueries& parts_;
  FactsKeeper& facts_;
  const Current<const Cluster>& cluster_;
  OutboundLimiter& outbound_;
  SharedAnswers<absl::StatusOr<v1::GetRunResponse>> answers_;
};

}  // namespace jobtop
