#include "daemon/alerts/running_jobs.h"

#include <deque>
#include <future>

#include "common/status.h"
#include "gather/job_locator.h"
#include "model/job_states.h"
#include "model/run_builder.h"

namespace jobtop {
namespace {

using ArchivedJobs = std::map<std::string, std::vector<NodeAnswer>>;

// A few light queries cost the controller less than its whole table, and many cost it more.
absl::StatusOr<std::vector<v1::Facts>> AskScheduler(const Scheduler& scheduler,
                                                    const ArchivedJobs& jobs) {
  constexpr size_t kMostSingleQueries = 4;
  if (jobs.size() > kMostSingleQueries) return scheduler.ListJobs(std::nullopt);
  std::vector<v1::Facts> all;
  for (const auto& [job_id, answers] : jobs) {
    const std::optional<JobReference> job = scheduler.ParseJobId(job_id);
    if (!job) continue;
    ASSIGN_OR_RETURN(std::vector<v1::Facts> found, scheduler.FindJob(*job));
    std::ranges::move(found, std::back_inserter(all));
  }
  return all;
}

std::vector<v1::Facts> InferFromRecords(const ArchivedJobs& jobs) {
  std::vector<v1::Facts> all;
  for (const auto& [job_id, answers] : jobs) {
    for (const v1::Run& run : RunBuilder(answers).Infer()) all.push_back(run.facts());
  }
  return all;
}

std::map<std::string, v1::Run> GatherJobsOfOwner(const Cluster& cluster, uid_t owner,
                                                 std::vector<v1::Facts> jobs) {
  const JobPlan plan = JobLocator(cluster).PlanFor(std::move(jobs), owner);
  const std::vector<NodeAnswer> answers = cluster.nodes().GetParts(plan);
  const RunBuilder builder(answers);
  std::map<std::string, v1::Run> runs;
  for (const v1::Facts& facts : plan.question.started) runs[facts.job_id()] = builder.Build(facts);
  return runs;
}

}  // namespace

absl::StatusOr<std::map<std::string, v1::Run>> GatherRunningJobs(const Cluster& cluster,
                                                                 const ArchivedJobs& archived) {
  ASSIGN_OR_RETURN(std::vector<v1::Facts> listed, cluster.scheduler() != nullptr
                                                      ? AskScheduler(*cluster.scheduler(), archived)
                                                      : InferFromRecords(archived));
  // Nodes report what a user runs outside all jobs only if they are asked about that user.
  std::map<uid_t, std::vector<v1::Facts>> jobs_of_owner;
  for (v1::Facts& facts : listed) {
    if (archived.contains(facts.job_id()) && PhaseOf(facts.state()) == JobPhase::kActive &&
        facts.has_uid())
      jobs_of_owner[facts.uid()].push_back(std::move(facts));
  }
  std::map<std::string, v1::Run> runs;
  // One owner's hung node must not hold up the alerts of all the others.
  constexpr size_t kOwnersAtOnce = 32;
  std::deque<std::future<std::map<std::string, v1::Run>>> gatherings;
  for (auto& [owner, jobs] : jobs_of_owner) {
    if (gatherings.size() == kOwnersAtOnce) {
      runs.merge(gatherings.front().get());
      gatherings.pop_front();
    }
    gatherings.push_back(std::async(std::launch::async, GatherJobsOfOwner, std::cref(cluster),
                                    owner, std::move(jobs)));
  }
  for (auto& gathering : gatherings) runs.merge(gathering.get());
  return runs;
}

}  // namespace jobtop
