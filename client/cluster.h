#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/job_report.h"
#include "client/options.h"
#include "common/config.h"
#include "rpc/fan_out.h"
#include "schedulers/scheduler.h"

namespace jobtop {

// Whom to ask for what.
struct JobPlan {
  JobQuestion question;
  std::string step;  // Empty unless the id named one.
  std::vector<NodeAddress> nodes;
  std::vector<v1::JobSelector> selector_of_node;
};

// The scheduler and the daemons that a command talks to. With --nodes or --socket, or where no
// scheduler is installed, there are only daemons. Calls block up to the configured timeouts.
class Cluster {
 public:
  // Loads the configuration.
  static absl::StatusOr<Cluster> Open(const ClientOptions& options);

  // The one daemon at `socket`.
  static absl::StatusOr<Cluster> AtSocket(const std::string& socket, const Config& config);

  // Null if there is none to ask.
  const Scheduler* scheduler() const { return scheduler_; }
  const Config& config() const { return config_; }

  // Fails if the id is bad, or no job that it covers has started.
  absl::StatusOr<JobPlan> Locate(const std::string& typed_id) const;

  // Asks for the jobs in `facts` that have started. Nodes refuse unless the caller may see
  // `owner`'s.
  JobPlan PlanFor(std::vector<v1::Facts> facts, std::optional<uid_t> owner) const;

  std::vector<NodeAnswer> GetParts(const JobPlan& plan, const v1::ProcessQuery* query,
                                   bool details) const;

  // For a cluster without a scheduler.
  std::vector<NodeAnswer> ListParts(const v1::ListPartsRequest& request) const;

  // Locates a job, asks its nodes, and merges. With no query it gets commands and timelines.
  absl::StatusOr<JobReport> Report(const std::string& typed_id,
                                   const v1::ProcessQuery* query) const;

  std::unique_ptr<FanOut> NewFanOut() const;

 private:
  Cluster(Config config, CallSeal seal);

  std::optional<JobReference> ParseJobId(const std::string& typed_id) const;
  NodeAddress AddressOf(const std::string& name, const std::string& address) const;

  Config config_;
  CallSeal seal_;
  std::vector<std::unique_ptr<Scheduler>> known_schedulers_;
  const Scheduler* scheduler_ = nullptr;
  std::vector<NodeAddress> fixed_nodes_;
};

// A daemon behind a socket goes by the name that it gives itself.
NodeAnswer AnswerOf(const NodeAddress& node, absl::StatusOr<v1::NodeReport> report);

}  // namespace jobtop
