#include "daemon/sampling/hang/stall_detector.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "model/progress.h"

namespace jobtop {
namespace {

constexpr double kShortestLookGapSeconds = 2;
constexpr double kLongestLookGapSeconds = 1800;
constexpr int kMostDoublingsOfGap = 2;
constexpr int kLivelySecondsThatEndStall = 5;
// MPI maps a fresh buffer for each large reduction, whereas a rank that waits touches no new pages.
// The kernel's NUMA balancing causes a few faults even then.
constexpr double kMostFaultsEachSecond = 200;

bool Overflows(uint64_t bytes, double uptime, TokenBucket& trickle) {
  if (bytes == 0) return false;
  trickle.Spend(0, uptime);  // This holds the bucket to its capacity, which `bytes` may exceed.
  return !trickle.TrySpend(static_cast<double>(bytes), uptime);
}

bool HasMoved(const JobLook::Process& before, const JobLook::Process& now, double seconds) {
  return (before.fingerprint && now.fingerprint && before.fingerprint != now.fingerprint) ||
         static_cast<double>(Excess(now.faults, before.faults)) > kMostFaultsEachSecond * seconds;
}

bool HasAnyProcessMoved(const JobLook& before, const JobLook& now, double seconds) {
  return std::ranges::any_of(now.processes, [&](const auto& entry) {
    const auto earlier = before.processes.find(entry.first);
    return earlier != before.processes.end() && HasMoved(earlier->second, entry.second, seconds);
  });
}

// Nothing at all may have changed in an idle job, because a job that only directs others or polls a
// server is healthy, and differs from a hung one in nothing else. Most of its processes must be
// known to be in the same call.
bool IdleJobStoodStill(const JobLook& before, const JobLook& now, double seconds) {
  const auto is_same = [seconds](const auto& earlier, const auto& later) {
    return earlier.first == later.first && !HasMoved(earlier.second, later.second, seconds);
  };
  const auto is_known = [](const JobLook& look) {
    const auto known = std::ranges::count_if(
        look.processes, [](const auto& entry) { return entry.second.fingerprint.has_value(); });
    return look.is_passive || look.processes.empty() || 2 * known > std::ssize(look.processes);
  };
  return !now.has_stopped_process && is_known(before) && is_known(now) &&
         std::ranges::equal(before.processes, now.processes, is_same);
}

// In a job that spins, only the ranks and the busy processes count, and not a loop beside them that
// reports on the job. Most of the busy ones must be known to be in the same call.
bool BusyJobStoodStill(const JobLook& before, const JobLook& now, double seconds) {
  size_t busy = 0;
  size_t proved = 0;
  for (const auto& [pid, process] : now.processes) {
    const auto earlier = before.processes.find(pid);
    const bool is_new = earlier == before.processes.end();
    const double cpu_seconds = process.cpu_seconds - (is_new ? 0 : earlier->second.cpu_seconds);
    // A rank that spins may get little CPU time on a crowded node.
    const bool is_busy = cpu_seconds >= (process.is_rank ? kIdleCpus / 5 : kIdleCpus) * seconds;
    if (!is_busy && (!process.is_rank || is_new)) continue;
    if (is_new || HasMoved(earlier->second, process, seconds)) return false;
    busy += is_busy ? 1 : 0;
    proved += is_busy && process.fingerprint && earlier->second.fingerprint ? 1 : 0;
  }
  return 2 * proved > busy;
}

}  // namespace

void StallDetector::Restore(const v1::Part& part) {
  if (part.progress().has_last_move_time()) last_move_time_ = part.progress().last_move_time();
  if (!part.progress().has_stalled_since_time()) return;
  stalled_since_time_ = part.progress().stalled_since_time();
  spun_ = spins_in_stall_ = part.progress().spins_in_stall();
  gpus_spin_in_stall_ = part.progress().gpus_spin_in_stall();
  // The first sample then shows what the job did while no daemon ran.
  last_signs_ = {.time = {.wall = part.end_time(), .uptime = 0}, .usage = part.usage()};
  cpu_seconds_ = part.usage().cpu_seconds();
}

bool StallDetector::ShowsProgress(const JobSigns& signs) {
  const double uptime = signs.time.uptime;
  const JobSigns last = last_signs_.value_or(JobSigns{.time = quiet_since_});
  if (cpu_time_.wall == 0) cpu_time_ = last.time;
  // Only a time from before a restart has no uptime.
  const double seconds =
      cpu_time_.uptime > 0 ? uptime - cpu_time_.uptime : signs.time.wall - cpu_time_.wall;
  if (seconds >= 1) {
    uses_cpu_ = signs.usage.cpu_seconds() - cpu_seconds_ >= kIdleCpus * seconds;
    cpu_time_ = signs.time;
    cpu_seconds_ = signs.usage.cpu_seconds();
  }
  const auto rise = [&](uint64_t (v1::Usage::*counter)() const) {
    return Excess((signs.usage.*counter)(), (last.usage.*counter)());
  };
  // Storage is counted in whole pages, so a heartbeat's writes to it exceed the smaller trickle.
  const bool reads = Overflows(rise(&v1::Usage::read_bytes) + rise(&v1::Usage::storage_read_bytes) +
                                   rise(&v1::Usage::storage_write_bytes),
                               uptime, reads_);
  const bool writes = Overflows(rise(&v1::Usage::write_bytes), uptime, writes_);
  const bool computes = signs.own_code_uptime
                            ? signs.own_code_uptime > last.own_code_uptime.value_or(0) &&
                                  !own_code_.TrySpend(1, uptime)
                            : uses_cpu_ && last.time.uptime > 0;
  const bool runs_commands = !uses_cpu_ && !(is_stuck() && spun_) && last.time.uptime > 0 &&
                             signs.ended_processes > last.ended_processes;
  return reads || writes || signs.gpu_is_busy || (!signs.gpus_spin && (computes || runs_commands));
}

void StallDetector::Observe(const JobSigns& signs, double hang_after_seconds) {
  hang_after_seconds_ = hang_after_seconds;
  if (ShowsProgress(signs)) {
    NoteProgress(signs.time);
    fruitless_looks_ = 0;
  }
  last_signs_ = signs;
  if (woke_uptime_ && (signs.time.uptime - *woke_uptime_ >= kKillGraceSeconds ||
                       lively_seconds_ >= kLivelySecondsThatEndStall)) {
    stalled_since_time_.reset();
    woke_uptime_.reset();
  }
}

void StallDetector::NoteProgress(Instant time) {
  if (is_stuck()) {
    woke_uptime_ = time.uptime;
    lively_seconds_ = 0;
  }
  if (woke_uptime_ && std::floor(time.uptime) > std::floor(quiet_since_.uptime)) ++lively_seconds_;
  quiet_since_ = time;
  last_look_.reset();
  look_uptime_ = 0;
  wants_burst_ = false;
}

bool StallDetector::WantsLook(double uptime) const {
  return last_signs_ && !wants_burst_ && uptime >= look_uptime_ &&
         uptime - quiet_since_.uptime >= hang_after_seconds_ / 2;
}

// A job that was found to move will probably be found so again, so it is looked at less often.
void StallDetector::BackOff(Instant time) {
  NoteProgress(time);
  fruitless_looks_ = std::min(fruitless_looks_ + 1, kMostDoublingsOfGap);
  look_uptime_ =
      time.uptime +
      std::ldexp(std::max(hang_after_seconds_ / 2, kShortestLookGapSeconds), fruitless_looks_);
}

void StallDetector::Confirm(double uptime) {
  if (!is_stuck()) stalled_since_time_ = quiet_since_.wall;
  gpus_spin_in_stall_ = gpus_spin();
  spins_in_stall_ = spun_ || gpus_spin_in_stall_;
  woke_uptime_.reset();
  // The job can go on unseen, so it is looked at again, the less often the longer it has stood.
  look_uptime_ = uptime + std::min(uptime - quiet_since_.uptime, kLongestLookGapSeconds);
}

bool StallDetector::AddLook(JobLook look) {
  const Instant time = look.time;
  if (time.uptime < quiet_since_.uptime) return false;
  look_uptime_ = time.uptime + std::max(hang_after_seconds_ / 2, kShortestLookGapSeconds);
  if (!last_look_) {
    last_look_ = std::move(look);
    return false;
  }
  const double seconds = time.uptime - last_look_->time.uptime;
  const bool spins = look.cpu_seconds - last_look_->cpu_seconds >= kIdleCpus * seconds;
  const bool stood_still =
      (gpus_spin() && !look.has_stopped_process) ||
      (!look.may_wait_for_gpu && (spins ? BusyJobStoodStill(*last_look_, look, seconds)
                                        : IdleJobStoodStill(*last_look_, look, seconds)));
  spun_ = spins;
  if (!stood_still) {
    if (HasAnyProcessMoved(*last_look_, look, seconds)) last_move_time_ = time.wall;
    BackOff(time);
  } else if (spins && !is_stuck() && !gpus_spin()) {
    wants_burst_ = true;
  } else {
    Confirm(time.uptime);
  }
  last_look_ = std::move(look);
  return stood_still;
}

void StallDetector::AddBurst(Instant time, bool is_only_waiting) {
  if (!std::exchange(wants_burst_, false)) return;
  if (is_only_waiting) return Confirm(time.uptime);
  std::optional<JobLook> look = std::exchange(last_look_, std::nullopt);
  BackOff(time);
  last_look_ = std::move(look);
}

}  // namespace jobtop
