#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "collectors/node/machine.h"
#include "common/clock.h"
#include "daemon/ledger/ledger.h"
#include "daemon/ledger/tally.h"
#include "daemon/sampling/job_identity.h"
#include "daemon/sampling/job_scope.h"
#include "daemon/sampling/process_set.h"

namespace jobtop {

// What all jobs on a node share.
struct NodeContext {
  std::string name;
  double interval_seconds = 0;
  Machine machine;
  std::shared_ptr<const ProcFs> proc;
};

// One stay of one job, from its appearance to its closed part. For the sampling thread.
class Job {
 public:
  // `node` and `events` must outlive it.
  Job(FoundJob found, uint64_t sequence, Instant now, const NodeContext& node, Events& events);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  uint64_t sequence() const { return header_.sequence(); }
  bool closed() const { return header_.closed(); }

  // Reacts to what events have said. Totals are read at once, before they can vanish.
  void HandleNews(Instant now);

  // A caller wants fresh figures.
  void Request(Instant now, bool with_processes);

  // When it wants a sample that is not a tick's. Infinite if it does not.
  double due_uptime() const { return due_uptime_; }

  // The steps of a sample. The reads that one plans are performed before the next.
  void ReadTotals(Instant now);
  void PlanCounters(Instant now, GuardedReads& reads);
  void PlanTexts(bool is_tick, GuardedReads& reads);
  void FinishSample(bool is_tick);

  // Ends a job whose scope cannot tell, after a last sample.
  void CloseWith(const WaitReport& report);

  // The same object until something changes.
  SharedPart Record();

 private:
  void AskForSample(double uptime);
  void UpdateSteps();
  void BackdateStart();
  void Close(double end_uptime);
  double WallTimeAt(double uptime) const { return start_.wall + (uptime - start_.uptime); }

  const NodeContext& node_;
  Events& events_;
  const std::shared_ptr<JobScope> scope_;
  JobIdentity identity_;
  ProcessSet processes_;
  Instant start_;
  Tally tally_;
  v1::Part header_;  // What is neither the identity's nor the tally's.
  SharedPart record_;

  std::vector<ProcessGroup> groups_;
  std::vector<uint32_t> cpus_;
  bool start_is_known_;
  bool top_process_exited_ = false;
  bool end_seen_ = false;  // Totals were read after the last process that is known had ended.
  bool totals_readable_ = false;
  double totals_uptime_;
  double sample_uptime_ = 0;
  double occupied_uptime_;  // When it last had a process, or was not being removed.

  double viewed_until_ = 0;
  bool has_rows_ = false;
  double due_uptime_;
  double probe_delay_ = 0;
  double work_done_until_ = 0;  // See AskForSample.
};

}  // namespace jobtop
