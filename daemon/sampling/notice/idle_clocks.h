#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "jobtop/v1/part.pb.h"

namespace jobtop {

// Keeps since when a job has been idle on this node, and on each of its GPUs there. It judges means
// over windows of time, so that a heartbeat or a glance at the job does not count as work.
class IdleClocks {
 public:
  // What a sample says besides the part.
  struct Surroundings {
    double untracked_cpus = 0;  // The CPUs that the owner keeps busy outside every job.
    // Whether a process is stopped, or has been blocked in the kernel for a while. This is called
    // only at the end of a window.
    std::function<bool()> is_held_up;
  };

  // Call this with each sample of the part.
  void Observe(const v1::Part& part, const Surroundings& surroundings, double window_seconds);

  // Carries on from the events in an earlier daemon's checkpoint.
  void Restore(const v1::Part& part);

  std::optional<double> node_since_time() const { return node_since_time_; }

  // Returns one entry for each GPU that is idle.
  std::vector<double> GpuSinceTimes() const;

 private:
  struct GpuClock {
    double busy_seconds = 0;
    double held_seconds = 0;
    std::optional<double> since_time;
  };
  // The counters at the start of the window.
  struct Window {
    double time = 0;
    double cpu_seconds = 0;
    uint64_t bytes = 0;
  };

  static Window WindowFrom(const v1::Part& part);

  // Returns whether all the GPUs were idle.
  bool JudgeGpus(const v1::Part& part, double window_time);

  std::optional<Window> window_;
  double sample_time_ = 0;
  double untracked_cpu_seconds_ = 0;  // Within the window.
  std::optional<double> node_since_time_;
  std::map<std::string, GpuClock> gpus_;  // By UUID.
};

}  // namespace jobtop
