// The live view on a whole terminal: one loop over keys, signals and the nodes' answers.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "client/live/subject.h"
#include "client/screen/view_state.h"
#include "client/terminal/terminal.h"
#include "gather/cluster.h"
#include "model/report/live_snapshot.h"

namespace jobtop {

struct ScreenOptions {
  ViewState initial_state;  // Each job that the user opens from a list starts in this state too.
  double delay_seconds = 0;
  std::optional<uint64_t> frames;  // The view closes after this many, and leaves the last printed.
};

// Shows the subject until the user leaves or its jobs have ended, and then restores the terminal.
// Returns the last snapshot if the jobs have ended, and nothing otherwise.
absl::StatusOr<std::optional<LiveSnapshot>> WatchOnScreen(const Cluster::Shared& cluster,
                                                          Subject subject,
                                                          std::unique_ptr<Terminal> terminal,
                                                          const ScreenOptions& options);

}  // namespace jobtop
