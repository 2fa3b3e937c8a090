#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "collectors/node/machine.h"
#include "common/clock.h"
#include "daemon/records/live_parts.h"
#include "daemon/sampling/discovery/job_scope.h"
#include "daemon/sampling/equipment/source.h"
#include "daemon/sampling/figures/progress_tracker.h"
#include "daemon/sampling/figures/tally.h"
#include "daemon/sampling/job_identity.h"
#include "daemon/sampling/processes/need_evidence.h"
#include "daemon/sampling/processes/process_set.h"
#include "daemon/sampling/processes/runtime_finder.h"
#include "daemon/sampling/sample_schedule.h"
#include "model/untracked.h"

namespace jobtop {

// What all jobs on a node share.
struct NodeContext {
  std::string name;
  double interval_seconds = 0;
  Machine machine;
  std::shared_ptr<const ProcFs> proc;
  bool is_over_budget = false;
};

// What the sampler lends to its jobs.
struct JobServices {
  Events& events;
  WorkerPool& surveys;
  ExitRouter* exits = nullptr;  // Null without exit records.
};

// The node's count of huge page faults on either side of a reading of the processes' counters.
struct HugeFaults {
  uint64_t before = 0;
  uint64_t after = 0;
};

// One stay of one job, from its appearance to its closed part. For the sampling thread.
class Job {
 public:
  // `node` and the services must outlive it. `huge_faults` is the node's count at the job's start.
  Job(FoundJob found, uint64_t sequence, Instant now, const NodeContext& node,
      const JobServices& services, uint64_t huge_faults);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  uint64_t sequence() const { return header_.sequence(); }
  bool closed() const { return header_.closed(); }

  // A cgroup that has had no process, where that may be a leftover. It is no part.
  bool is_vacant() const { return layout_.leaves_empty_cgroups() && !identity_.knows_owner(); }

  // Untracked processes are counted afresh after a restart.
  bool is_resumable() const { return !is_vacant() && layout_.scheduler() != kUntracked; }

  // Carries on from an earlier daemon's checkpoint, if that is of this stay. Before any sample.
  bool Resume(const store::Checkpoint& checkpoint);

  // Reacts to what events have said. Totals are read at once, before they can vanish.
  void HandleNews(Instant now);

  // A caller wants fresh figures.
  void Request(Instant now, const Viewing& viewing);

  // When it wants a sample that is not a tick's, or only a look at its memory. Infinite if never.
  double due_uptime() const { return schedule_.sample_uptime(); }
  double look_uptime() const { return schedule_.look_uptime(); }
  void Look(Instant now);

  // The steps of a sample. The reads that one plans are performed before the next. ProcessSet says
  // where exit records come in.
  void ReadTotals(Instant now, bool may_be_last = false);
  bool TryFinishEarly(Instant now, bool is_tick);  // True if the totals are the whole sample.
  void PlanCounters(Instant now, GuardedReads& reads);
  void TakeCounters(Instant now);
  void ClaimProcesses() { processes_.ClaimProcesses(); }
  void PlanTexts(bool is_tick, HugeFaults huge_faults, GuardedReads& reads);
  void FinishSample(bool is_tick);

  // Ends a job whose scope cannot tell, after a last sample.
  void CloseWith(const WaitReport& report);

  // For the equipment monitor, which changes its figures.
  Tenant AsTenant();

  // The same object until something changes.
  SharedPart Record();

  // Just after a sample, on a node with that many jobs.
  bool WantsCheckpoint(bool is_tick, size_t job_count) const;
  store::Checkpoint TakeCheckpoint();

 private:
  // What a restarted daemon could not find out again.
  struct Milestones {
    bool identified = false;  // And measured at all.
    uint64_t ended_processes = 0;
    uint64_t memory_peak_mib = 0;
    uint64_t oom_kills = 0;
    int steps = 0;

    bool operator==(const Milestones&) const = default;
  };

  bool TakeMemoryIsStill();
  LookSchedule::Sight TakeSight(double uptime);
  void UpdateSteps();
  void TakeSurvey();
  void NoteInterval();
  void BackdateStart();
  void Close(double end_uptime);
  Milestones CurrentMilestones() const;
  double WallTimeAt(double uptime) const { return tally_.WallTimeAt(uptime); }

  const NodeContext& node_;
  const JobLayout& layout_;
  Events& events_;
  const std::shared_ptr<JobScope> scope_;
  JobIdentity identity_;
  ProcessSet processes_;
  NeedEvidence need_evidence_;
  RuntimeFinder runtimes_;
  Tally tally_;
  EquipmentAccount equipment_;
  ProgressTracker progress_;
  SampleSchedule schedule_;
  v1::Part header_;  // What is neither the identity's nor the tally's.
  SharedPart record_;
  std::optional<CommandTable> commands_;  // Empty once the processes have been read again.
  SampleSchedule::Outcome outcome_;

  std::vector<ProcessGroup> groups_;
  std::vector<uint32_t> cpus_;
  uint64_t huge_faults_;  // The node's, just before the last sample.
  bool start_is_known_;
  bool has_charged_peak_ = false;
  std::optional<CgroupMemory> memory_now_;
  std::optional<CgroupMemory> memory_at_sample_;
  bool top_process_exited_ = false;
  bool end_seen_ = false;   // Totals were read after the last process that is known had ended.
  bool may_defer_ = false;  // See ProcessSet::Needs.
  bool totals_readable_ = false;
  double totals_uptime_;
  double sample_uptime_ = 0;
  double occupied_uptime_;  // When it last had a process, or was not being removed.
  double survey_uptime_;

  std::optional<double> end_uptime_;  // Set when its scope has ended, for one last sample.

  Viewing asked_;    // Since the last tick.
  Viewing viewing_;  // Since the tick before it, so that a stream's next answer is ready at a tick.
  bool requested_ = false;  // The sample in hand is a caller's.
  Viewing sampled_;         // What the last sample was taken for.

  std::optional<double> checkpoint_uptime_;
  Milestones checkpointed_;
};

}  // namespace jobtop
