// What the two forms of the live view share.
#pragma once

#include <memory>

#include "client/live/feed.h"
#include "client/options.h"
#include "client/screen/view_state.h"
#include "client/terminal.h"
#include "gather/job_locator.h"

namespace jobtop {

// A job or a list of jobs, and how to find it again.
struct Subject {
  JobPlan plan;
  Feed::Locator locate;
};

Feed::Locator LocatorOf(const std::shared_ptr<const Cluster>& cluster, const std::string& id);

ViewState InitialViewState(const ClientOptions& options);

// Whether the view of an id is at its end. A list of somebody's jobs never is.
bool IsOver(const Feed& feed, const Snapshot& snapshot);

// `last` stands in if the nodes no longer answer.
absl::Status PrintFinalSummary(const Cluster& cluster, const Feed& feed, const Snapshot& last,
                               const ClientOptions& options);

// Shows the subject until the user leaves or it is over, and then closes the terminal.
absl::Status WatchOnScreen(const std::shared_ptr<const Cluster>& cluster, Subject subject,
                           std::unique_ptr<Terminal> terminal, const ClientOptions& options);

}  // namespace jobtop
