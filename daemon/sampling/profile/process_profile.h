#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "daemon/sampling/profile/cpu_use.h"

namespace jobtop {

// A sample that waits to be classified, with its own copy of the stack.
class KeptSample {
 public:
  KeptSample(const ClockSample& sample, double seconds)
      : sample_(sample), stack_(sample.stack), seconds_(seconds) {}

  // The result is valid until this object moves.
  ClockSample sample() const {
    ClockSample whole = sample_;
    whole.stack = stack_;
    return whole;
  }
  double seconds() const { return seconds_; }

 private:
  ClockSample sample_;
  std::string stack_;
  double seconds_;
};

// How many samples of one process may wait. Its CPU time is known, so losing more only adds noise.
inline constexpr size_t kMaxKeptSamples = 32;

// Divides the CPU time of one process among its uses, in proportion to its samples.
class ProcessProfile {
 public:
  // What the kernel has counted for a process.
  struct CpuTimes {
    double seconds = 0;
    double system_seconds = 0;
    uint64_t moved_bytes = 0;  // Through read and write calls.
  };

  // The samples since the last TakeCounts.
  struct Counts {
    uint64_t samples = 0;
    uint64_t progress_samples = 0;
    // These two are from bursts, which the two above leave out.
    uint64_t burst_samples = 0;
    uint64_t burst_progress_samples = 0;
    // System time that was taken for waiting, but that the process's I/O could explain too.
    double doubtful_seconds = 0;
  };

  // Only CPU time beyond `start` is divided. Without `samples_kernel`, the process's system time is
  // divided by who makes system calls.
  ProcessProfile(CpuTimes start, bool samples_kernel)
      : divided_(start), samples_kernel_(samples_kernel) {}

  // `seconds` is the CPU time that the sample stands for, or 0 in a burst. A sample whose address
  // is not in the map is kept until the next SetMap.
  void Add(const ClockSample& sample, double seconds);
  size_t kept_samples() const { return kept_.size(); }

  // Classifies the kept samples. Those that are not in this map either count as the program's.
  void SetMap(CodeKinds map);
  void ForgetMap() { map_ = {}; }
  void ClassifyKept();

  // Returns the uses of the CPU time since the last call. They follow the samples since then, or
  // else the latest ones. Until there is a sample, the result is empty and the time is held back.
  CpuSplit Advance(CpuTimes now);
  double SecondsHeldBack(CpuTimes now) const {
    return std::max(now.seconds - divided_.seconds, 0.0);
  }

  // Estimates the uses of the time since the last Advance, for a process that has gone.
  CpuSplit Finish();

  Counts TakeCounts() { return std::exchange(counts_, {}); }

  // The shares of the uses over the last few dozen samples. Empty while there are too few.
  std::optional<CpuSplit> RecentShares() const;

 private:
  void Count(const SampleVerdict& verdict, double seconds);
  CpuUse BelievedUse(const SampleVerdict& verdict);
  CpuSplit DivideSystemTime(double seconds);

  CpuTimes divided_;
  const bool samples_kernel_;
  CodeKinds map_;
  std::vector<KeptSample> kept_;
  Counts counts_;
  CpuSplit fresh_;  // The seconds that the samples since the last Advance stand for.
  double fresh_samples_ = 0;
  CpuSplit latest_;  // The last of those that was not empty.
  CpuSplit recent_;  // Seconds, of which older ones fade.
  double recent_samples_ = 0;
  double stale_credit_ = 0;  // How many samples that may be stale can still count as waiting.

  // These three serve only without samples of the kernel.
  CpuSplit system_callers_;  // The samples that followed a system call, of which older ones fade.
  double waiting_credit_seconds_ = 0;  // How much system time those let waiting take.
  double system_share_ = 0;            // The share of system time at the last Advance.
};

}  // namespace jobtop
