#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/config.h"
#include "gather/job_plan.h"
#include "gather/tree/node_tree.h"

namespace jobtop {

// What to ask of the nodes of a plan, and for whom.
struct PartsWanted {
  const v1::ProcessQuery* query = nullptr;  // Null if no processes are wanted.
  bool stacks = false;                      // This needs a query.
  bool details = false;
  bool kept_stacks = false;
  // The details of a large job may be pooled. Pooled answers must be used all together, and must
  // prevail over any other copies of their parts.
  bool may_pool = false;
  // A daemon sets these, for the user whose call it serves.
  TreePlace place;
  CallAllowance allowance;
};

// Calls the daemons on nodes. Each call blocks up to the configured timeout. Thread-safe.
class NodeCaller {
 public:
  // `config` must outlive this object.
  NodeCaller(const Config& config, CallSeal seal) : config_(config), seal_(std::move(seal)) {}

  // Where the daemon of the node `name` is, given its host name or address, and perhaps a port.
  NodeAddress AddressOf(const std::string& name, const std::string& address) const;

  // The daemon on this host, through its socket, which needs no MUNGE. Empty if there is none.
  std::optional<NodeAddress> LocalDaemon() const;

  // These two are for a user's command, whose calls go through the relay if there is one.
  std::unique_ptr<FanOut> NewFanOut() const;
  NodeTree::Sources TreeSources() const;

  // Passes the nodes' parts to `sink`, a few megabytes at a time. A node can fail after its first
  // page, and then comes with a failure too.
  void ReadParts(const JobPlan& plan, const PartsWanted& wanted, const AnswerSink& sink) const;

  // Returns the nodes' parts without details, as one answer for each node.
  std::vector<NodeAnswer> GetParts(const JobPlan& plan) const;

  // Lists the open parts of `owner`, or of all users.
  std::vector<NodeAnswer> ListParts(const std::vector<NodeAddress>& nodes,
                                    std::optional<uid_t> owner) const;

  // Has the daemon on `node` gather a run.
  absl::StatusOr<v1::GetRunResponse> GetRun(const NodeAddress& node,
                                            const v1::GetRunRequest& request,
                                            double timeout_seconds) const;

  // Has the daemon on `node` measure what runs there outside its jobs.
  absl::StatusOr<v1::NodeLoad> GetLoad(const NodeAddress& node) const;

  // Adds what the configured Lustre servers have counted for the job. The servers answer only
  // daemons and support staff.
  absl::Status AddLustreUse(v1::Facts& facts) const;

 private:
  std::optional<NodeAddress> RelayAddress() const;

  const Config& config_;
  const CallSeal seal_;
};

// The sources of a tree that makes its calls through `fan_out`.
NodeTree::Sources TreeSourcesOf(std::unique_ptr<FanOut> fan_out, const Config::Network& network,
                                CallAllowance allowance);

}  // namespace jobtop
