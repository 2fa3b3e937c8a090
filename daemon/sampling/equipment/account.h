#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "daemon/sampling/equipment/gpu_holding.h"
#include "daemon/sampling/equipment/gpu_sharing.h"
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

// What one part has used of the node's equipment: GPUs, networks, file systems and energy.
class EquipmentAccount {
 public:
  void Restore(const v1::Part& part);
  // MarkPartial says that the figures miss some of the job's time. MarkShared says that the node's
  // counters include the work of others.
  void MarkPartial() { equipment_.set_partial(true); }
  void MarkShared() { equipment_.set_node_shared(true); }

  // Credits the job with `share` of the rises, from 0 to 1.
  void AddRises(const Rises& rises, double share, TimeSpan span);
  void AddGpus(const std::vector<GpuShare>& shares, TimeSpan span);

  // Says that the job has used no GPU in its first `seconds`, before any GPU was read for it.
  void NoteNoGpuUseFor(double seconds);

  // Records an error, if the job holds the GPU that has it.
  void AddGpuEvent(const GpuEvent& event, double time);

  // Forgets a GPU that has proved not to be the job's.
  void DropGpu(const std::string& uuid);
  bool HasOpened(const std::string& uuid) const;
  bool HasOpenedAny() const;

  // Says whether the job has GPUs of which nothing can be read.
  void SetUnreadGpus(bool has_some) { equipment_.set_has_unread_gpus(has_some); }

  // These clear the current rates, or the GPUs' current levels, because their source has stopped
  // answering.
  void ForgetRates();
  void ForgetGpuLevels();

  // Takes the job's total CPU time, and returns its rise since the last call, or since the job's
  // start if that was seen.
  double AdvanceCpuSeconds(double total) { return Advance(cpu_seconds_, total); }

  // Works as AdvanceCpuSeconds does, but is called at every tick, whatever equipment the node has.
  double AdvanceTickCpuSeconds(double total) { return Advance(tick_cpu_seconds_, total); }
  void AddNeighbourCpuSeconds(double seconds);

  void Describe(v1::Part& part) const;
  void Describe(v1::Process& process) const;

  GpuHolding& gpu_holding() { return gpu_holding_; }

 private:
  double Advance(std::optional<double>& last, double total) const;
  void AddMeter(const std::string& name, double amount, TimeSpan span);
  void AddLustreCalls(const std::string& name, double count);
  v1::Gpu& GpuOf(const GpuShare& share);

  v1::Equipment equipment_;
  v1::Timeline timeline_;
  std::map<pid_t, uint64_t> gpu_memory_of_process_;
  GpuHolding gpu_holding_;
  double gpu_seconds_ = 0;
  std::optional<double> cpu_seconds_;
  std::optional<double> tick_cpu_seconds_;
  std::optional<double> neighbour_cpu_seconds_;
  bool lost_lustre_ = false;
};

}  // namespace jobtop
