#include "daemon/sampling/hang/hang_watch.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "common/text.h"
#include "daemon/sampling/hang/stack_trimming.h"
#include "model/gpu_use.h"
#include "model/stall.h"
#include "schedulers/ranks.h"

namespace jobtop {
namespace {

bool DoesGpuWork(const v1::Gpu& gpu) { return IsBusyNow(gpu) && !gpu.spins(); }

// A GPU that the job was given but has never opened takes no part in its work.
bool DoAllGpusSpin(const v1::Equipment& equipment) {
  const auto spins_or_is_unused = [](const v1::Gpu& gpu) {
    return gpu.spins() || !gpu.was_opened();
  };
  return std::ranges::any_of(equipment.gpus(), &v1::Gpu::spins) &&
         std::ranges::all_of(equipment.gpus(), spins_or_is_unused);
}

// A suspended job is stopped by a signal or frozen. A frozen process sleeps in the freezer
// (kernel/cgroup/freezer.c), which kernels name in different ways.
bool IsStoppedOrFrozen(const v1::Process& process) {
  const std::string& channel = process.wait_channel();
  return process.state() == "T" || process.state() == "t" || channel == "do_freezer_trap" ||
         channel == "get_signal" || channel.ends_with("refrigerator");
}

// Whether the job runs nothing on the node, or only a session that waits for its user.
bool IsPassive(const PartRecord& record, const std::vector<v1::Process>& processes) {
  return std::ranges::all_of(processes, [&record](const v1::Process& process) {
    return process.state() == "Z" || process.login() ||
           (IsShell(process.name()) && record.part.role() != v1::ROLE_LEADER);
  });
}

JobLook LookAt(const HangWatch::Findings& findings, const std::vector<v1::Process>& rows) {
  JobLook look{.time = findings.time, .cpu_seconds = findings.record->part.usage().cpu_seconds()};
  for (const v1::Process& row : rows) {
    const auto tracked = findings.processes.find(static_cast<pid_t>(row.pid()));
    // Somebody who logs in to look at a hung job does not bring it to life.
    if (tracked == findings.processes.end() || row.state() == "Z" || row.login()) continue;
    look.has_stopped_process |= IsStoppedOrFrozen(row);
    if (StartsRanks(row.name())) continue;
    look.processes[row.pid()] = {.cpu_seconds = row.cpu_seconds(),
                                 .faults = tracked->second.own.faults,
                                 .is_rank = row.has_rank()};
  }
  return look;
}

bool MayWaitForGpu(const v1::Part& part, const v1::Stacks& stacks) {
  const auto& gpus = part.equipment().gpus();
  if (!gpus.empty()) return !std::ranges::all_of(gpus, &v1::Gpu::has_utilization_percent);
  return std::ranges::any_of(stacks.groups(), [](const v1::StackGroup& group) {
    return std::ranges::count(group.frames(), v1::CODE_KIND_GPU, &v1::Frame::kind) > 0;
  });
}

}  // namespace

void HangWatch::Restore(const v1::Part& part) {
  detector_.Restore(part);
  stalled_since_time_ = detector_.stalled_since_time();
  UpdateTimes(part);
  for (const v1::Stacks& stacks : part.kept_stacks()) {
    if (stacks.reason() == v1::STACK_REASON_HANG) hang_stacks_ = stacks;
    if (stacks.reason() != v1::STACK_REASON_TIME_LIMIT) continue;
    limit_stacks_ = stacks;
    limits_.Restore(stacks.take_time(), times_);
  }
}

void HangWatch::UpdateTimes(const v1::Part& part) {
  is_declined_ = part.claims().declines_profile();
  times_ = {.interval_seconds = part.provenance().interval_seconds()};
  if (part.scheduler() == "run") return;
  // A part that only visits the node mostly begins with the job's first step.
  times_.start = part.start_time();
  // The scheduler's answer is the newer one, if the limit has been changed.
  if (context_.find_limit_time) times_.limit = context_.find_limit_time(part);
  if (!times_.limit && part.claims().has_limit_time()) times_.limit = part.claims().limit_time();
}

LimitSchedule::Times HangWatch::TimesAt(double now) const {
  LimitSchedule::Times times = times_;
  times.now = now;
  return times;
}

bool HangWatch::WantsLook(double uptime) const {
  return is_on() && detector_.WantsLook(uptime) && !context_.stacks->is_crowded();
}

bool HangWatch::WantsProcesses(Instant now) const {
  return is_on() && !taking_ && (WantsLook(now.uptime) || limits_.DueLimit(TimesAt(now.wall)));
}

// Stacks no longer say where a job is once one of their ranks has ended.
void HangWatch::NoticeExits(const Findings& findings) {
  const JobLook* look = detector_.last_look();
  if (std::exchange(ended_processes_, findings.ended_processes) == findings.ended_processes ||
      look == nullptr)
    return;
  const auto has_gone = [&findings](const auto& entry) {
    return entry.second.is_rank && entry.second.cpu_seconds >= 1 &&
           !findings.processes.contains(static_cast<pid_t>(entry.first));
  };
  if (std::ranges::any_of(look->processes, has_gone)) detector_.NoteProgress(findings.time);
}

void HangWatch::StartTaking(const Findings& findings) {
  constexpr int kMostRankWaits = 2;
  const PartRecord& record = *findings.record;
  if (!record.processes || (record.awaits_ranks && ++rank_waits_ <= kMostRankWaits)) return;
  rank_waits_ = 0;
  Taking taking;
  if (const std::optional<double> limit = limits_.DueLimit(TimesAt(findings.time.wall))) {
    limits_.NoteTaken(*limit);
    taking.is_for_limit = true;
  }
  const bool is_passive = IsPassive(record, *record.processes);
  if (WantsLook(findings.time.uptime)) {
    taking.look = LookAt(findings, *record.processes);
    // A node on which the job runs nothing must not keep the others from counting as stalled. A
    // step that only waits for its user is no stall at all.
    if (is_passive && record.part.role() != v1::ROLE_MEMBER) {
      detector_.NoteProgress(findings.time);
      return;
    }
  }
  if (!is_passive) {
    taking.order = context_.stacks->Add(findings.record, /*is_urgent=*/taking.is_for_limit);
    taking_ = std::move(taking);
  } else if (taking.look) {
    taking.look->is_passive = true;
    looked_stacks_.reset();
    detector_.AddLook(*std::move(taking.look));
  }
}

// Returns whether the stacks for the time limit have changed.
bool HangWatch::FinishTaking() {
  if (!taking_ || !taking_->order->is_done) return false;
  Taking taking = *std::move(taking_);
  taking_.reset();
  if (!taking.order->taken.ok() && !std::exchange(has_logged_failure_, true)) {
    spdlog::warn("cannot take the stacks of job {}, so a hang of it can go unnoticed: {}",
                 EscapeForTerminal(taking.order->record->part.job_id()),
                 EscapeForTerminal(taking.order->taken.status().message()));
  }
  const TakenStacks taken = taking.order->taken.value_or(TakenStacks());
  const bool has_stacks = !taken.stacks.groups().empty();
  if (taking.look) {
    for (auto& [pid, process] : taking.look->processes) {
      const auto found = taken.fingerprints.find(pid);
      if (found != taken.fingerprints.end()) process.fingerprint = found->second;
    }
    taking.look->may_wait_for_gpu = MayWaitForGpu(taking.order->record->part, taken.stacks);
    looked_stacks_.reset();
    if (detector_.AddLook(*std::move(taking.look)) && has_stacks)
      looked_stacks_ = TrimmedForKeeping(taken.stacks, v1::STACK_REASON_HANG);
  }
  if (!taking.is_for_limit || !has_stacks) return false;
  limit_stacks_ = TrimmedForKeeping(taken.stacks, v1::STACK_REASON_TIME_LIMIT);
  return true;
}

void HangWatch::ServeBurst(Instant time) {
  constexpr uint64_t kFewestBurstSamples = 20;
  const std::optional<JobProfile::Burst>& burst = profile_.last_burst();
  if (!detector_.wants_burst() || !profile_.is_on()) {
    awaits_burst_ = false;
    detector_.AddBurst(time, /*is_only_waiting=*/false);
  } else if (!awaits_burst_) {
    awaits_burst_ = profile_.StartBurst(time.uptime);
    // The clocks of `jobtop run` have one rate, so their usual samples have to do.
    if (!awaits_burst_) detector_.AddBurst(time, /*is_only_waiting=*/true);
  } else if (burst && burst->is_complete) {
    awaits_burst_ = false;
    detector_.AddBurst(time, burst->samples >= kFewestBurstSamples && burst->progress_samples == 0);
  }
}

bool HangWatch::AfterSample(const Findings& findings) {
  const v1::Part& part = findings.record->part;
  UpdateTimes(part);
  detector_.Observe({.time = findings.time,
                     .usage = part.usage(),
                     .ended_processes = findings.ended_processes,
                     .gpu_is_busy = std::ranges::any_of(part.equipment().gpus(), DoesGpuWork),
                     .gpus_spin = DoAllGpusSpin(part.equipment()),
                     .own_code_uptime = profile_.progress_uptime()},
                    context_.hang_after_seconds);
  // Nothing can be said of a job whose I/O may not be read.
  if (!part.usage().has_read_bytes() && part.activity().process_count() > 0)
    detector_.NoteProgress(findings.time);
  NoticeExits(findings);
  bool has_changed = FinishTaking();
  if (WantsProcesses(findings.time)) StartTaking(findings);
  ServeBurst(findings.time);

  const bool is_new_stall = detector_.stalled_since_time() != stalled_since_time_;
  if (is_new_stall) hang_stacks_.reset();
  stalled_since_time_ = detector_.stalled_since_time();
  if (detector_.is_stuck() && !hang_stacks_ && looked_stacks_) {
    hang_stacks_ = std::exchange(looked_stacks_, std::nullopt);
    has_changed = true;
  }
  if (limit_stacks_ && limits_.HasOutlivedLimit(findings.time.wall)) {
    limit_stacks_.reset();
    has_changed = true;
  }
  return has_changed || is_new_stall;
}

void HangWatch::Close(const v1::Part& part) {
  FinishTaking();
  taking_.reset();
  if (!limits_.MayHaveTimedOut(part.end_time())) limit_stacks_.reset();
  // A script that is killed at its limit can exit with 0 too.
  if (part.has_script_exit() && part.script_exit().wait_status() == 0 && !limit_stacks_) {
    hang_stacks_.reset();
    stalled_since_time_.reset();
  }
}

void HangWatch::Describe(v1::Part& part) const {
  if (stalled_since_time_) {
    part.mutable_progress()->set_stalled_since_time(*stalled_since_time_);
    part.mutable_progress()->set_spins_in_stall(detector_.spins_in_stall());
    part.mutable_progress()->set_gpus_spin_in_stall(detector_.gpus_spin_in_stall());
  }
  if (const std::optional<double> time = detector_.last_move_time())
    part.mutable_progress()->set_last_move_time(*time);
  if (hang_stacks_) *part.add_kept_stacks() = *hang_stacks_;
  if (limit_stacks_) *part.add_kept_stacks() = *limit_stacks_;
  part.set_stacks_were_kept(!part.kept_stacks().empty());
}

}  // namespace jobtop
