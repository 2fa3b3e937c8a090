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
  // A slice's share of its card's power, from 0 to 1.
  double share_of_card = 1;
  std::optional<double> utilization;  // From 0 to 1.
  std::optional<uint64_t> memory_bytes;
  std::optional<uint64_t> memory_used_bytes;
  std::optional<double> card_watts;
  std::optional<double> card_joules;  // The card's energy since the driver was loaded.
  // The GPU's processes, each with its memory there if that is known. Empty if they cannot be
  // listed.
  std::optional<std::map<pid_t, std::optional<uint64_t>>> memory_of_process;
};

// A vendor's management library, which holds the driver open for as long as the object lives. Any
// call can hang. Only one thread may use it at a time. docs/recipes/gpu-vendor.md shows how to add
// a vendor.
class GpuLibrary {
 public:
  virtual ~GpuLibrary() = default;

  // Returns the same GPUs at every call, in order of their device files. Slices stand in place of
  // their card.
  virtual std::vector<GpuReading> Read() = 0;
};

// Opens the library of the first vendor that has GPUs on this node. Returns null if none has.
std::unique_ptr<GpuLibrary> OpenGpuLibrary();

}  // namespace jobtop
