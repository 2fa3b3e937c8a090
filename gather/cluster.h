#pragma once

#include <sys/types.h>

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "gather/job_report.h"

#include <functional>

#include "common/config.h"
#include "jobtop/v1/archive_service.pb.h"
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
// Thread-safe.
class Cluster {
 public:
  // With `nodes`, it asks those and no scheduler.
  static absl::StatusOr<Cluster> Open(const Config& config, const std::vector<std::string>& nodes);

  // The one daemon at `socket`.
  static absl::StatusOr<Cluster> AtSocket(const std::string& socket, const Config& config);

  // Null if there is none to ask.
  const Scheduler* scheduler() const { return scheduler_; }
  const Config& config() const { return config_; }
  const CallSeal& seal() const { return seal_; }

  // Fails if the id is bad or unknown, or all that it covers ended without starting.
  absl::StatusOr<JobPlan> Locate(const std::string& typed_id) const;

  // The waiting and running jobs of `owner`, or of all; only those on `host`, if that is not empty.
  absl::StatusOr<JobPlan> LocateJobs(std::optional<uid_t> owner, const std::string& host) const;

  // The scheduler's name for this machine, if jobs run on it and its daemon answers. Otherwise "".
  std::string ThisNode() const;

  // One job of a list, with no question to the scheduler.
  JobPlan PlanForOne(const v1::Facts& facts) const;

  // Asks for the jobs in `facts` that have started. Nodes refuse unless the caller may see
  // `owner`'s.
  JobPlan PlanFor(std::vector<v1::Facts> facts, std::optional<uid_t> owner) const;

  std::vector<NodeAnswer> GetParts(const JobPlan& plan, const v1::ProcessQuery* query,
                                   bool details) const;

  // The open parts of `owner`, or of all, from the daemons that are asked without a scheduler.
  std::vector<NodeAnswer> ListParts(std::optional<uid_t> owner) const;

  // Locates a job, asks its nodes, and merges. With no query it gets commands and timelines.
  absl::StatusOr<JobReport> Report(const std::string& typed_id,
                                   const v1::ProcessQuery* query) const;

  absl::StatusOr<JobReport> Report(const JobPlan& plan, const v1::ProcessQuery* query) const;

  // If there is untracked work, asks the scheduler for the owner's other jobs. True if that has
  // given the question more shared hosts.
  bool NoteSharedHosts(const JobReport& report, JobQuestion& question) const;
  bool NoteSharedHosts(JobQuestion& question) const;

  // Adds grades and advice and, for several runs or if asked, a request that fits them all.
  void Assess(JobReport& report, bool recommend = false) const;

  // From the archive: the configured one, or else the daemon at the one socket. `each` gets every
  // run, in order of end.
  absl::Status ListArchived(v1::ListRunsRequest request,
                            const std::function<void(v1::Run)>& each) const;
  absl::StatusOr<v1::GetUsageResponse> GetUsage(const v1::UsageQuery& query) const;

  // Adds what the configured Lustre servers have counted. They answer only daemons and support
  // staff.
  absl::Status AddLustreUse(const std::vector<v1::Facts*>& jobs) const;

  // The job for which this process runs, under any scheduler.
  std::optional<OwnJob> FindOwnJob() const;

  // Has the daemon on `host`, or else the local one, gather a run.
  absl::StatusOr<v1::GetRunResponse> GetRun(const std::string& host,
                                            const v1::GetRunRequest& request,
                                            double timeout_seconds) const;

  std::unique_ptr<FanOut> NewFanOut() const;

  // The daemons that are asked without a scheduler: those that were chosen, or else the local one.
  const std::vector<NodeAddress>& fixed_nodes() const { return fixed_nodes_; }
  NodeAddress AddressOf(const std::string& name, const std::string& address) const;

 private:
  Cluster(Config config, CallSeal seal);

  std::optional<JobReference> ParseJobId(const std::string& typed_id) const;
  JobReference Disambiguate(const std::string& typed_id, JobReference job) const;
  void AddDirectives(const v1::Facts& facts, const v1::Change& all, v1::Advice& advice) const;
  std::optional<JobPlan> Replan(const JobPlan& plan, const std::vector<NodeAnswer>& answers) const;
  absl::StatusOr<JobReport> ReportFromNodes(const std::string& typed_id,
                                            const v1::ProcessQuery* query) const;
  absl::StatusOr<JobReport> ReportFromArchive(const std::string& typed_id) const;
  absl::Status AskArchive(const char* method, const google::protobuf::Message& request,
                          google::protobuf::Message& response, double timeout_seconds) const;
  std::optional<NodeAddress> RelayAddress() const;
  absl::StatusOr<JobReport> SearchAllHosts(const std::string& typed_id) const;

  std::vector<NodeAddress> AddressesOf(const std::vector<std::string>& hosts) const;
  JobPlan PlanForFixedNodes(const std::vector<std::string>& job_ids) const;

  // What the scheduler has said of hosts' addresses, so that it is asked once for each.
  struct AddressBook {
    std::mutex mutex;
    std::map<std::string, std::string> address_of_host;
  };

  Config config_;
  CallSeal seal_;
  std::vector<std::unique_ptr<Scheduler>> known_schedulers_;
  const Scheduler* scheduler_ = nullptr;
  std::vector<NodeAddress> fixed_nodes_;
  std::optional<NodeAddress> archive_;
  bool has_chosen_nodes_ = false;
  std::shared_ptr<AddressBook> addresses_ = std::make_shared<AddressBook>();
};

// A daemon behind a socket goes by the name that it gives itself.
NodeAnswer AnswerOf(const NodeAddress& node, absl::StatusOr<v1::NodeReport> report);

}  // namespace jobtop
