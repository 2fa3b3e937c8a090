// Turning what nodes said of a job into what a command shows, or into the reason why it cannot.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "jobtop/v1/process.pb.h"
#include "model/report/live_snapshot.h"
#include "model/report/report.h"
#include "model/run_builder.h"

namespace jobtop {

// The jobs that a user asked about, and what the scheduler said of them.
struct JobQuestion {
  std::string typed_id;
  bool scheduler_asked = false;
  std::vector<v1::Facts> started;  // An array or a heterogeneous job has several.
  std::vector<v1::Facts> unstarted;
  std::string list_title;  // Set only for a list of jobs, and not for the jobs of one id.
  bool lists_all_users = false;
  // Set for a view of the whole cluster, whose snapshots add its jobs and their total to it.
  std::optional<Overview> overview;
};

// Builds the runs of the jobs in `question`, for a view that keeps asking the same nodes. Nodes
// that are missing from a run give warnings.
JobReport MergeJobs(const JobQuestion& question, const RunBuilder& builder);

// Fails, with the reason, if the report has nothing to show.
absl::Status CheckHasFigures(const JobQuestion& question, const std::vector<NodeAnswer>& answers,
                             const JobReport& report);

// Adds the processes of the report's runs, sorted and cut to the query's limit.
void AddProcesses(const RunBuilder& builder, const v1::ProcessQuery& query, JobReport& report);

// The error for a job that is pending, or that ended without starting.
absl::Status ExplainNotStarted(const std::string& typed_id, const v1::Facts& facts);

// Returns the latest run of each job, with the job's earlier runs attached.
std::vector<AssessedRun> LatestAttempts(const RunBuilder& builder);
std::vector<AssessedRun> LatestAttempts(std::vector<v1::Run> oldest_first);

void SortByDisplayId(std::vector<AssessedRun>& runs);

// How many of these entries wait to start.
size_t CountWaiting(const std::vector<v1::Facts>& unstarted);

// Both return one line for each cause, with the nodes that it affected.
std::vector<std::string> DescribeFailedNodes(const std::vector<NodeAnswer>& answers);
std::vector<std::string> DescribeMissingNodes(const std::vector<AssessedRun>& runs);

// Returns PermissionDenied if some node has refused the caller.
absl::Status CheckNotRefused(absl::string_view subject, const std::vector<NodeAnswer>& answers);

// Fails, with the reason, if nodes were asked and none answered.
absl::Status CheckSomeNodeAnswered(absl::string_view subject,
                                   const std::vector<NodeAnswer>& answers);

}  // namespace jobtop
