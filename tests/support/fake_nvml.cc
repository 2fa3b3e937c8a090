// A stand-in for libnvidia-ml.so.1, with its ABI. Each line of the file $FAKE_NVML is a device:
//   PARENT MINOR UTILISATION WATTS GIB PID...
// PARENT is the line of a slice's card, or -1. A figure of -1 is not supported. Each process holds
// 1 GiB. While the file is empty, every call hangs. With $FAKE_NVML_SLOW, utilisation takes 0.2 s.
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

namespace {

constexpr int kNotSupported = 3;
constexpr int kNotFound = 6;
constexpr int kTooSmall = 7;

struct FakeDevice {
  int parent = 0, minor = 0, utilization = 0, watts = 0;
  uint64_t gib = 0;
  std::vector<unsigned> pids;
};

// A handle is a device's line, counted from 1.
using Handle = uintptr_t;

std::vector<FakeDevice> Devices() {
  std::vector<FakeDevice> devices;
  while (true) {
    std::ifstream file(secure_getenv("FAKE_NVML"));
    for (std::string line; std::getline(file, line);) {
      FakeDevice& device = devices.emplace_back();
      std::istringstream words(line);
      words >> device.parent >> device.minor >> device.utilization >> device.watts >> device.gib;
      for (unsigned pid = 0; words >> pid;) device.pids.push_back(pid);
    }
    if (!devices.empty()) return devices;
    usleep(50'000);
  }
}

FakeDevice At(Handle handle) { return Devices().at(handle - 1); }

// Those of handle 0 are the cards.
std::vector<Handle> Children(Handle parent) {
  std::vector<Handle> children;
  const std::vector<FakeDevice> devices = Devices();
  for (size_t i = 0; i < devices.size(); ++i) {
    if (devices[i].parent + 1 == static_cast<int>(parent)) children.push_back(i + 1);
  }
  return children;
}

int Child(Handle parent, unsigned index, Handle* child) {
  const std::vector<Handle> children = Children(parent);
  if (index >= children.size()) return kNotFound;
  *child = children[index];
  return 0;
}

int Give(int64_t value, unsigned* target) {
  if (value < 0) return kNotSupported;
  *target = static_cast<unsigned>(value);
  return 0;
}

int GiveText(const std::string& text, char* target, unsigned size) {
  return std::snprintf(target, size, "%s", text.c_str()) < static_cast<int>(size) ? 0 : kTooSmall;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the library's own names.
#pragma GCC visibility push(default)
extern "C" {

struct FakeProcessInfo {
  unsigned pid;
  uint64_t used_bytes;
  unsigned gpu_instance, compute_instance;
};

int nvmlInit_v2() { return 0; }
int nvmlShutdown() { return 0; }
int nvmlDeviceGetCount_v2(unsigned* count) { return Give(std::ssize(Children(0)), count); }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, Handle* card) { return Child(0, index, card); }
int nvmlDeviceGetMinorNumber(Handle card, unsigned* minor) { return Give(At(card).minor, minor); }
int nvmlDeviceGetMaxMigDeviceCount(Handle /*card*/, unsigned* count) { return Give(7, count); }
int nvmlDeviceGetMigDeviceHandleByIndex(Handle card, unsigned index, Handle* slice) {
  return Child(card, index, slice);
}
int nvmlDeviceGetMigMode(Handle card, unsigned* current, unsigned* pending) {
  *current = *pending = Children(card).empty() ? 0 : 1;
  return 0;
}
int nvmlDeviceGetUUID(Handle device, char* text, unsigned size) {
  return GiveText("GPU-" + std::to_string(device), text, size);
}
int nvmlDeviceGetName(Handle /*device*/, char* text, unsigned size) {
  return GiveText("Stand-in", text, size);
}
int nvmlDeviceGetUtilizationRates(Handle device, unsigned* rates) {
  if (secure_getenv("FAKE_NVML_SLOW") != nullptr) usleep(200'000);
  return Give(At(device).utilization, rates);
}
int nvmlDeviceGetPowerUsage(Handle card, unsigned* milliwatts) {
  return Give(int64_t{1000} * At(card).watts, milliwatts);
}

int nvmlDeviceGetMemoryInfo(Handle handle, uint64_t* total_free_used) {
  const FakeDevice device = At(handle);
  total_free_used[0] = device.gib << 30;
  total_free_used[2] = device.pids.size() << 30;
  total_free_used[1] = total_free_used[0] - total_free_used[2];
  return 0;
}

int nvmlDeviceGetComputeRunningProcesses_v3(Handle device, unsigned* count, FakeProcessInfo* list) {
  const std::vector<unsigned> pids = At(device).pids;
  const bool fits = pids.size() <= *count;
  *count = pids.size();
  if (!fits) return kTooSmall;
  std::ranges::transform(pids, list, [](unsigned pid) {
    return FakeProcessInfo{pid, uint64_t{1} << 30, UINT32_MAX, UINT32_MAX};
  });
  return 0;
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)
