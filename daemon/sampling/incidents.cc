#include "daemon/sampling/incidents.h"

#include <algorithm>
#include <csignal>
#include <utility>

#include "absl/strings/match.h"

namespace jobtop {
namespace {

// It takes the place of a script that was too brief to be seen.
bool IsEpilogue(const std::string& name) { return absl::StrContains(name, "epil"); }

}  // namespace

void Incidents::OfferScript(pid_t pid, const TrackedProcess& process) {
  if (!script_ && process.stat && !IsEpilogue(process.stat->name)) script_ = pid;
}

void Incidents::NoteExit(const ProcessExit& exit, bool is_top) {
  if (!script_ && is_top && !IsEpilogue(exit.name)) script_ = exit.pid;
  if (script_ == exit.pid && !script_status_) script_status_ = exit.wait_status;
  if (exit.wait_status == SIGKILL)
    victim_ = std::max(victim_, {.killed = true, .faults = exit.own.faults, .name = exit.name});
}

void Incidents::NoteGone(const TrackedProcess& process) {
  if (process.shown() && process.stat && !process.exit && !process.exited)
    victim_ = std::max(victim_, {.faults = process.stat->faults, .name = process.stat->name});
}

void Incidents::Describe(uint64_t oom_kills, double time, v1::Part& part) {
  if (script_status_ && !part.has_script_exit())
    part.mutable_script_exit()->set_wait_status(*script_status_);
  if (oom_kills > 0 && !part.has_first_oom_kill()) {
    part.mutable_first_oom_kill()->set_kill_time(time);
    samples_to_find_victim_ = 3;
  }
  // The counter and the process's end can show in different samples, in either order.
  if (samples_to_find_victim_ > 0) {
    --samples_to_find_victim_;
    victim_ = std::max(victim_, earlier_victim_);
    part.mutable_first_oom_kill()->set_command(victim_.name);
    part.mutable_first_oom_kill()->set_command_is_certain(victim_.killed);
  }
  earlier_victim_ = std::exchange(victim_, {});
}

}  // namespace jobtop
