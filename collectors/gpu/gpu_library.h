#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace jobtop {

// A GPU or a slice of one, at one moment.
struct GpuReading {
  std::string uuid;
  std::string model;
  bool is_slice = false;
  double share_of_card = 1;
  std::optional<double> utilization;  // From 0 to 1.
  std::optional<uint64_t> memory_bytes;
  std::optional<uint64_t> memory_used_bytes;
  std::optional<double> card_watts;
  std::optional<double> card_joules;  // Since the driver was loaded.
  std::optional<std::map<pid_t, std::optional<uint64_t>>> memory_of_process;
};

// A maker's management library, for as long as it holds the driver open. Another maker, such as
// AMD, needs one more of these and a place in OpenGpuLibrary. Any call can hang. For one thread at
// a time.
class GpuLibrary {
 public:
  virtual ~GpuLibrary() = default;

  // Always the same GPUs, in order of their device files. Slices stand in place of their card.
  virtual std::vector<GpuReading> Read() = 0;
};

// Null if there is no library or no GPU.
std::unique_ptr<GpuLibrary> OpenGpuLibrary();

}  // namespace jobtop
