#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

#include <tuple>

#include "daemon/sampling/processes/tracked_process.h"
#include "jobtop/v1/part.pb.h"

namespace jobtop {

// Works out from the ends of a job's processes how its script ended, and which process the kernel
// killed for memory.
class ExitCauses {
 public:
  bool knows_script() const { return script_.has_value(); }

  // Takes `process` for the job's script, unless the script is known or this is an epilogue.
  // With `opens_pidfd`, the script's status can be known even if its exit record is lost.
  void OfferScript(pid_t pid, const TrackedProcess& process, bool opens_pidfd);

  // `is_top` is true if the scheduler started the process where scripts run. Such a process may be
  // a script that ended before a sample saw it.
  void NoteExit(const ProcessExit& exit, bool is_top);

  // Notes a process that has gone. Only one without an exit record is of interest here.
  void NoteGone(pid_t pid, const TrackedProcess& process);

  // Sets the part's script exit and first OOM kill, once they are known. Call it at the end of each
  // sample, whose wall-clock time is `time`.
  void Describe(const v1::Usage& usage, const TrackedProcesses& live, double time, v1::Part& part);

 private:
  // A process that the kernel may have killed. `killed` means that its exit record shows SIGKILL.
  struct Victim {
    bool killed = false;
    uint64_t bytes = 0;
    std::string name;

    bool operator<(const Victim& other) const {
      return std::tie(killed, bytes, name) < std::tie(other.killed, other.bytes, other.name);
    }
  };

  bool IsLikelyVictim(const v1::Usage& usage, const TrackedProcesses& live) const;

  std::optional<pid_t> script_;
  UniqueFd script_pidfd_;
  std::optional<uint32_t> script_status_;
  Victim victim_;
  Victim earlier_victim_;
  uint64_t gone_bytes_ = 0;  // The last sizes of the processes that went in this sample.
  uint64_t peak_bytes_ = 0;
  int samples_to_find_victim_ = 0;
};

}  // namespace jobtop
