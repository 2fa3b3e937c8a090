#pragma once

#include <sys/types.h>

#include <memory>
#include <string>

#include "client/web/job_sources.h"
#include "client/web/page_listener.h"
#include "common/posix.h"

namespace jobtop {

// The page of `jobtop run --web`. While the command runs, a child process serves it, because the
// process that waits for the command can have no other threads. That process takes over afterwards.
class CommandPages {
 public:
  // Call this before the private daemon is started, so that the child is no part of the job, and
  // while there is only one thread. It prints the page's address on standard error.
  static absl::StatusOr<std::unique_ptr<CommandPages>> Start(const Config& config,
                                                             const RunAmender& amend);

  CommandPages(PageListener listener, pid_t child, UniqueFd channel)
      : listener_(std::move(listener)), child_(child), channel_(std::move(channel)) {}

  // Has the child show what the daemon at this socket measures.
  void ShowDaemon(const std::string& socket) const;

  // Ends the child, and serves the summary until a signal comes. Those signals must be blocked.
  absl::Status ShowSummary(const JobReport& report);

 private:
  const PageListener listener_;
  const pid_t child_;
  UniqueFd channel_;  // The child exits once this is closed.
};

}  // namespace jobtop
