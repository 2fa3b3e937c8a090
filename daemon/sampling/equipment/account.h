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

// The rise of each figure over a stretch. Empty where it cannot be known.
using Rises = std::map<std::string, std::optional<double>>;

// What one job had of one GPU over a stretch.
struct GpuShare {
  uint32_t index = 0;
  const GpuReading* reading = nullptr;
  bool is_open = false;  // The job has a process on it.
  std::optional<double> utilization;
  std::optional<double> watts;
  std::map<pid_t, std::optional<uint64_t>> memory_of_process;
};

// What one stay of a job has used of the node's equipment.
class EquipmentAccount {
 public:
  // What the scheduler says of the job's GPUs.
  struct Allocation {
    std::vector<uint32_t> indices;
    std::future<absl::StatusOr<std::vector<uint32_t>>> answer;
    double query_uptime = 0;  // 0 until it is planned, and infinite once there is no more to ask.
    int queries = 0;
    // The job's environment is read once. What it says holds until another job has one of the GPUs.
    bool has_read_claims = false;
    bool is_from_claims = false;
  };

  void Restore(const v1::Part& part);
  void MarkPartial() { equipment_.set_partial(true); }
  void MarkShared() { equipment_.set_node_shared(true); }

  // Credits it with `share` of the rises.
  void AddRises(const Rises& rises, double share, TimeSpan span);
  void AddGpus(const std::vector<GpuShare>& shares, TimeSpan span);

  // The scheduler's numbering proved not to be the driver's.
  void DropGpu(uint32_t index);
  bool HasOpened(uint32_t index) const;

  // A source has stopped answering.
  void ForgetLevels();

  // The CPU time since the last call, or since the job's start if that was seen.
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
