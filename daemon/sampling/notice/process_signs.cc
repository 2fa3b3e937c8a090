#include "daemon/sampling/notice/process_signs.h"

#include "model/commands.h"

namespace jobtop {

bool IsHeldUp(const TrackedProcesses& processes, double uptime) {
  constexpr double kBlockedSeconds = 2;
  for (const auto& [pid, process] : processes) {
    if (!process.shown() || process.is_zombie()) continue;
    const char state = process.ShownState();
    if (state == 'T' || (state == 'D' && uptime - process.ran_uptime >= kBlockedSeconds))
      return true;
  }
  return false;
}

std::vector<std::string> NamesOfSurvivors(const TrackedProcesses& processes, const ProcFs& proc,
                                          uid_t owner) {
  std::vector<std::string> names;
  for (const auto& [pid, process] : processes) {
    if (!process.stat || process.helper || process.is_zombie() || !process.lifecycle.is_listed() ||
        IsOwnHook(process.stat->name, process.stat->cpu_seconds))
      continue;
    const std::optional<ProcStatus> status = proc.ReadStatus(pid);
    if (status && status->real_uid == owner && status->rss_bytes && !proc.HasPendingSignal(pid))
      names.push_back(process.stat->name);
  }
  return names;
}

}  // namespace jobtop
