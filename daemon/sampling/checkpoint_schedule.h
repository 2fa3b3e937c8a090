#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "daemon/sampling/sample.h"

namespace jobtop {

// Decides when one job's checkpoint is worth writing again.
class CheckpointSchedule {
 public:
  // The things about a job that a restarted daemon could not find out again.
  struct Milestones {
    bool identified = false;  // The job's owner is known, and its CPU time has been measured.
    uint64_t ended_processes = 0;
    uint64_t memory_peak_mib = 0;
    uint64_t oom_kills = 0;
    int steps = 0;
    uint64_t event_changes = 0;

    bool operator==(const Milestones&) const = default;
  };

  // What the cost of checkpoints depends on.
  struct Load {
    size_t jobs_on_node = 0;
    size_t processes_of_job = 0;
  };

  // Whether to write a checkpoint just after `sample`, of a job that began at `start_uptime`.
  bool IsDue(const Sample& sample, double start_uptime, const Milestones& milestones,
             Load load) const;

  void NoteWritten(double uptime, const Milestones& milestones) {
    written_uptime_ = uptime;
    written_ = milestones;
  }

 private:
  std::optional<double> written_uptime_;
  Milestones written_;
};

}  // namespace jobtop
