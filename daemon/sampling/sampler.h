#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "common/clock.h"
#include "common/run_channel.h"
#include "daemon/records/history.h"
#include "daemon/records/live_parts.h"
#include "daemon/runtime/cpu_meter.h"
#include "daemon/runtime/events.h"
#include "daemon/runtime/guarded_reads.h"
#include "daemon/sampling/agenda.h"
#include "daemon/sampling/discovery/job_scope.h"
#include "daemon/sampling/equipment/monitor.h"
#include "daemon/sampling/job.h"
#include "daemon/sampling/pace.h"
#include "daemon/sampling/processes/exit_router.h"
#include "daemon/sampling/profile/profiler.h"

namespace jobtop {

// Follows every job on the node, and publishes their parts. Only one thread may use it. No job can
// hold up a call for more than a few tenths of a second.
class Sampler {
 public:
  struct Sources {
    std::vector<std::unique_ptr<JobFinder>> finders;
    std::unique_ptr<TaskEventSource> task_events;  // Null without exit records.
    std::unique_ptr<EquipmentMonitor> equipment;   // May be null.
    std::unique_ptr<Profiler> profiler;            // Null if jobs are not profiled.
    std::function<Instant()> clock;
    // If set, this is called with each open part at each tick, and with each part that closes.
    std::function<void(const v1::Part&)> observer;
  };

  // `events`, `live_parts` and `history` must outlive the sampler.
  Sampler(NodeContext node, Sources sources, Events& events, LiveParts& live_parts,
          History& history);

  // Samples every job. The first call carries on with the jobs that `history` has checkpoints of,
  // and closes those that have ended meanwhile.
  void Tick() { Step(/*is_tick=*/true); }

  // Serves events, waiting callers, and the samples and memory polls that are due. Call it when the
  // descriptor of `events` or of `live_parts` is readable, and at due_uptime().
  void ServeEvents() { Step(/*is_tick=*/false); }
  double due_uptime() const;

  // Whether there is nothing to measure, and an event will tell when there may be.
  bool is_idle() const {
    return jobs_.empty() && exits_ != nullptr && !exits_->is_paused() && !live_parts_.is_watched();
  }

  // Whether a storm of forks has paused some or all exit records.
  bool has_paused_exits() const { return exits_ != nullptr && exits_->is_paused(); }

  // Follows the interval, the thrift and the CPU budget of `pace`.
  void SetPace(const Pace& pace);

  void SetHangContext(HangContext hangs) { node_.hangs = std::move(hangs); }
  void SetEventContext(EventContext events) { node_.events = std::move(events); }

  // The CPU time of sampling, without what callers have caused.
  struct Costs {
    double tick_seconds = 0;
    double between_seconds = 0;
  };
  // Returns the costs since the last call.
  Costs TakeCosts();

  // Samples the job of `jobtop run` a last time, and closes it.
  void FinishRun(const WaitReport& report);

  // Samples every job a last time, and leaves its checkpoint for the next daemon.
  void Stop();

 private:
  void Step(bool is_tick);
  void SampleWhatIsDue(bool is_tick, bool has_callers);
  std::vector<Job*> AllJobs();
  // Skips the sequence numbers of jobs that have been removed.
  std::vector<Job*> JobsOf(const std::set<uint64_t>& sequences);
  void AdmitNewJobs(bool is_tick);
  // Has the job served in the next step, and after each of its events.
  void ListenTo(Job& job);
  void ResumeJobs();
  void DrainExits(double uptime);
  void SampleJobs(const std::vector<Job*>& jobs, bool is_tick);
  void MeasureEquipment(bool is_tick);
  // Returns whether some job has new events.
  bool WatchJobs(const std::vector<Job*>& sampled);
  // Publishes the records of these jobs, and then removes each or puts it back on the agenda.
  void Publish(const std::vector<Job*>& jobs, bool is_tick);

  NodeContext node_;
  const std::vector<std::unique_ptr<JobFinder>> finders_;
  const std::unique_ptr<EquipmentMonitor> equipment_;
  const std::unique_ptr<Profiler> profiler_;
  const std::function<Instant()> clock_;
  const std::function<void(const v1::Part&)> observer_;
  Events& events_;
  LiveParts& live_parts_;
  History& history_;
  std::unique_ptr<ExitRouter> exits_;
  std::vector<Events::Watch> exit_watches_;
  std::optional<double> drain_uptime_;  // Empty while no exit record is waiting.
  // These two are separate, so that a dead file server, which stalls reads of texts, leaves threads
  // for the counters.
  GuardedReads counter_reads_{OperationName{"collect_processes", "ReadCounters"}};
  GuardedReads text_reads_{OperationName{"collect_texts", "ReadTexts"}};
  WorkerPool scan_pool_{GuardedReads::kMaxThreads};  // Each job has at most one scan.
  // These four know each job by its sequence number.
  Agenda agenda_;
  std::set<uint64_t> jobs_with_events_;
  std::set<uint64_t> untracked_;  // The groups of processes that are in no real job.
  std::map<uint64_t, Job> jobs_;
  uint64_t last_sequence_;
  double cpu_seconds_at_take_ = SamplingCpuSeconds();
  double tick_cpu_seconds_ = 0;
  double callers_cpu_seconds_ = 0;
  bool resumed_ = false;
  bool is_stopping_ = false;
};

}  // namespace jobtop
