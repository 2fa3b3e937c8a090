#include "daemon/sampling/job.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "common/units.h"
#include "daemon/sampling/processes/census.h"
#include "model/merge.h"

namespace jobtop {
namespace {

constexpr int kMaxSteps = 256;

// Callers get a new sample if the last is older than this, for each process or place.
constexpr double kFreshSecondsPerRead = 0.0005;

// A scheduler can fail to remove one of a job's cgroups.
constexpr double kLeftoverSeconds = 10;

// Bounds the memory of a job that forks without pause.
constexpr size_t kMaxWaitingExits = 1024;

constexpr double kLongestCheckpointSeconds = 60;
constexpr double kLongestSurveySeconds = 58;

}  // namespace

Job::Job(FoundJob found, uint64_t sequence, Instant now, const NodeContext& node,
         const JobServices& services, uint64_t huge_faults)
    : node_(node),
      layout_(*found.layout),
      events_(services.events),
      scope_(std::move(found.scope)),
      identity_(*found.layout, std::move(found.name), node.proc),
      processes_(node.proc, *found.layout, now.uptime, services.exits, services.surveys),
      need_evidence_(node.proc),
      runtimes_(node.proc, *found.layout),
      tally_(now),
      schedule_(now.uptime, node.interval_seconds),
      huge_faults_(huge_faults),
      start_is_known_(found.start_seen),
      totals_uptime_(now.uptime),
      occupied_uptime_(now.uptime),
      survey_uptime_(now.uptime + 1.5 * node.interval_seconds) {
  header_.set_node(node.name);
  header_.set_boot_id(node.machine.boot_id);
  header_.set_sequence(sequence);
  header_.mutable_provenance()->set_interval_seconds(node.interval_seconds);
  if (!found.start_seen) {
    AddGap(v1::GAP_START_UNSEEN, *header_.mutable_provenance());
    equipment_.MarkPartial();
  }

  v1::Resources& size = *header_.mutable_node_size();
  const Machine& machine = node.machine;
  if (!machine.online_cpus.empty()) size.set_cpus(machine.online_cpus.size());
  if (const auto cores = machine.CountCores(machine.online_cpus)) size.set_cores(*cores);
  if (machine.memory_bytes) size.set_memory_bytes(*machine.memory_bytes);
}

bool Job::Resume(const store::Checkpoint& checkpoint) {
  const v1::Part& part = checkpoint.part();
  if (part.boot_id() != header_.boot_id() || !scope_->Restore(checkpoint.scope())) return false;
  header_.set_sequence(part.sequence());
  header_.set_role(part.role());
  *header_.mutable_steps() = part.steps();
  *header_.mutable_confinement() = part.confinement();
  *header_.mutable_runtimes() = part.runtimes();
  if (part.has_survey()) *header_.mutable_survey() = part.survey();
  if (part.has_first_oom_kill()) *header_.mutable_first_oom_kill() = part.first_oom_kill();
  if (part.has_script_exit()) *header_.mutable_script_exit() = part.script_exit();
  *header_.mutable_provenance()->mutable_gaps() = part.provenance().gaps();
  AddGap(v1::GAP_RESTARTED, *header_.mutable_provenance());
  identity_.Restore(part);
  tally_.Restore(checkpoint);
  equipment_.Restore(part);
  progress_.Restore(part);
  processes_.Restore(checkpoint.processes(), checkpoint.sample_uptime());
  huge_faults_ = checkpoint.memory().node_huge_faults();
  start_is_known_ = true;
  return true;
}

void Job::HandleNews(Instant now) {
  requested_ = false;
  const JobScope::News news = scope_->TakeNews();
  const bool exited = std::exchange(top_process_exited_, false);
  if (scope_->ended() && !end_uptime_) end_uptime_ = now.uptime;
  if (end_uptime_ || processes_.waiting_exits() > kMaxWaitingExits) schedule_.Demand(now.uptime);
  if (end_uptime_) return;
  if (news.grew && !news.shrank) end_seen_ = false;
  if (exited || news.shrank) {
    ReadTotals(now, /*may_be_last=*/true);
    if (exited || totals_readable_) end_seen_ = totals_readable_;
  }
  if (news.grew) schedule_.ProbeAgain();
  if (exited || news.shrank || news.grew) schedule_.Ask(now.uptime);
}

void Job::Request(Instant now, const Viewing& viewing) {
  requested_ = true;
  asked_.Add(viewing);
  viewing_.Add(viewing);
  Viewing needed = sampled_;
  needed.Add(viewing);
  const double fresh_seconds =
      kFreshSecondsPerRead * static_cast<double>(groups_.size() + processes_.all().size());
  if (needed != sampled_ || processes_.deferred_some() ||
      now.uptime - sample_uptime_ >= fresh_seconds) {
    schedule_.Demand(now.uptime);
  }
}

void Job::Look(Instant now) {
  if (schedule_.winding_up(now.uptime)) {
    ReadTotals(now);
    end_seen_ = end_seen_ || totals_readable_;
  } else if (!tally_.has_cgroup_memory()) {
    return schedule_.LookBySample(now.uptime);
  } else if (const std::optional<CgroupMemory> memory = scope_->Glance()) {
    tally_.AddCgroupMemory(*memory, now.uptime);
  }
  schedule_.AfterLook(TakeSight(now.uptime), tally_.activity().tmpfs_bytes());
}

LookSchedule::Sight Job::TakeSight(double uptime) {
  return {.uptime = uptime,
          .used_bytes = tally_.activity().memory_used_bytes(),
          .cache_bytes = tally_.activity().cache_bytes(),
          .unseen_bytes = tally_.has_cgroup_memory() ? 0 : FaultedBytes(tally_.unseen_faults(), 0),
          .peak_bytes = tally_.usage().memory_peak_bytes(),
          .kernel_keeps_peak = has_charged_peak_,
          .reads = scope_->TakeExtraReads()};
}

void Job::ReadTotals(Instant now, bool may_be_last) {
  const CgroupReading reading = scope_->ReadTotals(may_be_last);
  tally_.AddCgroup(reading, now.uptime);
  if (reading.memory) has_charged_peak_ = reading.memory->charge.peak_bytes.has_value();
  memory_now_ = reading.memory;
  totals_readable_ = reading.cpu.has_value();
  totals_uptime_ = now.uptime;
  record_ = nullptr;

  v1::Resources& confinement = *header_.mutable_confinement();
  if (reading.memory_limit_bytes) confinement.set_memory_bytes(*reading.memory_limit_bytes);
  if (!reading.cpus.empty() && reading.cpus != cpus_) {
    cpus_ = reading.cpus;
    confinement.set_cpus(cpus_.size());
    confinement.clear_cores();
    if (const auto cores = node_.machine.CountCores(cpus_)) confinement.set_cores(*cores);
  }
}

bool Job::TakeMemoryIsStill() {
  constexpr uint64_t kFewFaults = 1024;
  const std::optional<CgroupMemory> before = std::exchange(memory_at_sample_, memory_now_);
  return before && memory_now_ && memory_now_->levels.faults < before->levels.faults + kFewFaults &&
         memory_now_->charge.peak_bytes.value_or(0) <
             before->charge.peak_bytes.value_or(0) + 2 * kMiB &&
         Distance(memory_now_->levels.cache_bytes.value_or(0),
                  before->levels.cache_bytes.value_or(0)) < 2 * kMiB;
}

bool Job::TryFinishEarly(Instant now, bool is_tick) {
  sample_uptime_ = now.uptime;
  sampled_ = viewing_;
  if (now.uptime >= survey_uptime_) sampled_.census = true;
  may_defer_ = TakeMemoryIsStill() && is_tick && !requested_ && !sampled_.census && !end_uptime_;
  if (!may_defer_ || sampled_ != Viewing() || std::isfinite(due_uptime()) || !outcome_.has_tasks ||
      !processes_.TrySkipSample())
    return false;
  NoteInterval();
  tally_.UpdateRates(totals_uptime_, is_tick, /*has_new_io=*/false);
  progress_.Observe(tally_.start().wall, WallTimeAt(totals_uptime_), tally_.usage());
  occupied_uptime_ = sample_uptime_;
  outcome_.is_tick = true;
  outcome_.tmpfs_bytes = tally_.activity().tmpfs_bytes();
  schedule_.AfterSample(outcome_, TakeSight(sample_uptime_));
  return true;
}

void Job::PlanCounters(Instant now, GuardedReads& reads) {
  sample_uptime_ = now.uptime;
  commands_.reset();
  groups_ = scope_->ListGroups();
  tally_.BeginReadingProcesses();
  processes_.Plan(
      groups_,
      {.rows = sampled_.processes, .memory = !tally_.has_cgroup_memory(), .may_defer = may_defer_},
      reads);
}

void Job::TakeCounters(Instant now) {
  processes_.TakeReadings();
  if (const auto memory = scope_->Glance()) tally_.AddCgroupMemory(*memory, now.uptime);
}

void Job::PlanTexts(bool is_tick, HugeFaults huge_faults, GuardedReads& reads) {
  processes_.Absorb(sample_uptime_, is_tick,
                    Excess(huge_faults.after, std::exchange(huge_faults_, huge_faults.before)));
  processes_.WatchTopProcesses(events_, [this] { top_process_exited_ = true; });
  if (!identity_.complete()) identity_.Plan(groups_, processes_, reads);
  processes_.PlanViewing(sampled_, sample_uptime_, reads);
  // Untracked processes get no advice.
  if (layout_.scheduler() == kUntracked) return;
  need_evidence_.Plan(processes_.all(), memory_now_ ? memory_now_->levels.lazy_free_bytes : 0,
                      sample_uptime_, reads);
  runtimes_.Plan(processes_.all(), reads);
}

void Job::FinishSample(bool is_tick) {
  identity_.Absorb();
  processes_.AbsorbViewing();
  if (is_tick) viewing_ = std::exchange(asked_, {});
  if (!std::exchange(start_is_known_, true)) BackdateStart();
  UpdateSteps();
  if (processes_.lost_exits()) AddGap(v1::GAP_EXITS_LOST, *header_.mutable_provenance());
  NoteInterval();
  ProcessTotals totals = processes_.TakeTotals(sample_uptime_);
  totals.needs = need_evidence_.Absorb(processes_.all(), totals.io.value_or(ProcIo()).read_bytes,
                                       sample_uptime_);
  tally_.AddProcesses(std::move(totals), totals_uptime_);
  runtimes_.Absorb(processes_.all(), header_);
  tally_.UpdateRates(totals_uptime_, is_tick, /*has_new_io=*/true);
  progress_.Observe(tally_.start().wall, WallTimeAt(totals_uptime_), tally_.usage());
  processes_.incidents().Describe(tally_.usage(), processes_.all(), WallTimeAt(sample_uptime_),
                                  header_);
  if (sample_uptime_ >= survey_uptime_) TakeSurvey();
  record_ = nullptr;
  if (end_uptime_) return Close(std::min(totals_uptime_, scope_->latest_end_uptime()));

  bool has_tasks = false;
  uint64_t mapped_tmpfs_bytes = 0;
  for (const auto& [pid, process] : processes_.all()) {
    // cgroup v2 can list a process for a moment after it has exited.
    has_tasks =
        has_tasks || (!process.is_zombie() && process.shown() && process.samples_unlisted == 0);
    if (process.status) mapped_tmpfs_bytes += process.status->shared_bytes.value_or(0);
  }
  // On a node that it does not use, no exit announces the job's end.
  end_seen_ = !has_tasks && (end_seen_ || totals_readable_);
  // Elsewhere than beside the script, the next task may yet come.
  const bool is_abandoned = layout_.leaves_empty_cgroups() && header_.role() == v1::ROLE_LEADER;
  if (has_tasks || !(scope_->ending() || is_abandoned)) occupied_uptime_ = sample_uptime_;
  if (sample_uptime_ - occupied_uptime_ > kLeftoverSeconds) return Close(occupied_uptime_);
  outcome_ = {.reads = groups_.size() + processes_.all().size(),
              .is_tick = is_tick,
              .identified = identity_.complete(),
              .has_tasks = has_tasks,
              .tmpfs_bytes = tally_.activity().tmpfs_bytes(),
              .mapped_tmpfs_bytes = mapped_tmpfs_bytes};
  schedule_.AfterSample(outcome_, TakeSight(sample_uptime_));
}

void Job::NoteInterval() {
  v1::Provenance& provenance = *header_.mutable_provenance();
  provenance.set_interval_seconds(std::max(provenance.interval_seconds(), node_.interval_seconds));
  if (node_.is_over_budget) AddGap(v1::GAP_SAMPLED_LESS, provenance);
}

// Often at first, so that a short job has several looks.
void Job::TakeSurvey() {
  const v1::ProcessCensus census = TakeCensus(processes_.all(), sample_uptime_);
  v1::Survey look;
  look.set_looks(1);
  look.set_busy_threads(census.busy_threads());
  look.set_crowded_threads(census.crowded_threads());
  look.set_crowded_cpus(census.crowded_cpus());
  look.set_blocked(census.blocked());
  AddSurvey(look, *header_.mutable_survey());
  const double age = sample_uptime_ - tally_.start().uptime;
  survey_uptime_ = sample_uptime_ +
                   std::max(std::min(age / 2, kLongestSurveySeconds), 1.5 * node_.interval_seconds);
}

// A cgroup does not know its age, but it is at least as old as the job's oldest process.
void Job::BackdateStart() {
  double oldest = tally_.start().uptime;
  for (const auto& [pid, process] : processes_.all()) {
    if (process.stat) oldest = std::min(oldest, process.stat->start_uptime);
  }
  tally_.SetStart({.wall = WallTimeAt(oldest), .uptime = oldest});
}

void Job::UpdateSteps() {
  std::set<std::string> present;
  if (identity_.runs_script() && scope_->has_cgroups()) header_.set_role(v1::ROLE_LEADER);
  std::set<std::string> unrecorded;
  const auto note = [this](const Place& place, std::set<std::string>& steps) {
    header_.set_role(std::max(header_.role(), place.role));
    if (!place.step.empty()) steps.insert(place.step);
  };
  for (const ProcessGroup& group : groups_) note(*group.place, present);
  // A step can come and go between two samples, and the script's tells which node is the first.
  for (const Place& place : scope_->TakeNewPlaces()) note(place, unrecorded);
  unrecorded.insert(present.begin(), present.end());

  const double time = WallTimeAt(sample_uptime_);
  for (v1::Step& step : *header_.mutable_steps()) {
    unrecorded.erase(step.name());
    if (present.contains(step.name())) {
      step.clear_end_time();
    } else if (!step.has_end_time()) {
      step.set_end_time(time);
    }
  }
  for (const std::string& name : unrecorded) {
    if (header_.steps_size() == kMaxSteps) break;
    v1::Step& step = *header_.add_steps();
    step.set_name(name);
    step.set_start_time(time);
    if (!present.contains(name)) step.set_end_time(time);
  }
}

void Job::CloseWith(const WaitReport& report) {
  tally_.AddWaitReport(report, totals_uptime_);
  if (tally_.activity().process_count() > 0) {
    AddGap(v1::GAP_LEFT_RUNNING, *header_.mutable_provenance());
  }
  end_seen_ = true;
  Close(sample_uptime_);
}

void Job::Close(double end_uptime) {
  header_.set_closed(true);
  totals_uptime_ = end_uptime;
  for (v1::Step& step : *header_.mutable_steps()) {
    if (!step.has_end_time()) step.set_end_time(WallTimeAt(end_uptime));
  }
  // Without a cgroup's count, the source already says that the end may be missing.
  const bool never_measured = !tally_.usage().has_cpu_seconds();
  if (!end_seen_ && (tally_.has_cgroup_cpu() || never_measured)) {
    AddGap(v1::GAP_END_UNSEEN, *header_.mutable_provenance());
  }
  record_ = nullptr;
}

Tenant Job::AsTenant() {
  record_ = nullptr;
  return {.account = &equipment_,
          .scheduler = std::string(layout_.scheduler()),
          .job_id = identity_.job_id(),
          .claims = identity_.claims() ? &*identity_.claims() : nullptr,
          .start_time = tally_.start().wall,
          .cpu_seconds = tally_.usage().cpu_seconds(),
          .has_process = [this](pid_t pid) { return processes_.all().contains(pid); }};
}

SharedPart Job::Record() {
  if (record_ != nullptr) return record_;
  auto record = std::make_shared<PartRecord>();
  v1::Part& part = record->part;
  part = header_;
  identity_.Describe(part);
  part.set_start_time(tally_.start().wall);
  part.set_end_time(WallTimeAt(totals_uptime_));
  *part.mutable_usage() = tally_.usage();
  if (const std::optional<uint64_t> most = node_.machine.memory_bytes;
      most && part.usage().memory_peak_upper_bytes() > *most) {
    part.mutable_usage()->set_memory_peak_upper_bytes(
        std::max(*most, part.usage().memory_peak_bytes()));
    part.mutable_usage()->set_memory_need_bytes(
        std::min(part.usage().memory_need_bytes(), *most + part.usage().swap_peak_bytes()));
  }
  part.mutable_provenance()->MergeFrom(tally_.sources());
  if (tally_.timeline().series_size() > 0) *part.mutable_timeline() = tally_.timeline();
  equipment_.Describe(part);
  *part.mutable_progress() = progress_.progress();
  if (part.usage().has_cpu_seconds()) {
    if (!commands_) commands_ = processes_.Commands();
    *part.mutable_commands() = commands_->Rows(part.usage().cpu_seconds());
  }
  // A process's own figure can include files that it mapped between two samples.
  for (v1::Command& row : *part.mutable_commands()) {
    const uint64_t most = part.usage().memory_peak_bytes();
    if (most > 0 && row.memory_peak_bytes() > most) row.set_memory_peak_bytes(most);
  }
  if (!closed()) {
    *part.mutable_activity() = tally_.activity();
    if (sampled_.processes) {
      for (v1::Process& row : record->processes.emplace(processes_.Rows()))
        equipment_.Describe(row);
    }
    if (sampled_.census) record->census = TakeCensus(processes_.all(), sample_uptime_);
  }
  return record_ = std::move(record);
}

Job::Milestones Job::CurrentMilestones() const {
  return {.identified = identity_.knows_owner() && tally_.usage().has_cpu_seconds(),
          .ended_processes = processes_.ended_count(),
          .memory_peak_mib = tally_.usage().memory_peak_bytes() / kMiB,
          .oom_kills = tally_.usage().oom_kills(),
          .steps = header_.steps_size()};
}

bool Job::WantsCheckpoint(bool is_tick, size_t job_count) const {
  const Milestones now = CurrentMilestones();
  if (closed() || !is_resumable()) return false;
  if (now.identified != checkpointed_.identified) return true;
  if (!is_tick && !requested_) return false;
  if (!checkpoint_uptime_) return true;
  // The older the job, the smaller the share of it that a crash can cost.
  const double age = sample_uptime_ - tally_.start().uptime;
  const double cost = 0.1 * static_cast<double>(job_count - 1) +
                      0.002 * static_cast<double>(processes_.all().size());
  double wait = age / 10;
  if (now != checkpointed_) wait = requested_ ? age / 1000 : age / 100;
  return sample_uptime_ - *checkpoint_uptime_ >=
         std::min(kLongestCheckpointSeconds, std::max(wait, cost));
}

store::Checkpoint Job::TakeCheckpoint() {
  checkpoint_uptime_ = sample_uptime_;
  checkpointed_ = CurrentMilestones();
  store::Checkpoint checkpoint;
  *checkpoint.mutable_part() = Record()->part;
  tally_.Save(checkpoint);
  checkpoint.mutable_memory()->set_node_huge_faults(huge_faults_);
  scope_->Save(*checkpoint.mutable_scope());
  processes_.Save(*checkpoint.mutable_processes());
  return checkpoint;
}

}  // namespace jobtop
