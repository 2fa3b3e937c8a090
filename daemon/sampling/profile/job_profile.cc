#include "daemon/sampling/profile/job_profile.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace jobtop {
namespace {

// A job that has not said whether it wants a profile is sampled once it has used this much CPU
// time.
constexpr double kSecondsWithoutClaims = 0.25;
// If sampling begins before a job has used this much CPU time, the profile covers all of it.
constexpr double kSecondsOfWholeProfile = 2;

// A job is sampled half as often from this age on, and again each time that its age doubles.
constexpr double kYouthSeconds = 120;
// A job with more ranks than this is sampled half as often, and again for each factor of 4.
constexpr double kRanksOfSmallJob = 32;

constexpr double kBurstSeconds = 1;

// A process is really using a CPU if it takes this much of one.
constexpr double kBusyCpus = 0.05;

// What a read of a map is expected to cost, in seconds.
constexpr double kMapReadSeconds = 0.0005;

}  // namespace

void JobProfile::SetCpus(const std::vector<uint32_t>& cpus) {
  if (profiler_ == nullptr || cpus == cpus_) return;
  cpus_ = cpus;
  strays_ = profiler_->StraysOn(cpus_);
  if (is_on()) request_ = profiler_->clocks().Ask(cpus_, rung_);
}

bool JobProfile::IsWanted(const v1::Claims* claims) const {
  if (!profiler_->clocks().follows_requests()) return profiler_->clocks().size() > 0;
  if (claims != nullptr) return !claims->declines_profile();
  return figures_.usage().cpu_seconds() >= kSecondsWithoutClaims;
}

int JobProfile::RungFor(const Circumstances& circumstances, double uptime) const {
  const double age = circumstances.is_viewed ? 0 : uptime - figures_.start().uptime;
  int rung = SampleClocks::FastestRungFor(circumstances.interval_seconds);
  while (rung < kSlowestRung && (age >= std::ldexp(kYouthSeconds, rung) ||
                                 most_ranks_ > std::ldexp(kRanksOfSmallJob, 2 * rung)))
    ++rung;
  return rung;
}

void JobProfile::Steer(const Circumstances& circumstances, const TrackedProcesses& processes,
                       double uptime) {
  // A cgroup without processes may be a leftover.
  if (profiler_ == nullptr || (processes.empty() && !is_on())) return;
  SampleClocks& clocks = profiler_->clocks();
  if (!clocks.follows_requests() && fork_toll_.IsTooHigh(*proc_, figures_, clocks.size()))
    clocks.Close();
  if (!IsWanted(circumstances.claims)) {
    if (!is_on()) return;
    request_ = burst_request_ = nullptr;
    processes_.clear();
    profile_figures_ = {};
    return;
  }
  const int rung = RungFor(circumstances, uptime);
  if (!is_on()) Begin(processes, uptime);
  if (!is_on() || rung != rung_) request_ = clocks.Ask(cpus_, rung);
  rung_ = rung;
}

void JobProfile::Begin(const TrackedProcesses& processes, double uptime) {
  progress_uptime_ = unseen_uptime_ = uptime;
  strays_ = profiler_->StraysOn(cpus_);
  profile_figures_.Start(figures_.WallTimeAt(figures_.totals_uptime()));
  if (!was_restored_ && figures_.usage().cpu_seconds() < kSecondsOfWholeProfile) return;
  cpu_seconds_ = figures_.usage().cpu_seconds();
  for (const auto& [pid, process] : processes) starts_[pid] = CpuTimesOf(process);
}

void JobProfile::FollowProcesses(const TrackedProcesses& processes) {
  for (auto each = processes_.begin(); each != processes_.end();) {
    const auto tracked = processes.find(each->first);
    if (tracked != processes.end() && each->second.Is(tracked->second)) {
      ++each;
      continue;
    }
    Collect(each->second, each->second.Finish(ranks_));
    each = processes_.erase(each);
  }
  absl::erase_if(starts_, [&](const auto& entry) { return !processes.contains(entry.first); });
  for (const auto& [pid, process] : processes) {
    if (!process.shown() || !(process.inspection.rank || profiler_->HasUnclaimed(pid))) continue;
    const auto start = starts_.extract(pid);
    processes_.try_emplace(pid, *profiler_, pid, process,
                           start.empty() ? ProcessProfile::CpuTimes() : start.mapped());
  }
}

void JobProfile::PlanReads(const TrackedProcesses& processes, double uptime, GuardedReads& reads) {
  if (!is_on()) return;
  FollowProcesses(processes);
  for (auto& [pid, process] : processes_) {
    if (process.WantsMap(processes.at(pid), uptime) &&
        map_budget_.TrySpend(kMapReadSeconds, figures_.usage().cpu_seconds()))
      reads.Add(process.MakeMapRead(proc_), stuck_maps_);
  }
}

void JobProfile::Collect(ProfiledProcess& process, const CpuSplit& seconds) {
  const ProcessProfile::Counts counts = process.profile().TakeCounts();
  findings_.stretch.uses += seconds;
  findings_.stretch.samples += counts.samples;
  findings_.stretch.doubtful_seconds += counts.doubtful_seconds;
  // Where many processes share few CPUs, each has only a little of one.
  const double job_cpus = figures_.activity().cpu_percent() / 100;
  const double fair_cpus = job_cpus / static_cast<double>(processes_.size());
  if (job_cpus < kBusyCpus || process.cpus() < std::min(kBusyCpus, fair_cpus / 2)) return;
  if (counts.progress_samples + counts.burst_progress_samples > 0) findings_.has_progress = true;
  if (!burst_ || burst_->is_complete) return;
  burst_->samples += counts.burst_samples;
  burst_->progress_samples += counts.burst_progress_samples;
}

void JobProfile::Count(const TrackedProcesses& processes, double uptime) {
  if (!is_on()) return;
  for (auto& [pid, process] : processes_) {
    if (const double cost = process.ApplyMapRead(uptime); cost > kMapReadSeconds)
      map_budget_.Spend(cost - kMapReadSeconds, figures_.usage().cpu_seconds());
    Collect(process, process.Advance(processes.at(pid), uptime, ranks_));
    findings_.seconds_held_back += process.seconds_held_back();
    if (const std::optional<CpuSplit> shares = process.profile().RecentShares()) {
      findings_.cpus += shares->Times(process.cpus());
    } else {
      findings_.unsampled_cpus += process.cpus();
    }
    if (const std::optional<v1::Rank>& rank = process.rank())
      most_ranks_ = std::max({most_ranks_, rank->group_size(), rank->number()});
  }
  if (findings_.cpus.total() > 0 || findings_.unsampled_cpus < kBusyCpus)
    profile_figures_.SetCpus(findings_.cpus);
  AddFindings(uptime);
  if (!burst_ || uptime < due_uptime()) return;
  burst_request_ = nullptr;
  burst_->is_complete = true;
}

// Processes that come and go between two samples have no map. Their time counts as the program's or
// the kernel's, in the proportion of the samples on the job's CPUs that had no known process.
void JobProfile::CountUnseen(double uptime) {
  constexpr double kShortestSpanSeconds = 0.4;
  constexpr double kBusyUnseenCpus = 0.1;
  const double span = uptime - unseen_uptime_;
  if (span < kShortestSpanSeconds) return;
  unseen_uptime_ = uptime;
  const Profiler::Strays before = std::exchange(strays_, profiler_->StraysOn(cpus_));
  const uint64_t samples = strays_.samples - before.samples;
  const double seconds = unseen_seconds_ - findings_.seconds_held_back;
  if (seconds <= 0) return;
  unseen_seconds_ -= seconds;
  if (samples == 0 || seconds < kBusyUnseenCpus * span) return;
  findings_.has_progress = true;
  findings_.stretch.samples +=
      std::min(samples, static_cast<uint64_t>(seconds / SampleClocks::PeriodSeconds(rung_)));
  findings_.stretch.uses[CpuUse::kKernel] +=
      seconds * static_cast<double>(strays_.kernel_samples - before.kernel_samples) /
      static_cast<double>(samples);
}

void JobProfile::AddFindings(double uptime) {
  ProfileFigures::Stretch& stretch = findings_.stretch;
  stretch.end_time = figures_.WallTimeAt(figures_.totals_uptime());
  stretch.cpu_seconds = std::max(figures_.usage().cpu_seconds() - cpu_seconds_, 0.0);
  cpu_seconds_ += stretch.cpu_seconds;
  unseen_seconds_ += stretch.cpu_seconds - stretch.uses.total();
  CountUnseen(uptime);
  profile_figures_.Add(stretch);
  if (findings_.has_progress) progress_uptime_ = uptime;
  findings_ = {};
}

void JobProfile::Close() {
  if (!is_on()) return;
  for (auto& [pid, process] : processes_) Collect(process, process.Finish(ranks_));
  processes_.clear();
  AddFindings(figures_.totals_uptime());
  request_ = burst_request_ = nullptr;
}

bool JobProfile::StartBurst(double uptime) {
  if (!is_on() || !profiler_->clocks().follows_requests()) return false;
  burst_ = {.start_uptime = uptime};
  burst_request_ = profiler_->clocks().Ask(cpus_, kBurstRung);
  return true;
}

double JobProfile::due_uptime() const {
  return burst_ && burst_request_ != nullptr ? burst_->start_uptime + kBurstSeconds : INFINITY;
}

void JobProfile::Describe(v1::Part& part) const {
  profile_figures_.Describe(part);
  if (profile_figures_.is_known()) ranks_.Describe(part);
}

void JobProfile::Describe(v1::Process& row) const {
  if (!is_on() || !profile_figures_.is_known() || !row.has_cpu_percent()) return;
  const auto process = processes_.find(static_cast<pid_t>(row.pid()));
  const std::optional<CpuSplit> shares =
      process == processes_.end() ? std::nullopt : process->second.profile().RecentShares();
  // A process that uses next to no CPU time gets no samples, and cannot spend much of it waiting.
  if (shares || row.cpu_percent() < 1)
    row.set_waiting_percent(row.cpu_percent() *
                            std::min(shares.value_or(CpuSplit()).waiting(), 1.0));
}

void JobProfile::Restore(const store::Checkpoint& checkpoint) {
  was_restored_ = true;
  profile_figures_.Restore(checkpoint.part());
  ranks_.Restore(checkpoint);
}

}  // namespace jobtop
