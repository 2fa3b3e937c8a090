#pragma once

#include <cstdint>
#include <optional>

#include "daemon/sampling/profile/cpu_use.h"
#include "jobtop/v1/part.pb.h"

namespace jobtop {

// The figures of a part that come from its profile. They only rise, and their sum stays within the
// CPU time that was profiled.
class ProfileFigures {
 public:
  // What was found since the last Add.
  struct Stretch {
    double end_time = 0;
    double cpu_seconds = 0;
    // The uses can be of time that an earlier stretch counted, or that a later one will.
    CpuSplit uses;
    uint64_t samples = 0;
    double doubtful_seconds = 0;  // How much of the uses may well be wrong.
  };

  // Sets the time at which the first stretch begins.
  void Start(double time) { end_time_ = time; }
  void Add(const Stretch& stretch);

  // Sets the CPUs that each use takes now.
  void SetCpus(const CpuSplit& cpus) { cpus_ = cpus; }

  // Whether there are enough samples, and little enough doubt, to say anything.
  bool is_known() const;

  // Adds to the part's usage, activity and timeline, which must have their other figures.
  void Describe(v1::Part& part) const;
  void Restore(const v1::Part& part);

 private:
  double cpu_seconds_ = 0;
  CpuSplit seconds_;  // This and the next leave out the program's own time, which is the rest.
  CpuSplit waiting_for_room_;
  uint64_t samples_ = 0;
  double doubtful_seconds_ = 0;
  std::optional<CpuSplit> cpus_;
  double end_time_ = 0;
  v1::Timeline timeline_;  // Only since the daemon started. JobFigures restores the rest.
  bool has_waited_ = false;
};

}  // namespace jobtop
