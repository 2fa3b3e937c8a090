#include "client/live/subject.h"

#include "gather/job_locator.h"

namespace jobtop {

Feed::Locator LocatorOf(const Cluster::Shared& cluster, const std::string& id) {
  return [cluster, id](bool with_others) {
    const JobLocator locator(*cluster);
    absl::StatusOr<JobPlan> plan = locator.Locate(id);
    if (plan.ok() && with_others) locator.NoteSharedHosts(plan->question);
    return plan;
  };
}

bool IsOver(const Feed& feed, const LiveSnapshot& snapshot) {
  return feed.question().list_title.empty() && !snapshot.report.runs.empty() &&
         HasEnded(snapshot.report);
}

}  // namespace jobtop
