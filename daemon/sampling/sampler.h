#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "common/clock.h"
#include "common/run_channel.h"
#include "daemon/records/history.h"
#include "daemon/records/live_parts.h"
#include "daemon/runtime/events.h"
#include "daemon/runtime/guarded_reads.h"
#include "daemon/sampling/discovery/job_scope.h"
#include "daemon/sampling/equipment/monitor.h"
#include "daemon/sampling/job.h"
#include "daemon/sampling/processes/exit_router.h"

namespace jobtop {

// Follows every job on the node, and publishes their parts. For one thread. No job can hold up a
// call for more than a few tenths of a second.
class Sampler {
 public:
  struct Sources {
    std::vector<std::unique_ptr<JobFinder>> finders;
    std::unique_ptr<TaskEventSource> task_events;  // Null without exit records.
    std::unique_ptr<EquipmentMonitor> equipment;   // It may be null.
    std::function<Instant()> clock;
    // Told of each open part at each tick, and of each part that closes. It may be null.
    std::function<void(const v1::Part&)> observer;
  };

  // `events`, `ledger` and `history` must outlive it.
  Sampler(NodeContext node, Sources sources, Events& events, LiveParts& live_parts,
          History& history);

  // Samples every job. The first call carries on with the jobs that `history` has checkpoints of,
  // and closes those that have ended meanwhile.
  void Tick() { Step(/*is_tick=*/true); }

  // Serves events, callers' requests and samples that are due. Call it when the descriptor of the
  // events or of the ledger is readable, and at due_uptime().
  void ServeEvents() { Step(/*is_tick=*/false); }
  double due_uptime() const;

  // Whether there is nothing to measure, and an event will tell when there may be.
  bool is_idle() const { return jobs_.empty() && exits_ != nullptr && !live_parts_.is_watched(); }

  // The time between ticks from now on, and whether the CPU budget has lengthened it.
  void SetInterval(double seconds, bool is_stretched);

  // Samples the job of `jobtop run` a last time, and closes it.
  void FinishRun(const WaitReport& report);

  // Samples every job a last time, and leaves its checkpoint for the next daemon.
  void Stop();

 private:
  void Step(bool is_tick);
  void AdmitNewJobs(bool is_tick);
  void ResumeJobs();
  void DrainExits(double uptime);
  void SampleJobs(const std::vector<Job*>& jobs, bool is_tick);
  void MeasureEquipment(bool is_tick);
  void Publish(bool is_tick);

  NodeContext node_;
  const std::vector<std::unique_ptr<JobFinder>> finders_;
  const std::unique_ptr<EquipmentMonitor> equipment_;
  const std::function<Instant()> clock_;
  const std::function<void(const v1::Part&)> observer_;
  Events& events_;
  LiveParts& live_parts_;
  History& history_;
  std::unique_ptr<ExitRouter> exits_;
  std::vector<Events::Watch> exit_watches_;
  std::optional<double> drain_uptime_;  // Empty while no exit record is waiting.
  // Apart, so that a dead file server, which stalls texts, leaves threads for counters.
  GuardedReads counter_reads_{OperationName{"collect_processes", "ReadCounters"}};
  GuardedReads text_reads_{OperationName{"collect_texts", "ReadTexts"}};
  WorkerPool scan_pool_{4};
  std::list<Job> jobs_;
  uint64_t last_sequence_;
  bool resumed_ = false;
  bool is_stopping_ = false;
};

}  // namespace jobtop
