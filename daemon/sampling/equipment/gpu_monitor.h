#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "collectors/gpu/gpu_status.h"
#include "common/clock.h"
#include "daemon/sampling/equipment/gpu_grants.h"
#include "daemon/sampling/equipment/gpu_reader.h"

namespace jobtop {

// Decides when the GPUs' driver is open, and for which cards, and credits jobs with what it reads.
// An open card keeps a prolog or an epilog from resetting or slicing it. So the driver is open only
// for jobs that have GPUs, and a job's cards are let go as soon as its script has exited.
//
// Only the sampling thread may use the monitor, and it never waits for the driver.
class GpuMonitor {
 public:
  GpuMonitor(const KernelRoots& roots, GpuFinder finder, std::shared_ptr<GpuStatus> status,
             double interval_seconds);

  // Adds a reading to `reads` if one is due. `jobs` must be all the jobs on the node.
  void Plan(const std::vector<MeteredJob>& jobs, Instant now, bool is_tick, GuardedReads& reads);

  // Credits the jobs with a reading, if one has finished.
  void Apply(const std::vector<MeteredJob>& jobs, Instant now);

 private:
  void UpdateHoldings(const std::vector<MeteredJob>& jobs, Instant now, bool is_tick);
  void LookForDevices(const MeteredJob& job, Instant now);
  std::optional<std::set<std::string>> CardsToKeepClosed(const std::vector<MeteredJob>& jobs,
                                                         double uptime);
  void MarkIfUnread(const MeteredJob& job);
  void HandleSilence(const std::vector<MeteredJob>& jobs, double uptime);
  void ApplyResult(const std::vector<MeteredJob>& jobs, Instant now);
  void ApplyOpening(const absl::StatusOr<std::vector<GpuReading>>& fresh,
                    const std::vector<MeteredJob>& jobs);

  const KernelRoots roots_;
  const std::shared_ptr<GpuStatus> status_;
  const double interval_seconds_;
  const bool has_foreign_pids_;
  GpuGrants grants_;
  bool has_driver_ = false;
  double driver_check_uptime_ = 0;

  std::shared_ptr<GpuReader> reader_;
  StuckCount stuck_;
  double replaced_uptime_ = 0;  // When the last reader was left behind.
  double planned_uptime_ = 0;
  double retry_uptime_ = 0;  // When to try again to open the driver, or 0 unless that has failed.

  // The last readings, and their time if the next can be compared with them.
  std::vector<GpuReading> gpus_;
  std::optional<double> read_uptime_;
  // Until when each card that a job has left is kept closed for the job's epilog.
  std::map<std::string, double> closed_for_epilog_;
};

}  // namespace jobtop
