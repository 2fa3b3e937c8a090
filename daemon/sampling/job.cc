#include "daemon/sampling/job.h"

#include <algorithm>
#include <limits>
#include <set>

#include "model/merge.h"

namespace jobtop {
namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();
constexpr int kMaxSteps = 256;

// A job that is not yet identified is sampled again after these delays, doubling from one to the
// other, because a task is placed in its cgroup before it takes its user and its program.
constexpr double kFirstProbeSeconds = 0.002;
constexpr double kLastProbeSeconds = 1.1;

// Samples between ticks are rationed by the number of files that they read: this many at once, and
// then this many a second. A job that churns cannot make the daemon spin.
constexpr double kBurstOfReads = 4000;
constexpr double kReadsPerSecond = 400;

// Callers get a new sample if the last is older than this, for each process or place.
constexpr double kFreshSecondsPerRead = 0.0005;

// A scheduler can fail to remove one of a job's cgroups.
constexpr double kLeftoverSeconds = 10;

}  // namespace

Job::Job(FoundJob found, uint64_t sequence, Instant now, const NodeContext& node, Events& events)
    : node_(node),
      events_(events),
      scope_(std::move(found.scope)),
      identity_(*found.layout, std::move(found.name), node.proc),
      processes_(node.proc, *found.layout),
      start_(now),
      tally_(now.uptime),
      start_is_known_(found.start_seen),
      totals_uptime_(now.uptime),
      occupied_uptime_(now.uptime),
      due_uptime_(now.uptime),
      probe_delay_(kFirstProbeSeconds) {
  header_.set_node(node.name);
  header_.set_boot_id(node.machine.boot_id);
  header_.set_sequence(sequence);
  header_.mutable_provenance()->set_interval_seconds(node.interval_seconds);
  if (!found.start_seen) AddGap(v1::GAP_START_UNSEEN, *header_.mutable_provenance());

  v1::Resources& size = *header_.mutable_node_size();
  const Machine& machine = node.machine;
  if (!machine.online_cpus.empty()) size.set_cpus(machine.online_cpus.size());
  if (const auto cores = machine.CountCores(machine.online_cpus)) size.set_cores(*cores);
  if (machine.memory_bytes) size.set_memory_bytes(*machine.memory_bytes);
}

void Job::HandleNews(Instant now) {
  const JobScope::News news = scope_->TakeNews();
  const bool exited = std::exchange(top_process_exited_, false);
  if (scope_->ended()) return Close(now.uptime);
  if (exited || news.shrank) {
    ReadTotals(now);
    if (exited || totals_readable_) end_seen_ = totals_readable_;
  }
  if (news.grew) probe_delay_ = kFirstProbeSeconds;
  if (exited || news.shrank || news.grew) AskForSample(now.uptime);
}

// `work_done_until_` is when the reads so far would have been done at the rationed pace.
void Job::AskForSample(double uptime) {
  const double allowed = work_done_until_ - kBurstOfReads / kReadsPerSecond;
  due_uptime_ = std::min(due_uptime_, std::max(uptime, allowed));
}

void Job::Request(Instant now, bool with_processes) {
  if (with_processes) viewed_until_ = now.uptime + 1.5 * node_.interval_seconds;
  const double fresh_seconds =
      kFreshSecondsPerRead * static_cast<double>(groups_.size() + processes_.all().size());
  if ((with_processes && !has_rows_) || now.uptime - sample_uptime_ >= fresh_seconds) {
    due_uptime_ = now.uptime;
  }
}

void Job::ReadTotals(Instant now) {
  const CgroupReading reading = scope_->ReadTotals();
  tally_.AddCgroup(reading);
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

void Job::PlanCounters(Instant now, GuardedReads& reads) {
  sample_uptime_ = now.uptime;
  has_rows_ = now.uptime < viewed_until_;
  groups_ = scope_->ListGroups();
  processes_.Plan(groups_, {.rows = has_rows_, .memory = !tally_.has_cgroup_memory()}, reads);
}

void Job::PlanTexts(bool is_tick, GuardedReads& reads) {
  processes_.Absorb(sample_uptime_, is_tick);
  processes_.WatchTopProcesses(events_, [this] { top_process_exited_ = true; });
  if (!identity_.complete()) identity_.Plan(groups_, processes_, reads);
  processes_.PlanCommands(sample_uptime_, reads);
}

void Job::FinishSample(bool is_tick) {
  identity_.Absorb();
  processes_.AbsorbCommands();
  if (!std::exchange(start_is_known_, true)) BackdateStart();
  UpdateSteps();
  tally_.AddProcesses(processes_.Totals());
  tally_.UpdateRates(totals_uptime_, is_tick);
  record_ = nullptr;

  const bool has_tasks = std::ranges::any_of(processes_.all(), [](const auto& entry) {
    return entry.second.shown() && entry.second.samples_unlisted == 0;
  });
  if (has_tasks) end_seen_ = false;
  if (has_tasks || !scope_->ending()) occupied_uptime_ = sample_uptime_;
  if (sample_uptime_ - occupied_uptime_ > kLeftoverSeconds) return Close(occupied_uptime_);

  if (!is_tick) {
    const auto reads = static_cast<double>(groups_.size() + processes_.all().size());
    work_done_until_ = std::max(work_done_until_, sample_uptime_) + reads / kReadsPerSecond;
  }
  due_uptime_ = kNever;
  if (!identity_.complete() && probe_delay_ < kLastProbeSeconds) {
    AskForSample(sample_uptime_ + probe_delay_);
    probe_delay_ *= 2;
  }
}

// A cgroup does not know its age, but it is at least as old as the job's oldest process.
void Job::BackdateStart() {
  double oldest = start_.uptime;
  for (const auto& [pid, process] : processes_.all()) {
    if (process.stat) oldest = std::min(oldest, process.stat->start_uptime);
  }
  start_ = {.wall = WallTimeAt(oldest), .uptime = oldest};
  tally_.SetStart(oldest);
}

void Job::UpdateSteps() {
  std::set<std::string> present;
  for (const ProcessGroup& group : groups_) {
    header_.set_role(std::max(header_.role(), group.place->role));
    if (!group.place->step.empty()) present.insert(group.place->step);
  }
  const double time = WallTimeAt(sample_uptime_);
  for (v1::Step& step : *header_.mutable_steps()) {
    if (present.erase(step.name()) > 0) {
      step.clear_end_time();
    } else if (!step.has_end_time()) {
      step.set_end_time(time);
    }
  }
  for (const std::string& name : present) {
    if (header_.steps_size() == kMaxSteps) break;
    v1::Step& step = *header_.add_steps();
    step.set_name(name);
    step.set_start_time(time);
  }
}

void Job::CloseWith(const WaitReport& report) {
  tally_.AddWaitReport(report);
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
  due_uptime_ = kNever;
  record_ = nullptr;
}

SharedPart Job::Record() {
  if (record_ != nullptr) return record_;
  auto record = std::make_shared<PartRecord>();
  v1::Part& part = record->part;
  part = header_;
  identity_.Describe(part);
  part.set_start_time(start_.wall);
  part.set_end_time(WallTimeAt(totals_uptime_));
  *part.mutable_usage() = tally_.usage();
  part.mutable_provenance()->MergeFrom(tally_.sources());
  if (!closed()) {
    *part.mutable_activity() = tally_.activity();
    if (has_rows_) record->processes = processes_.Rows();
  }
  return record_ = std::move(record);
}

}  // namespace jobtop
