#include "daemon/sampling/processes/exit_causes.h"

#include <algorithm>
#include <csignal>
#include <utility>

#include "absl/strings/match.h"
#include "common/units.h"
#include "daemon/runtime/pidfd.h"

namespace jobtop {
namespace {

// An epilogue runs where the script did, and would pass for a script that was too brief to be seen.
bool IsEpilogue(const std::string& name) { return absl::StrContains(name, "epil"); }

}  // namespace

void ExitCauses::OfferScript(pid_t pid, const TrackedProcess& process, bool opens_pidfd) {
  if (script_ || !process.stat || IsEpilogue(process.stat->name)) return;
  script_ = pid;
  if (opens_pidfd) script_pidfd_ = OpenPidfd(pid);
}

void ExitCauses::NoteExit(const ProcessExit& exit, bool is_top) {
  if (!script_ && is_top && !IsEpilogue(exit.name)) script_ = exit.pid;
  if (script_ == exit.pid && !script_status_) script_status_ = exit.wait_status;
  if (exit.wait_status == SIGKILL)
    victim_ =
        std::max(victim_, {.killed = true, .bytes = exit.high_water_bytes, .name = exit.name});
}

void ExitCauses::NoteGone(pid_t pid, const TrackedProcess& process) {
  if (script_ == pid && !script_status_ && script_pidfd_.valid())
    script_status_ = ReadWaitStatus(script_pidfd_);
  if (!process.shown() || !process.stat || process.lifecycle.has_exit_record()) return;
  // A process that still had its memory when it was read after the kill has survived that kill. But
  // a killed process keeps its memory until it next gets a CPU, and is then usually the largest.
  const bool was_dying =
      process.stat->state == 'R' && process.footprint.used_bytes > peak_bytes_ / 4;
  const bool lived_on = samples_to_find_victim_ > 0 && !process.is_zombie() && process.status &&
                        process.status->private_bytes && !was_dying;
  if (lived_on) return;
  gone_bytes_ += process.footprint.used_bytes;
  victim_ = std::max(victim_, {.bytes = process.footprint.used_bytes, .name = process.stat->name});
}

// The kernel kills the largest process. That may have come and gone between two samples, and then
// the shell that started it, and ended just after it, must not be taken for it.
bool ExitCauses::IsLikelyVictim(const v1::Usage& usage, const TrackedProcesses& live) const {
  constexpr uint64_t kLargestShellBytes = 8 * kMiB;
  uint64_t seen_bytes = std::max(gone_bytes_, victim_.bytes);
  for (const auto& [pid, process] : live) {
    if (process.footprint.used_bytes > 2 * victim_.bytes) return false;
    seen_bytes += process.footprint.used_bytes;
  }
  return victim_.bytes > kLargestShellBytes && seen_bytes >= usage.memory_peak_bytes() / 4;
}

void ExitCauses::Describe(const v1::Usage& usage, const TrackedProcesses& live, double time,
                          v1::Part& part) {
  if (script_status_ && !part.has_script_exit())
    part.mutable_script_exit()->set_wait_status(*script_status_);
  if (usage.oom_kills() > 0 && !part.has_first_oom_kill()) {
    part.mutable_first_oom_kill()->set_kill_time(time);
    samples_to_find_victim_ = 3;
  }
  // The count of kills and the process's end can show in different samples, in either order.
  if (samples_to_find_victim_ > 0) {
    --samples_to_find_victim_;
    victim_ = std::max(victim_, earlier_victim_);
    if (victim_.killed || IsLikelyVictim(usage, live)) {
      part.mutable_first_oom_kill()->set_command(victim_.name);
      part.mutable_first_oom_kill()->set_command_is_certain(victim_.killed);
    }
  }
  gone_bytes_ = 0;
  peak_bytes_ = usage.memory_peak_bytes();
  earlier_victim_ = std::exchange(victim_, {});
}

}  // namespace jobtop
