#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "collectors/procfs/proc_fs.h"
#include "common/token_bucket.h"
#include "common/units.h"
#include "daemon/sampling/figures/job_figures.h"

namespace jobtop {

// What inherited clocks cost a job that starts many brief processes. The kernel copies every clock
// at each fork, which on 128 CPUs takes longer than the fork itself.
class ForkToll {
 public:
  // Returns true if the cost has exceeded 50 ms and 0.5% of the job's CPU time. Call it after each
  // sample.
  bool IsTooHigh(const ProcFs& proc, const JobFigures& figures, size_t clocks) {
    constexpr double kSecondsOfCopy = 3e-6;
    constexpr uint64_t kFewestFaultsOfProcess = 10;
    constexpr uint64_t kFewForks = 100;
    // Nothing counts the job's forks, but its unseen page faults and the node's forks bound them.
    const uint64_t most = Excess(figures.unseen_faults(), faults_) / kFewestFaultsOfProcess;
    if (node_forks_ && most < kFewForks) return false;
    faults_ = figures.unseen_faults();
    const uint64_t node_forks = proc.ReadForkCount().value_or(0);
    const uint64_t forks = std::min(most, Excess(node_forks, node_forks_.value_or(node_forks)));
    node_forks_ = node_forks;
    const double cpu_seconds = figures.usage().cpu_seconds();
    budget_.Spend(kSecondsOfCopy * static_cast<double>(forks * clocks), cpu_seconds);
    return budget_.UptimeWith(0) > cpu_seconds;
  }

 private:
  uint64_t faults_ = 0;
  std::optional<uint64_t> node_forks_;
  TokenBucket budget_{0.05, 0.005};  // Its clock is the job's CPU time.
};

}  // namespace jobtop
