#include "daemon/sampling/job.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/units.h"
#include "daemon/sampling/notice/process_signs.h"
#include "model/merge.h"

namespace jobtop {
namespace {

// A caller gets a new sample if the last one is older than this, for each process and each place
// that it read.
constexpr double kFreshSecondsPerRead = 0.0005;

// This many uncounted exit records force a sample, so that a job that forks without pause cannot
// fill the daemon's memory.
constexpr size_t kMaxWaitingExits = 1024;

v1::Resources SizeOfMachine(const Machine& machine) {
  v1::Resources size;
  if (!machine.online_cpus.empty()) size.set_cpus(machine.online_cpus.size());
  if (const auto cores = machine.CountCores(machine.online_cpus)) size.set_cores(*cores);
  if (machine.memory_bytes) size.set_memory_bytes(*machine.memory_bytes);
  return size;
}

// Whether the cgroup shows that next to no memory or page cache has moved between two samples.
bool MemoryIsStill(const Sample& earlier, const Sample& later) {
  constexpr uint64_t kFewFaults = 1024;
  constexpr uint64_t kFewBytes = 2 * kMiB;
  if (!earlier.cgroup_memory || !later.cgroup_memory) return false;
  const CgroupMemory& before = *earlier.cgroup_memory;
  const CgroupMemory& now = *later.cgroup_memory;
  return now.levels.faults < before.levels.faults + kFewFaults &&
         now.charge.peak_bytes.value_or(0) < before.charge.peak_bytes.value_or(0) + kFewBytes &&
         Distance(now.levels.cache_bytes.value_or(0), before.levels.cache_bytes.value_or(0)) <
             kFewBytes;
}

}  // namespace

Job::Job(FoundJob found, uint64_t sequence, Instant start, const NodeContext& node,
         const ProcessSet::Services& services, Profiler* profiler, uint64_t huge_faults)
    : node_(node),
      layout_(*found.layout),
      scope_(std::move(found.scope)),
      identity_(*found.layout, std::move(found.name), node.proc),
      processes_(node.proc, *found.layout, start.uptime, services),
      need_collector_(node.proc, processes_.rollup_budget()),
      runtimes_(node.proc, *found.layout),
      figures_(start),
      profile_(layout_.scheduler() == kUntracked ? nullptr : profiler, node.proc, figures_),
      hang_(node.hangs, profile_, start),
      events_(node.events),
      survey_(start.uptime, node.interval_seconds),
      schedule_(start.uptime, node.interval_seconds),
      end_(start.uptime),
      start_is_known_(found.start_seen),
      last_sample_{.huge_faults = {.before = huge_faults}} {
  header_.set_node(node.name);
  header_.set_boot_id(node.machine.boot_id);
  header_.set_sequence(sequence);
  *header_.mutable_node_size() = SizeOfMachine(node.machine);
  header_.mutable_provenance()->set_interval_seconds(node.interval_seconds);
  if (!found.start_seen) {
    AddGap(v1::GAP_START_UNSEEN, *header_.mutable_provenance());
    equipment_.MarkPartial();
  }
}

void Job::HandleEvents(Instant now) {
  viewers_.NoteAnswered();
  const JobScope::Changes changes = scope_->TakeChanges();
  const bool exited = processes_.TakeTopProcessExited();
  if (changes.grew) end_.NoteNewMember();
  if (changes.lost_cpu_counter) end_.NoteCpuCounterLost();
  if (scope_->ended()) end_.NoteScopeEnded();
  if (end_.scope_ended() || processes_.waiting_exits() > kMaxWaitingExits)
    schedule_.SampleAt(now.uptime);
  if (end_.scope_ended()) return;

  if (exited) {
    end_.NoteReadAfterExit(IsWhole(ReadTotals(now, /*may_be_last=*/true)));
  } else if (changes.shrank) {
    end_.NoteReadWhileEnding(IsWhole(ReadTotals(now, /*may_be_last=*/true)));
  } else if (changes.grew) {
    end_.NoteGrowth();
  }
  if (changes.grew) schedule_.ProbeAgain();
  if (exited || changes.shrank || changes.grew) schedule_.SampleSoon(now.uptime);
}

void Job::AddCaller(Instant now, const Viewing& viewing) {
  viewers_.Add(viewing);
  Viewing wanted = last_sample_.viewing;
  wanted.Add(viewing);
  const double fresh_seconds =
      kFreshSecondsPerRead * static_cast<double>(last_sample_.outcome.reads);
  if (wanted != last_sample_.viewing || (processes_.deferred_some() && !viewing.screenful) ||
      now.uptime - last_sample_.uptime >= fresh_seconds) {
    schedule_.SampleAt(now.uptime);
  }
}

void Job::PollMemory(Instant now) {
  if (schedule_.winding_up(now.uptime)) {
    end_.NoteReadWhileEnding(IsWhole(ReadTotals(now, /*may_be_last=*/false)));
  } else if (!figures_.has_cgroup_memory()) {
    return schedule_.PollBySample(now.uptime);
  } else if (const std::optional<CgroupMemory> memory = scope_->PollMemory()) {
    figures_.AddCgroupMemory(*memory, now.uptime);
    if (oom_witness_.WantsSample(figures_.activity().memory_used_bytes(),
                                 confinement_.memory_limit_bytes()))
      schedule_.SampleSoon(now.uptime);
  }
  schedule_.AfterPoll(ObserveMemory(now.uptime), figures_.activity().tmpfs_bytes());
}

MemoryPollSchedule::Observation Job::ObserveMemory(double uptime) {
  return {
      .uptime = uptime,
      .used_bytes = figures_.activity().memory_used_bytes(),
      .cache_bytes = figures_.activity().cache_bytes(),
      .unseen_bytes = figures_.has_cgroup_memory() ? 0 : FaultedBytes(figures_.unseen_faults(), 0),
      .peak_bytes = figures_.usage().memory_peak_bytes(),
      // Untracked processes get no advice, and include services that rest for months.
      .must_poll_at_rest = !figures_.kernel_keeps_peak() && !is_untracked(),
      .reads = scope_->TakeExtraReads(),
      .thrift = node_.thrift};
}

CgroupReading Job::ReadTotals(Instant now, bool may_be_last) {
  CgroupReading reading = scope_->ReadTotals(may_be_last);
  figures_.AddCgroup(reading, now.uptime);
  confinement_.Update(reading, node_.machine);
  if (!reading.cpus.empty()) {
    processes_.SetCpus(reading.cpus);
    profile_.SetCpus(reading.cpus);
  }
  record_ = nullptr;
  return reading;
}

// On cgroup v1, a job's cgroups for CPU time and for memory are removed one after the other.
bool Job::IsWhole(const CgroupReading& totals) const {
  return totals.cpu && (totals.memory || !figures_.has_cgroup_memory());
}

Sample Job::BeginSample(Instant now, bool is_tick, bool allows_deferral) {
  const CgroupReading totals = ReadTotals(now, /*may_be_last=*/false);
  end_.NoteSampleBegun(now.uptime, IsWhole(totals));
  Sample sample{.uptime = now.uptime,
                .is_tick = is_tick,
                .has_caller = viewers_.has_waiting_caller(),
                .viewing = viewers_.wanted(),
                .has_totals = IsWhole(totals),
                .cgroup_memory = totals.memory};
  const bool is_survey = survey_.IsDue(now.uptime);
  if (is_survey) sample.viewing.census = true;
  if (is_tick && hang_.WantsProcesses(now)) sample.viewing.Add({.processes = true, .census = true});
  sample.may_defer = allows_deferral && is_tick && !sample.has_caller && !is_survey &&
                     (!sample.viewing.census || sample.viewing.screenful) && !end_.scope_ended() &&
                     MemoryIsStill(last_sample_, sample);
  return sample;
}

bool Job::TryFinishWithTotals(const Sample& sample) {
  if (!sample.may_defer || sample.viewing != Viewing() || std::isfinite(due_uptime()) ||
      !last_sample_.outcome.has_tasks || !processes_.TrySkipSample())
    return false;
  UpdateRates(sample.is_tick, /*has_new_io=*/false);
  SteerProfile(sample);
  end_.NoteSampleWithTasks(sample.uptime);

  // What the last sample found of the processes still stands.
  Sample previous = std::exchange(last_sample_, sample);
  last_sample_.groups = std::move(previous.groups);
  last_sample_.huge_faults = previous.huge_faults;
  last_sample_.outcome = previous.outcome;
  last_sample_.outcome.is_tick = true;
  last_sample_.outcome.tmpfs_bytes = figures_.activity().tmpfs_bytes();
  schedule_.AfterSample(last_sample_.outcome, ObserveMemory(sample.uptime));
  return true;
}

void Job::PlanCounterReads(Instant now, Sample& sample, GuardedReads& reads) {
  sample.uptime = now.uptime;
  // A change in the job's cgroups would have made a sample due. A survey is never deferred, so the
  // members are listed at least once a minute.
  const bool skips_listing = sample.may_defer && std::isinf(due_uptime()) &&
                             scope_->has_cgroups() && processes_.IsUndisturbed();
  sample.groups = skips_listing ? std::move(last_sample_.groups) : scope_->ListGroups();
  commands_.reset();
  processes_.rollup_budget().set_thrift(node_.thrift);
  figures_.BeginReadingProcesses();
  if (!skips_listing) processes_.UpdateMembers(sample.groups);
  ProcessSet::ReadOptions options{.rows = sample.viewing.processes,
                                  .memory = !figures_.has_cgroup_memory(),
                                  .may_defer = sample.may_defer,
                                  .skips_listing = skips_listing};
  if (sample.is_tick) options.screenful = sample.viewing.screenful;
  if (sample.cgroup_memory) options.job_faults = sample.cgroup_memory->levels.faults;
  processes_.PlanCounterReads(options, now.uptime, reads);
}

void Job::ReceiveCounters(Instant now) {
  processes_.ReceiveReadings();
  if (const auto memory = scope_->PollMemory()) figures_.AddCgroupMemory(*memory, now.uptime);
}

void Job::CountProcesses(HugeFaults huge_faults, Sample& sample) {
  sample.huge_faults = huge_faults;
  processes_.Count(sample.uptime, sample.is_tick,
                   Excess(huge_faults.after, last_sample_.huge_faults.before));
  processes_.WatchTopProcesses();
}

void Job::PlanTextReads(const Sample& sample, GuardedReads& reads) {
  if (!identity_.complete()) identity_.PlanReads(sample.groups, processes_, reads);
  processes_.PlanViewerReads(sample.viewing, sample.uptime, reads);
  if (profile_.is_on() && !sample.viewing.processes) processes_.PlanRankReads(sample.uptime, reads);
  profile_.PlanReads(processes_.all(), sample.uptime, reads);
  // The remaining reads serve only advice, and untracked processes get none.
  if (is_untracked()) return;
  need_collector_.PlanReads(processes_.all(),
                            sample.cgroup_memory ? sample.cgroup_memory->levels.lazy_free_bytes : 0,
                            sample.uptime, reads);
  runtimes_.PlanReads(processes_.all(), reads);
}

void Job::FinishSample(Sample sample) {
  identity_.ApplyReads();
  processes_.ApplyViewerReads();
  if (sample.is_tick) viewers_.NoteTick();
  if (!std::exchange(start_is_known_, true)) BackdateStart();
  if (identity_.runs_script() && scope_->has_cgroups()) steps_.NoteRunsScript();
  steps_.Update(sample.groups, scope_->TakeNewPlaces(), figures_.WallTimeAt(sample.uptime));
  CountFigures(sample);
  record_ = nullptr;

  sample.outcome = OutcomeOf(sample);
  if (const std::optional<double> end_uptime = FindEnd(sample)) {
    if (const std::optional<uid_t> owner = identity_.owner(); owner && !is_untracked())
      events_.NoteLeftBehind(NamesOfSurvivors(processes_.all(), *node_.proc, *owner),
                             figures_.WallTimeAt(*end_uptime));
    Close(*end_uptime, end_.totals_are_final() || ExitRecordsCoverEnd(*end_uptime));
  } else {
    schedule_.AfterSample(sample.outcome, ObserveMemory(sample.uptime));
  }
  last_sample_ = std::move(sample);
}

// A cgroup does not tell its age, but it is at least as old as the job's oldest process.
void Job::BackdateStart() {
  double oldest = figures_.start().uptime;
  for (const auto& [pid, process] : processes_.all()) {
    if (process.stat) oldest = std::min(oldest, process.stat->start_uptime);
  }
  figures_.SetStart({.wall = figures_.WallTimeAt(oldest), .uptime = oldest});
}

void Job::CountFigures(const Sample& sample) {
  const TrackedProcesses& processes = processes_.all();
  ProcessTotals totals = processes_.EndSample(
      sample.uptime,
      figures_.has_cgroup_cpu() ? std::optional(figures_.usage().cpu_seconds()) : std::nullopt);
  if (processes_.exit_losses().has_lost())
    AddGap(v1::GAP_EXITS_LOST, *header_.mutable_provenance());
  totals.need_evidence =
      need_collector_.ApplyReads(processes, totals.io.value_or(ProcIo()).read_bytes, sample.uptime);
  if (end_.EndedWithCpuTimeUnread()) figures_.CompleteCpuTime(totals);
  if (!sample.cgroup_memory && !end_.totals_are_final()) figures_.NoteChargeUnread();
  figures_.AddProcesses(std::move(totals), figures_.totals_uptime());
  UpdateRates(sample.is_tick, /*has_new_io=*/true);
  profile_.Count(processes, sample.uptime);
  SteerProfile(sample);
  runtimes_.ApplyReads(processes, header_);
  processes_.exit_causes().Describe(figures_.usage(), processes, figures_.WallTimeAt(sample.uptime),
                                    header_);
  std::vector<ProcessUse> uses = processes_.TakeUses();
  if (!is_untracked()) phases_.Add(uses, figures_);
  oom_witness_.Describe(std::move(uses), figures_.activity().memory_used_bytes(),
                        figures_.WallTimeAt(sample.uptime), header_);
  if (survey_.IsDue(sample.uptime))
    survey_.Add(processes, sample.uptime, figures_.start().uptime, node_.interval_seconds);
}

// Brings up to date all that depends on the time between samples.
void Job::UpdateRates(bool is_tick, bool has_new_io) {
  v1::Provenance& provenance = *header_.mutable_provenance();
  provenance.set_interval_seconds(std::max(provenance.interval_seconds(), node_.interval_seconds));
  if (node_.is_over_budget) AddGap(v1::GAP_SAMPLED_LESS, provenance);
  const double uptime = figures_.totals_uptime();
  figures_.UpdateRates(uptime, is_tick, has_new_io);
  progress_.Observe(figures_.start().wall, figures_.WallTimeAt(uptime), figures_.usage());
}

void Job::SteerProfile(const Sample& sample) {
  const std::optional<v1::Claims>& claims = identity_.claims();
  profile_.Steer({.claims = claims ? &*claims : nullptr,
                  .is_viewed = sample.viewing.processes,
                  .interval_seconds = node_.interval_seconds},
                 processes_.all(), sample.uptime);
}

SampleSchedule::Outcome Job::OutcomeOf(const Sample& sample) const {
  SampleSchedule::Outcome outcome{.reads = sample.groups.size() + processes_.all().size(),
                                  .is_tick = sample.is_tick,
                                  .identified = identity_.complete(),
                                  .tmpfs_bytes = figures_.activity().tmpfs_bytes()};
  for (const auto& [pid, process] : processes_.all()) {
    // cgroup v2 can list a process for a moment after it has exited.
    if (process.shown() && process.lifecycle.is_listed() && !process.is_zombie())
      outcome.has_tasks = true;
    if (process.status) outcome.mapped_tmpfs_bytes += process.status->shared_bytes.value_or(0);
  }
  return outcome;
}

std::optional<double> Job::FindEnd(const Sample& sample) {
  if (end_.scope_ended()) {
    return std::max(figures_.start().uptime,
                    std::min(figures_.totals_uptime(), scope_->latest_end_uptime()));
  }
  if (sample.outcome.has_tasks) {
    end_.NoteSampleWithTasks(sample.uptime);
  } else {
    // An empty cgroup is abandoned only where the script ran. On the job's other nodes, the next
    // task may yet come.
    const bool is_abandoned = layout_.leaves_empty_cgroups() && steps_.role() == v1::ROLE_LEADER;
    end_.NoteSampleWithoutTasks(sample.uptime, sample.has_totals,
                                /*expects_removal=*/scope_->ending() || is_abandoned);
  }
  return end_.EndOfLeftover(sample.uptime);
}

// Exit records give the CPU time and the memory of the processes that the cgroup's last reading
// missed. They do not show tmpfs, why a process was killed, or a step that no sample saw.
bool Job::ExitRecordsCoverEnd(double end_uptime) const {
  // A sampler that has missed a tick was held up, and does not know when the job ended.
  const double most_unsampled_seconds = 2 * node_.interval_seconds;
  if (end_uptime - last_sample_.uptime > most_unsampled_seconds) return false;
  const double since_uptime =
      end_.totals_missing_since().value_or(end_uptime) - most_unsampled_seconds;
  return end_.scope_ended() && end_.KnewMembersAt(since_uptime) &&
         processes_.HasAllExitRecordsSince(since_uptime) &&
         !processes_.HasSeenKillSince(since_uptime) && !figures_.may_have_missed_memory();
}

void Job::CloseWith(const WaitReport& report) {
  figures_.AddWaitReport(report, figures_.totals_uptime());
  if (figures_.activity().process_count() > 0) {
    AddGap(v1::GAP_LEFT_RUNNING, *header_.mutable_provenance());
  }
  Close(last_sample_.uptime, /*end_is_known=*/true);
}

void Job::Close(double end_uptime, bool end_is_known) {
  header_.set_closed(true);
  profile_.Close();
  header_.set_end_time(figures_.WallTimeAt(end_uptime));
  steps_.Close(header_.end_time());
  hang_.Close(header_);
  // If the CPU time was added up from processes, its source already says that the end may be
  // missing.
  const bool never_measured = !figures_.usage().has_cpu_seconds();
  if (!end_is_known && (figures_.has_cgroup_cpu() || never_measured)) {
    AddGap(v1::GAP_END_UNSEEN, *header_.mutable_provenance());
  }
  record_ = nullptr;
}

MeteredJob Job::AsMeteredJob() {
  // The equipment is also measured when other jobs start or end. Those figures can wait for this
  // job's next sample to reach its record.
  if (is_ending()) record_ = nullptr;
  was_metered_as_ending_ = is_ending();
  const auto list_processes = [this] {
    std::vector<pid_t> pids;
    pids.reserve(processes_.all().size());
    for (const auto& [pid, process] : processes_.all()) pids.push_back(pid);
    return pids;
  };
  return {.account = &equipment_,
          .scheduler = std::string(layout_.scheduler()),
          .job_id = identity_.job_id(),
          .claims = identity_.claims() ? &*identity_.claims() : nullptr,
          .start_time = figures_.start().wall,
          .cpu_seconds = figures_.usage().cpu_seconds(),
          .is_ending = is_ending(),
          .has_process = [this](pid_t pid) { return processes_.all().contains(pid); },
          .list_processes = list_processes};
}

void Job::WatchForHang(Instant now) {
  if (closed() || !is_resumable()) return;
  if (hang_.AfterSample({.time = {.wall = figures_.WallTimeAt(now.uptime), .uptime = now.uptime},
                         .record = Record(),
                         .processes = processes_.all(),
                         .ended_processes = processes_.ended_count()}))
    record_ = nullptr;
}

bool Job::WatchForEvents(const std::map<uid_t, double>& untracked_cpus) {
  // The user of `jobtop run` holds no node, and needs no alert.
  if (closed() || !is_resumable() || layout_.scheduler() == "run") return false;
  const SharedPart record = Record();
  const auto untracked = untracked_cpus.find(record->part.uid());
  const bool has_changed = events_.AfterSample(
      record->part,
      {.untracked_cpus = untracked == untracked_cpus.end() ? 0 : untracked->second,
       .is_held_up = [this] { return IsHeldUp(processes_.all(), last_sample_.uptime); }});
  if (has_changed) record_ = nullptr;
  return has_changed;
}

}  // namespace jobtop
