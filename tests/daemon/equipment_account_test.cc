#include <gtest/gtest.h>

#include <optional>

#include "daemon/sampling/equipment/account.h"

namespace jobtop {
namespace {

// Returns the GPU of a job that has a process on it in the second of three samples.
v1::Gpu GpuOpenedOnceWith(std::optional<uint64_t> process_bytes) {
  GpuReading reading{.uuid = "GPU-1"};
  reading.memory_of_process.emplace();
  const GpuShare closed{.reading = &reading};
  const GpuShare open{
      .reading = &reading, .is_open = true, .memory_of_process = {{7, process_bytes}}};
  EquipmentAccount account;
  account.AddGpus({closed}, {.from = 0, .to = 1});
  account.AddGpus({open}, {.from = 1, .to = 2});
  account.AddGpus({closed}, {.from = 2, .to = 3});
  v1::Part part;
  account.Describe(part);
  return part.equipment().gpus(0);
}

TEST(EquipmentAccountTest, GpuMemoryPeakIsUnknownIfTheDriverNeverGaveIt) {
  EXPECT_EQ(GpuOpenedOnceWith(4096).memory_peak_bytes(), 4096);
  EXPECT_FALSE(GpuOpenedOnceWith(std::nullopt).has_memory_peak_bytes());
}

}  // namespace
}  // namespace jobtop
