#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "daemon/sampling/profile/process_profile.h"
#include "daemon/sampling/profile/sample_clocks.h"

namespace jobtop {

// Takes the samples of a node's clocks to the profiles of their processes. Only the sampling thread
// may use it.
class Profiler {
 public:
  // The samples of processes that had no profile, such as those that are too brief to be seen.
  struct Strays {
    uint64_t samples = 0;
    uint64_t kernel_samples = 0;
  };

  explicit Profiler(std::unique_ptr<SampleClocks> clocks) : clocks_(std::move(clocks)) {}

  SampleClocks& clocks() { return *clocks_; }

  // See SampleClocks.
  void Serve() { clocks_->Serve(route_); }
  double due_uptime() const { return clocks_->due_uptime(); }

  // Delivers the samples that have been taken. Call it before jobs list their processes.
  void Drain() { clocks_->Drain(route_); }

  // The samples of a process that has no profile are kept until ForgetUnclaimed, which is due once
  // all jobs have listed their processes.
  bool HasUnclaimed(pid_t pid) const { return unclaimed_.contains(pid); }
  void ForgetUnclaimed();

  // `profile` gets the process's kept samples at once, and its later ones until Release.
  void Claim(pid_t pid, ProcessProfile& profile);
  void Release(pid_t pid, const ProcessProfile& profile);

  // Returns the strays so far on `cpus`. No `cpus` means all.
  Strays StraysOn(const std::vector<uint32_t>& cpus) const;

 private:
  void Route(uint32_t cpu, const ClockSample& sample, double seconds);

  const std::unique_ptr<SampleClocks> clocks_;
  const SampleClocks::Visitor route_ = std::bind_front(&Profiler::Route, this);
  absl::flat_hash_map<pid_t, ProcessProfile*> profiles_;
  absl::flat_hash_map<pid_t, std::vector<KeptSample>> unclaimed_;
  size_t unclaimed_samples_ = 0;
  absl::flat_hash_map<uint32_t, Strays> strays_of_cpu_;
  Strays all_strays_;
};

}  // namespace jobtop
