#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "client/live/node_streams.h"
#include "client/live/process_request.h"
#include "client/live/scheduler_pace.h"
#include "common/worker_pool.h"
#include "gather/cluster.h"

namespace jobtop {

// Keeps one job, or one list of jobs, up to date from its nodes and its scheduler. No call blocks.
class Feed {
 public:
  // Gives a new plan. It runs on another thread, and must own what it uses. Null if none can come.
  // With `true`, it also looks for the owner's other jobs.
  using Locator = std::function<absl::StatusOr<JobPlan>(bool)>;

  // An eager feed gives a first frame without waiting for slow nodes.
  struct Timing {
    double delay_seconds = 0;
    bool eager = false;
  };

  // `cluster` must outlive it. Nothing is asked before the first Ask.
  Feed(const Cluster& cluster, JobPlan plan, Locator locate, Timing timing);

  // Wishes that come in quick succession cost only one new stream to each node.
  void Ask(const ProcessRequest& wish);

  // Ends its streams until the next Ask, which therefore brings fresh figures.
  void Pause();

  // Call it when one of the descriptors is readable, and at due_uptime(). It gives a snapshot when
  // a frame is due, and fails if it has become clear that there is nothing to show.
  absl::StatusOr<std::optional<Snapshot>> Attend();
  std::vector<int> fds() const;
  double due_uptime() const;

  // With the time that has passed since the scheduler was asked.
  JobPlan CurrentPlan() const;
  const JobQuestion& question() const { return plan_.question; }

 private:
  struct Inquiry;

  void Follow();
  void AskScheduler();
  void TakeSchedulersAnswer();
  double AskingUptime() const;
  double FrameUptime() const;
  absl::Status CheckHasSomethingToShow(const Snapshot& snapshot);

  const bool has_scheduler_;
  const Locator locate_;
  const Timing timing_;
  JobPlan plan_;
  double plan_uptime_;
  NodeStreams streams_;

  std::optional<ProcessRequest> wish_;
  ProcessRequest wish_of_all_nodes_;
  std::optional<double> follow_uptime_;  // Set while the streams lag behind the wish or the plan.
  double followed_uptime_ = 0;

  SchedulerPace pace_;
  WorkerPool worker_{2};
  std::shared_ptr<Inquiry> inquiry_;
  double inquiry_uptime_;
  absl::Status scheduler_failure_;

  std::optional<double> frame_uptime_;
  bool has_new_plan_ = false;
  bool awaits_scheduler_ = false;
  bool was_checked_ = false;
  bool has_untracked_work_ = false;
};

}  // namespace jobtop
