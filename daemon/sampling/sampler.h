#pragma once

#include <functional>
#include <list>
#include <memory>
#include <vector>

#include "common/clock.h"
#include "common/run_channel.h"
#include "daemon/ledger/ledger.h"
#include "daemon/sampling/events.h"
#include "daemon/sampling/guarded_reads.h"
#include "daemon/sampling/job.h"
#include "daemon/sampling/job_scope.h"

namespace jobtop {

// Follows every job on the node, and publishes their parts. For one thread. No job can hold up a
// call for more than a few tenths of a second.
class Sampler {
 public:
  using Clock = std::function<Instant()>;

  // `events` and `ledger` must outlive it.
  Sampler(NodeContext node, std::vector<std::unique_ptr<JobFinder>> finders, Events& events,
          Ledger& ledger, Clock clock);

  // Samples every job.
  void Tick() { Step(/*is_tick=*/true); }

  // Serves events, callers' requests and samples that are due. Call it when the descriptor of the
  // events or of the ledger is readable, and at due_uptime().
  void Attend() { Step(/*is_tick=*/false); }
  double due_uptime() const;

  // Samples the job of `jobtop run` a last time, and closes it.
  void FinishRun(const WaitReport& report);

 private:
  void Step(bool is_tick);
  void AdmitNewJobs(bool is_tick);
  void Sample(const std::vector<Job*>& jobs, bool is_tick);
  void Publish(bool is_tick);

  const NodeContext node_;
  const std::vector<std::unique_ptr<JobFinder>> finders_;
  Events& events_;
  Ledger& ledger_;
  const Clock clock_;
  // Apart, so that a dead file server, which stalls texts, leaves threads for counters.
  GuardedReads counter_reads_;
  GuardedReads text_reads_;
  std::list<Job> jobs_;
  uint64_t last_sequence_ = 0;
};

}  // namespace jobtop
