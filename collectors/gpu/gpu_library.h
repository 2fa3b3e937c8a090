#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "collectors/gpu/gpu_calls.h"
#include "collectors/paths.h"

namespace jobtop {

// What does not change about a GPU or a slice of one.
struct GpuIdentity {
  std::string uuid;
  std::string card;  // Names the card. Its slices have the same name here.
  std::string model;
  uint32_t device_number = 0;  // The N of /dev/nvidiaN or /dev/dri/renderDN.
  bool is_slice = false;
  double share_of_card = 1;  // Its share of its card's power, from 0 to 1.
  std::optional<uint64_t> memory_bytes;
  // The card's power limit. Empty also if the card's power says nothing of this GPU alone.
  std::optional<double> limit_watts;
};

struct GpuProcess {
  std::optional<uint64_t> memory_bytes;
  // The share of the time in which its kernels ran. It need only be known if the GPU has several
  // processes.
  std::optional<double> utilization;
  bool is_mps_client = false;  // The driver credits its work to the server of NVIDIA's MPS.
};
using GpuProcesses = std::map<pid_t, GpuProcess>;

// What the performance counters say of the inside of a GPU. The first four are shares.
struct GpuCounters {
  std::optional<double> sm_activity;
  std::optional<double> sm_occupancy;
  std::optional<double> tensor_activity;
  std::optional<double> memory_bandwidth;
  std::optional<double> nvlink_received_bytes_per_second;
  std::optional<double> nvlink_sent_bytes_per_second;
};

// The shares of the time for which a card lowered its clock, by cause.
struct GpuThrottling {
  std::optional<double> heat;
  std::optional<double> power;
  std::optional<double> supply;
};

// The figures of one GPU. Shares go from 0 to 1, and are means since the last reading wherever the
// driver can give those.
struct GpuReading {
  GpuIdentity identity;
  double uptime = 0;       // When the reading was taken. A library need not set this.
  bool is_closed = false;  // The library keeps away from the card, so there are no figures.
  bool is_lost = false;
  std::optional<double> utilization;  // The share of the time in which any kernel ran.
  std::optional<double> memory_busy;  // The share of the time in which memory was read or written.
  GpuCounters counters;
  GpuThrottling throttling;
  std::optional<double> clock_mhz;
  std::optional<uint64_t> memory_used_bytes;
  std::optional<double> card_watts;
  std::optional<double> card_joules;      // The card's energy since the driver was loaded.
  std::optional<GpuProcesses> processes;  // Empty if they cannot be listed.
};

// An error that the driver has reported for the GPU with this UUID.
struct GpuEvent {
  std::string uuid;
  uint32_t xid = 0;
};

// One vendor's way to read its GPUs. Any call can hang. Only one thread may use it at a time.
// docs/recipes/gpu-vendor.md shows how to add a vendor.
class GpuLibrary {
 public:
  virtual ~GpuLibrary() = default;

  // Opens the driver afresh, and lists the GPUs anew. An open card can be neither reset nor sliced,
  // so the `closed_cards` are not touched, and stay in the list as they last were. The error is
  // NotFound if the node has nothing of this vendor's.
  virtual absl::Status Attach(const std::set<std::string>& closed_cards) = 0;

  // Lets go of the driver, as the destructor also does.
  virtual void Detach() = 0;

  // Returns the same GPUs from one Attach to the next, in the order of the vendor's own tools.
  // Slices stand in place of their card.
  virtual std::vector<GpuReading> Read() = 0;

  // Returns the errors since the last call.
  virtual std::vector<GpuEvent> TakeEvents() { return {}; }
};

// Returns the library of the first vendor that has GPUs on this node, attached to all of them. It
// makes its calls through `calls`. The error is NotFound only if no vendor's driver is installed.
absl::StatusOr<std::unique_ptr<GpuLibrary>> OpenGpuLibrary(const KernelRoots& roots,
                                                           const std::shared_ptr<GpuCalls>& calls);

}  // namespace jobtop
