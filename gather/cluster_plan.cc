#include "gather/cluster_plan.h"

#include <unistd.h>

#include <algorithm>
#include <map>

#include "common/status.h"
#include "common/users.h"
#include "gather/job_locator.h"
#include "model/advice/assess.h"
#include "model/job_states.h"
#include "schedulers/registry/registry.h"

namespace jobtop {
namespace {

// A grade depends on the queue's default memory, and on whether it gives whole nodes.
void AddQueueLimits(const Scheduler& scheduler, std::vector<v1::Facts>& jobs) {
  std::map<std::string, v1::Facts> example_of_queue;
  for (v1::Facts& facts : jobs) {
    const auto [entry, is_new] = example_of_queue.try_emplace(facts.queue());
    v1::Facts& example = entry->second;
    if (is_new) {
      example.set_scheduler(facts.scheduler());
      example.set_queue(facts.queue());
      example.set_start_time(facts.start_time());
      // Without the limits, a grade is only a little stricter.
      scheduler.AddDetails(example).IgnoreError();
    }
    if (example.has_limits()) *facts.mutable_limits() = example.limits();
  }
}

}  // namespace

bool UserSeesAll(const Config& config, uid_t user) {
  return user == 0 || FindUser(config.auth.service_user) == user ||
         IsInAnyGroup(user, config.auth.support_groups);
}

bool CallerSeesAll(const Config& config) { return UserSeesAll(config, geteuid()); }

absl::StatusOr<JobPlan> PlanOverview(const Cluster::Shared& cluster, std::optional<uid_t> owner) {
  const JobLocator locator(*cluster);
  Overview overview{.grade = [cluster](const v1::Run& run) {
    return Assess(run, cluster->config(), TraitsOf(run.facts())).grade();
  }};
  JobPlan plan;
  if (const Scheduler* scheduler = cluster->scheduler()) {
    ASSIGN_OR_RETURN(std::vector<v1::Facts> jobs, scheduler->ListJobs(owner));
    for (const v1::Facts& facts : jobs) {
      if (facts.state() == v1::JOB_STATE_PENDING)
        overview.waiting_jobs += std::max(facts.task_count(), 1U);
    }
    // A cluster can have very many waiting jobs, so only one user's are kept.
    std::erase_if(jobs, [owner](const v1::Facts& facts) {
      return owner ? HasEnded(facts.state()) : facts.state() != v1::JOB_STATE_RUNNING;
    });
    AddQueueLimits(*scheduler, jobs);
    if (const absl::StatusOr<ClusterSize> size = scheduler->FindClusterSize(); size.ok())
      overview.size = *size;
    plan = locator.PlanFor(std::move(jobs), owner);
  } else {
    ASSIGN_OR_RETURN(plan, locator.LocateJobs(owner, /*host=*/""));
  }
  plan.question.lists_all_users = !owner;
  plan.question.list_title = owner ? "Jobs of " + UserName(*owner) : "All jobs";
  plan.question.overview = std::move(overview);
  return plan;
}

}  // namespace jobtop
