#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>

#include "common/clock.h"
#include "common/run_channel.h"
#include "daemon/records/live_parts.h"
#include "daemon/runtime/guarded_reads.h"
#include "daemon/sampling/checkpoint_schedule.h"
#include "daemon/sampling/confinement.h"
#include "daemon/sampling/discovery/job_scope.h"
#include "daemon/sampling/end_tracker.h"
#include "daemon/sampling/equipment/source.h"
#include "daemon/sampling/figures/job_figures.h"
#include "daemon/sampling/figures/progress_tracker.h"
#include "daemon/sampling/hang/hang_watch.h"
#include "daemon/sampling/job_identity.h"
#include "daemon/sampling/node_context.h"
#include "daemon/sampling/notice/event_watch.h"
#include "daemon/sampling/processes/need_collector.h"
#include "daemon/sampling/processes/oom_witness.h"
#include "daemon/sampling/processes/phase_tracker.h"
#include "daemon/sampling/processes/process_set.h"
#include "daemon/sampling/processes/runtime_finder.h"
#include "daemon/sampling/profile/job_profile.h"
#include "daemon/sampling/sample.h"
#include "daemon/sampling/sample_schedule.h"
#include "daemon/sampling/step_tracker.h"
#include "daemon/sampling/thread_survey.h"
#include "daemon/sampling/viewers.h"
#include "model/untracked.h"

namespace jobtop {

// Measures one job on this node for one unbroken period, and so makes one part. Job only directs
// the work: each of its members keeps one kind of state. Only the sampling thread may use it.
class Job {
 public:
  // `node` and all that `services` names must outlive the job. `huge_faults` is the node's count of
  // huge page faults at `start`. `profiler` is null if the node cannot profile jobs.
  Job(FoundJob found, uint64_t sequence, Instant start, const NodeContext& node,
      const ProcessSet::Services& services, Profiler* profiler, uint64_t huge_faults);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  uint64_t sequence() const { return header_.sequence(); }
  bool closed() const { return header_.closed(); }
  // Whether the scheduler's epilog may be about to run, and whether that is news to the equipment.
  bool has_just_ended() const { return closed() || (is_ending() && !was_metered_as_ending_); }
  bool is_ending() const {
    return closed() || (steps_.role() == v1::ROLE_LEADER && header_.has_script_exit());
  }

  // Whether this is a cgroup that has never had a process, under a scheduler that leaves empty
  // cgroups behind. Such a cgroup may be a leftover, so it makes no part.
  bool is_vacant() const { return layout_.leaves_empty_cgroups() && !identity_.knows_owner(); }

  // Whether the job gets checkpoints. Untracked processes are counted afresh after a restart.
  bool is_resumable() const { return !is_vacant() && layout_.scheduler() != kUntracked; }

  bool is_untracked() const { return layout_.scheduler() == kUntracked; }

  // Carries on from an earlier daemon's checkpoint and returns true, if the checkpoint is of this
  // part. Call it before the first sample.
  bool Resume(const store::Checkpoint& checkpoint);

  // Between samples.

  // The listener is called whenever there is something new for HandleEvents.
  void set_listener(const std::function<void()>& listener) {
    scope_->set_listener(listener);
    processes_.set_exit_listener(listener);
  }

  // Reacts to the events that were dispatched since the last call. If the job may be ending, this
  // reads its totals at once, before they vanish with its cgroup.
  void HandleEvents(Instant now);

  // Whether HandleEvents is due, though Events may have nothing to dispatch.
  bool has_events() const { return processes_.has_awaited_exit(); }

  // Notes that a caller is waiting for fresh figures, and makes a sample due unless the last one
  // will do. The caller counts as answered at the next HandleEvents.
  void AddCaller(Instant now, const Viewing& viewing);

  // Whether the next sample will do extra work for callers.
  bool is_viewed() const { return viewers_.has_waiting_caller() || viewers_.wanted() != Viewing(); }

  // When the job wants a sample between ticks, and when a memory poll. Infinite means never.
  double due_uptime() const { return std::min(schedule_.sample_uptime(), profile_.due_uptime()); }
  double poll_uptime() const { return schedule_.poll_uptime(); }
  void PollMemory(Instant now);

  // The stages of a sample, in order. The sampler takes all jobs through one stage before the next,
  // so that it can perform their reads in one batch.

  // 1. Reads the cgroup's totals, and decides what else to read. Without `allows_deferral`, every
  //    process that has run will be read.
  Sample BeginSample(Instant now, bool is_tick, bool allows_deferral);

  // 2. Finishes the sample and returns true if the job is so quiet that the totals suffice. The
  //    other stages must then be skipped.
  bool TryFinishWithTotals(const Sample& sample);

  // 3. Lists the job's processes, and adds the reads of their counters to `reads`.
  void PlanCounterReads(Instant now, Sample& sample, GuardedReads& reads);

  // 4. Picks up those readings, once `reads` has run.
  void ReceiveCounters(Instant now);

  // 5. Asks for the exit records of new processes, between the ExitRouter's Drain and its Replay.
  void FollowProcesses() { processes_.FollowProcesses(); }

  // 6. Counts the work in the readings and the exit records.
  void CountProcesses(HugeFaults huge_faults, Sample& sample);

  // 7. Adds to `reads` the reads that need a process's memory map or its files: command lines,
  //    environments and the like.
  void PlanTextReads(const Sample& sample, GuardedReads& reads);

  // 8. Works out the job's figures once `reads` has run. Then it either closes the job or plans
  //    the next sample.
  void FinishSample(Sample sample);

  // After a sample.

  // Closes the job of `jobtop run`, whose scope cannot tell that it has ended.
  void CloseWith(const WaitReport& report);

  // Lends the job to the equipment monitor, which then changes its figures.
  MeteredJob AsMeteredJob();

  // Looks for a hang, once the sample has the figures of the equipment too.
  void WatchForHang(Instant now);

  // Looks for events after that, and returns whether they have changed. `untracked_cpus` has the
  // CPUs that each user keeps busy outside every job.
  bool WatchForEvents(const std::map<uid_t, double>& untracked_cpus);

  // Returns the part as it stands: the same object, until something changes.
  SharedPart Record();

  bool WantsCheckpoint(size_t jobs_on_node) const;
  store::Checkpoint MakeCheckpoint();

 private:
  CgroupReading ReadTotals(Instant now, bool may_be_last);
  MemoryPollSchedule::Observation ObserveMemory(double uptime);
  void BackdateStart();
  void CountFigures(const Sample& sample);
  void UpdateRates(bool is_tick, bool has_new_io);
  void SteerProfile(const Sample& sample);
  SampleSchedule::Outcome OutcomeOf(const Sample& sample) const;
  // Returns the uptime at which the job ended, if `sample` shows that it has.
  std::optional<double> FindEnd(const Sample& sample);
  bool IsWhole(const CgroupReading& totals) const;
  bool ExitRecordsCoverEnd(double end_uptime) const;
  void Close(double end_uptime, bool end_is_known);
  CheckpointSchedule::Milestones CurrentMilestones() const;

  const NodeContext& node_;
  const JobLayout& layout_;

  // What is read.
  const std::shared_ptr<JobScope> scope_;
  JobIdentity identity_;
  ProcessSet processes_;
  NeedCollector need_collector_;
  RuntimeFinder runtimes_;

  // What is recorded. `header_` has the fields of the part that no other member describes.
  v1::Part header_;
  JobFigures figures_;
  EquipmentAccount equipment_;
  JobProfile profile_;
  ProgressTracker progress_;
  HangWatch hang_;
  EventWatch events_;
  StepTracker steps_;
  bool was_metered_as_ending_ = false;
  PhaseTracker phases_;
  OomWitness oom_witness_;
  Confinement confinement_;
  ThreadSurvey survey_;

  // What happens when.
  SampleSchedule schedule_;
  CheckpointSchedule checkpoints_;
  Viewers viewers_;
  EndTracker end_;
  bool start_is_known_;
  Sample last_sample_;

  // Caches, which are emptied when what they were made from changes.
  SharedPart record_;
  std::optional<CommandTable> commands_;
};

}  // namespace jobtop
