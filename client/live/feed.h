#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "client/live/process_request.h"
#include "client/live/scheduler_pace.h"
#include "common/clock.h"
#include "common/worker_pool.h"
#include "gather/cluster.h"
#include "gather/job_plan.h"
#include "gather/tree/node_tree.h"
#include "model/report/live_snapshot.h"

namespace jobtop {

// Keeps one job, or one list of jobs, up to date from its nodes and its scheduler, and decides when
// a live view gets a new frame. No method blocks. Not thread-safe.
class Feed {
 public:
  // Asks the scheduler for a new plan. The function runs on another thread and may outlive the
  // feed, so it must own all that it uses. If its argument is true, it also notes the hosts that
  // the job shares with its owner's other jobs. A null locator means that the plan never changes.
  using Locator = std::function<absl::StatusOr<JobPlan>(bool)>;

  struct Timing {
    double delay_seconds = 0;  // The time between frames. 0 gives a frame for every sample.
    bool eager = false;        // An eager feed gives a first frame without waiting for slow nodes.
  };

  // What a feed needs from outside.
  struct Sources {
    NodeTree::Sources nodes;  // Its clock must outlive the feed.
    bool has_scheduler = false;
  };

  // The real nodes of `cluster`, and the real clock.
  static Sources SourcesOf(const Cluster& cluster);

  // No stream is opened before the first call of SetRequest().
  Feed(Sources sources, JobPlan plan, Locator locate, Timing timing);

  // Says which processes the nodes should send. Changes that come in quick succession cost only one
  // new stream to each node.
  void SetRequest(const ProcessRequest& request);

  // Closes the streams until the next call of SetRequest(), which therefore brings fresh figures.
  void Pause();

  // Returns a snapshot if a frame is due. Fails if it has become clear that there is nothing to
  // show. Call it when one of fds() is readable, and at due_uptime().
  absl::StatusOr<std::optional<LiveSnapshot>> Poll();
  std::vector<int> fds() const;
  double due_uptime() const;

  const JobPlan& plan() const { return plan_; }
  const JobQuestion& question() const { return plan_.question; }

 private:
  struct SchedulerQuery;

  void OpenStreams();
  void StartSchedulerQuery();
  void FinishSchedulerQuery();
  double NextQueryUptime() const;
  double NextFrameUptime() const;
  absl::Status CheckHasSomethingToShow(const LiveSnapshot& snapshot,
                                       const std::vector<NodeAnswer>& answers);

  // Brings the wall time of each of the plan's running jobs up to now.
  void AdvanceWallTimes();

  const Clock& clock_;
  const bool has_scheduler_;
  const Locator locate_;
  const Timing timing_;
  JobPlan plan_;
  double plan_uptime_;  // The moment to which the plan's wall times refer.
  NodeTree streams_;

  std::optional<ProcessRequest> request_;  // Empty before the first request, and while paused.
  ProcessRequest request_of_all_nodes_;    // The other nodes keep this while request_ names one.
  // When to open the streams anew. It is set while they lag behind the request or the plan.
  std::optional<double> reopen_uptime_;
  double opened_uptime_ = 0;

  SchedulerPace pace_;
  WorkerPool worker_{2};
  std::shared_ptr<SchedulerQuery> query_;  // Null unless a query is in progress.
  double query_uptime_;
  absl::Status scheduler_failure_;

  std::optional<double> frame_uptime_;  // When the last frame was given.
  bool has_new_plan_ = false;
  bool awaits_scheduler_ = false;
  bool has_checked_figures_ = false;
  bool has_untracked_work_ = false;
};

// Ages the running jobs by the time that has passed since the scheduler described them.
void AddToWallTimes(double seconds, JobQuestion& question);

// Blocks until the feed has a frame.
absl::StatusOr<LiveSnapshot> AwaitFrame(Feed& feed);

}  // namespace jobtop
