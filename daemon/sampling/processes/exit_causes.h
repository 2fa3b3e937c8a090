#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

#include <tuple>

#include "daemon/sampling/processes/tracked_process.h"
#include "jobtop/v1/part.pb.h"

namespace jobtop {

// Tells from the ends of a job's processes how its script ended, and what was killed for memory.
class ExitCauses {
 public:
  bool knows_script() const { return script_.has_value(); }

  // `process` is the script, if it is the first to be offered.
  void OfferScript(pid_t pid, const TrackedProcess& process);

  // `is_top` if the scheduler started it where scripts run, and it ended before it was seen.
  void NoteExit(const ProcessExit& exit, bool is_top);

  // For a process that went without an exit record.
  void NoteGone(const TrackedProcess& process);

  // At the end of each sample.
  void Describe(const v1::Usage& usage, const TrackedProcesses& live, double time, v1::Part& part);

 private:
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
  std::optional<uint32_t> script_status_;
  Victim victim_;
  Victim earlier_victim_;
  uint64_t gone_bytes_ = 0;  // The last sizes of the processes that went in this sample.
  uint64_t peak_bytes_ = 0;
  int samples_to_find_victim_ = 0;
};

}  // namespace jobtop
