#pragma once

#include <functional>
#include <random>
#include <string>
#include <vector>

#include "common/clock.h"
#include "common/worker_pool.h"
#include "daemon/sampling/equipment/source.h"

namespace jobtop {

// What the node's scheduler can say about GPUs. `find` and `numbers_by_device_file` run on other
// threads, and must own all that they touch. The other two must not block.
struct GpuFinder {
  // Whether the scheduler can name a job's GPUs.
  std::function<bool(const std::string& scheduler)> can_find;
  // Asks for the indices of this node's GPUs that a job was given.
  std::function<absl::StatusOr<std::vector<uint32_t>>(const std::string& scheduler,
                                                      const std::string& job_id)>
      find;
  // Whether those indices follow the device files, and not the PCI bus.
  std::function<bool(const std::string& scheduler)> numbers_by_device_file;
  // For the other schedulers: whether the job has GPUs, or this node will never learn if it has.
  std::function<bool(const std::string& job_id)> may_have_gpus;
  // Each node waits a random share of this, so that a large job's nodes do not all ask at once.
  double spread_seconds = 0;
};

// Learns which GPUs jobs were given, without the GPUs' driver: from a job's environment if that
// says, and else from the scheduler, on another thread.
class GpuGrants {
 public:
  explicit GpuGrants(GpuFinder finder) : finder_(std::move(finder)) {}

  const GpuFinder& finder() const { return finder_; }

  // Updates the GpuHolding of each job. The scheduler is asked only if `has_driver`.
  void Update(const std::vector<MeteredJob>& jobs, bool has_driver, Instant now);

 private:
  void Query(const MeteredJob& job, double uptime);

  const GpuFinder finder_;
  std::minstd_rand random_{std::random_device()()};
  WorkerPool query_pool_{2};
};

}  // namespace jobtop
