#pragma once

#include <sys/types.h>

#include <cstdint>
#include <future>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "collectors/gpu/gpu_library.h"
#include "jobtop/v1/part.pb.h"
#include "jobtop/v1/process.pb.h"

namespace jobtop {

// The time between two readings of a source, on the wall clock.
struct TimeSpan {
  double from = 0;
  double to = 0;

  double seconds() const { return to - from; }
};

// The rise of each figure over a span of time, by NodeCounter::figure. A rise is empty if it cannot
// be known.
using Rises = std::map<std::string, std::optional<double>>;

// What one job had of one GPU over a span of time.
struct GpuShare {
  uint32_t index = 0;
  const GpuReading* reading = nullptr;
  bool is_open = false;  // The job has a process on the GPU.
  std::optional<double> utilization;
  std::optional<double> watts;
  std::map<pid_t, std::optional<uint64_t>> memory_of_process;
};

// What one part has used of the node's equipment: GPUs, networks, file systems and energy.
class EquipmentAccount {
 public:
  // The GPUs that the scheduler gave the job, and the state of the query for them.
  struct Allocation {
    std::vector<uint32_t> indices;
    std::future<absl::StatusOr<std::vector<uint32_t>>> answer;
    // The uptime at which to query the scheduler: 0 until that is planned, and infinite once there
    // is no more to ask.
    double query_uptime = 0;
    int queries = 0;
    // The job's environment is read once. The GPUs that it names hold until another job has one of
    // them.
    bool has_read_claims = false;
    bool is_from_claims = false;
  };

  void Restore(const v1::Part& part);
  // MarkPartial says that the figures miss some of the job's time. MarkShared says that the node's
  // counters include the work of others.
  void MarkPartial() { equipment_.set_partial(true); }
  void MarkShared() { equipment_.set_node_shared(true); }

  // Credits the job with `share` of the rises, from 0 to 1.
  void AddRises(const Rises& rises, double share, TimeSpan span);
  void AddGpus(const std::vector<GpuShare>& shares, TimeSpan span);

  // Forgets a GPU, because the scheduler's numbering proved not to be the driver's.
  void DropGpu(uint32_t index);
  bool HasOpened(uint32_t index) const;

  // Clears the current rates and levels, because a source has stopped answering.
  void ForgetLevels();

  // Takes the job's total CPU time, and returns its rise since the last call, or since the job's
  // start if that was seen.
  double AdvanceCpuSeconds(double total);

  void Describe(v1::Part& part) const;
  void Describe(v1::Process& process) const;

  Allocation& allocation() { return allocation_; }

 private:
  void AddMeter(const std::string& name, double amount, TimeSpan span);
  void AddLustreCalls(const std::string& name, double count);
  v1::Gpu& GpuOf(const GpuShare& share);

  v1::Equipment equipment_;
  v1::Timeline timeline_;
  std::map<pid_t, uint64_t> gpu_memory_of_process_;
  Allocation allocation_;
  double gpu_seconds_ = 0;
  std::optional<double> cpu_seconds_;
  bool lost_lustre_ = false;
};

}  // namespace jobtop
