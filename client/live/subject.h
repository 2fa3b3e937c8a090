#pragma once

#include <string>

#include "client/live/feed.h"
#include "gather/cluster.h"
#include "gather/job_plan.h"
#include "model/report/live_snapshot.h"

namespace jobtop {

// What a live view shows: one job or a list of jobs, and how to find it again.
struct Subject {
  JobPlan plan;
  Feed::Locator locate;
};

// A locator that asks the scheduler for the job with this id.
Feed::Locator LocatorOf(const Cluster::Shared& cluster, const std::string& id);

// Whether all the jobs under the id that the feed follows have ended. A list of somebody's jobs is
// never over.
bool IsOver(const Feed& feed, const LiveSnapshot& snapshot);

}  // namespace jobtop
