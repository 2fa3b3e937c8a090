// A stand-in for libnvidia-ml.so.1, with its ABI. Each line of the file $FAKE_NVML is a device:
//
//   PARENT MINOR UTILISATION WATTS GIB [PID[:UTILISATION]...] [KEY=VALUE...]
//
// PARENT is the line of a slice's card, or -1. A figure of -1 is not supported. The keys are:
//
//   sm occupancy tensor dram   Percentages. Only a device with `sm` has performance counters.
//   nvlink                     MiB/s in each direction.
//   limit mhz reasons          The power limit in watts, the clock, and the mask of throttling.
//   memory_busy                The percentage of the time in which memory is in use.
//   each                       The GiB that each process holds. The default is 1.
//   period                     The device works only in the first half of each such period, in
//                              seconds of the wall clock, and draws 100 W in the second.
//   xid                        An error, which is reported once.
//   lost                       With 1, the card has fallen off the bus.
//   fail hang                  The name of a function that fails, or hangs while the key is there.
//
// While the file is empty, every call hangs. With $FAKE_NVML_SLOW, utilisation takes 0.2 s.
// $FAKE_NVML.log gets a line when a card is opened, and when the library is shut down. With
// OLD_DRIVER defined, the functions of newer drivers are missing.
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>
#include <set>
#include <span>
#include <sstream>
#include <string>
#include <vector>

namespace {

constexpr int kUninitialized = 1;
constexpr int kNotSupported = 3;
constexpr int kNotFound = 6;
constexpr int kTooSmall = 7;
constexpr int kTimeout = 10;
constexpr int kLost = 15;
constexpr int kUnknown = 999;
constexpr double kSampleSeconds = 1.0 / 6;

double Now() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

struct FakeDevice {
  int parent = 0, minor = 0, utilization = 0, watts = 0;
  uint64_t gib = 0;
  std::map<unsigned, unsigned> utilization_of_pid;
  std::map<std::string, std::string> keys;

  double Number(const std::string& key, double otherwise = -1) const {
    return keys.contains(key) ? std::stod(keys.at(key)) : otherwise;
  }

  // The share of the time between two moments in which the device worked.
  double Duty(double from, double to) const {
    const double period = Number("period");
    const auto worked_until = [period](double time) {
      return std::floor(time / period) * period / 2 + std::min(std::fmod(time, period), period / 2);
    };
    return period < 0 ? 1 : (worked_until(to) - worked_until(from)) / (to - from);
  }

  int64_t UtilizationAt(double time) const {
    return utilization < 0 ? -1 : std::lround(utilization * Duty(time - kSampleSeconds, time));
  }
  double MeanWatts(double from, double to) const { return 100 + (watts - 100) * Duty(from, to); }
};

// A handle is a device's line, counted from 1.
using Handle = uintptr_t;

int opened = 0;

void Log(const std::string& line) {
  std::ofstream(secure_getenv("FAKE_NVML") + std::string(".log"), std::ios::app) << line << "\n";
}

FakeDevice ParseDevice(const std::string& line) {
  FakeDevice device;
  std::istringstream words(line);
  words >> device.parent >> device.minor >> device.utilization >> device.watts >> device.gib;
  for (std::string word; words >> word;) {
    if (const size_t equals = word.find('='); equals != std::string::npos) {
      device.keys[word.substr(0, equals)] = word.substr(equals + 1);
    } else {
      const size_t colon = word.find(':');
      device.utilization_of_pid[std::stoul(word)] =
          colon == std::string::npos ? 0 : std::stoul(word.substr(colon + 1));
    }
  }
  return device;
}

std::vector<FakeDevice> Devices() {
  std::vector<FakeDevice> devices;
  while (true) {
    std::ifstream file(secure_getenv("FAKE_NVML"));
    for (std::string line; std::getline(file, line);) devices.push_back(ParseDevice(line));
    if (!devices.empty()) return devices;
    usleep(50'000);
  }
}

// Runs `body` on the device, unless the device is to fail or hang in this function.
template <typename Body>
int With(Handle handle, const std::string& function, Body body) {
  for (; opened > 0; usleep(50'000)) {
    const std::vector<FakeDevice> devices = Devices();
    if (handle > devices.size()) return kNotFound;
    FakeDevice device = devices[handle - 1];
    if (device.Number("lost") == 1) return kLost;
    if (device.keys["fail"] == function) return kUnknown;
    if (device.keys["hang"] != function) return body(device);
  }
  return kUninitialized;
}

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

template <typename T, typename Value>
int Give(Value value, T* target) {
  if (value < 0) return kNotSupported;
  *target = static_cast<T>(value);
  return 0;
}

int GiveText(const std::string& text, char* target, unsigned size) {
  return std::snprintf(target, size, "%s", text.c_str()) < static_cast<int>(size) ? 0 : kTooSmall;
}

template <typename Entry>
int GiveList(const std::vector<Entry>& entries, unsigned* count, Entry* list) {
  const bool fits = entries.size() <= *count;
  *count = entries.size();
  if (fits) std::ranges::copy(entries, list);
  return fits ? 0 : kTooSmall;
}

uint64_t Microseconds(double time) { return static_cast<uint64_t>(1e6 * time); }

uint64_t BytesOfEach(const FakeDevice& device) {
  return static_cast<uint64_t>(device.Number("each", 1) * (1 << 30));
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
struct FakeSample {
  uint64_t microseconds;
  uint64_t value;
};
struct FakeProcessSample {
  unsigned pid;
  uint64_t microseconds;
  unsigned sm, memory, encoder, decoder;
};
struct FakeEvent {
  Handle card;
  uint64_t type, xid;
  unsigned gpu_instance, compute_instance;
};
using FakeEventSet = std::set<Handle>;

int nvmlInit_v2() {
  ++opened;
  return 0;
}
int nvmlShutdown() {
  if (--opened == 0) Log("shutdown");
  return 0;
}
const char* nvmlErrorString(int /*result*/) { return "Unknown Error"; }
int nvmlDeviceGetCount_v2(unsigned* count) { return Give(std::ssize(Children(0)), count); }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, Handle* card) {
  Log("open " + std::to_string(index));
  const int found = Child(0, index, card);
  return found != 0 ? found : With(*card, __func__, [](auto&) { return 0; });
}
int nvmlDeviceGetMinorNumber(Handle card, unsigned* minor) {
  return With(card, __func__, [&](auto& device) { return Give(device.minor, minor); });
}
int nvmlDeviceGetMaxMigDeviceCount(Handle /*card*/, unsigned* count) { return Give(7, count); }
int nvmlDeviceGetMigDeviceHandleByIndex(Handle card, unsigned index, Handle* slice) {
  return Child(card, index, slice);
}
int nvmlDeviceGetMigMode(Handle card, unsigned* current, unsigned* pending) {
  *current = *pending = Children(card).empty() ? 0 : 1;
  return 0;
}
int nvmlDeviceGetGpuInstanceId(Handle slice, unsigned* id) {
  *id = slice;
  return 0;
}
int nvmlDeviceGetUUID(Handle device, char* text, unsigned size) {
  return GiveText("GPU-" + std::to_string(device), text, size);
}
int nvmlDeviceGetName(Handle /*device*/, char* text, unsigned size) {
  return GiveText("Stand-in", text, size);
}
int nvmlDeviceGetUtilizationRates(Handle handle, unsigned* rates) {
  if (secure_getenv("FAKE_NVML_SLOW") != nullptr) usleep(200'000);
  return With(handle, __func__, [&](auto& device) {
    Give(device.Number("memory_busy", 0), &rates[1]);
    return Give(device.UtilizationAt(Now()), rates);
  });
}
int nvmlDeviceGetSamples(Handle handle, unsigned /*kind*/, uint64_t since, int* type,
                         unsigned* count, FakeSample* list) {
  return With(handle, __func__, [&](auto& device) {
    if (device.utilization < 0) return kNotSupported;
    *type = 1;
    std::vector<FakeSample> samples;
    const double newest = std::floor(Now() / kSampleSeconds);
    for (int age = 100; age >= 0; --age) {
      const double time = (newest - age) * kSampleSeconds;
      if (Microseconds(time) > since)
        samples.push_back({Microseconds(time), static_cast<uint64_t>(device.UtilizationAt(time))});
    }
    return samples.empty() ? kNotFound : GiveList(samples, count, list);
  });
}
int nvmlDeviceGetProcessUtilization(Handle handle, FakeProcessSample* list, unsigned* count,
                                    uint64_t /*since*/) {
  return With(handle, __func__, [&](auto& device) {
    std::vector<FakeProcessSample> samples;
    for (const auto& [pid, percent] : device.utilization_of_pid) {
      if (percent > 0)
        samples.push_back({.pid = pid, .microseconds = Microseconds(Now()), .sm = percent});
    }
    return samples.empty() ? kNotFound : GiveList(samples, count, list);
  });
}
int nvmlDeviceGetPowerUsage(Handle card, unsigned* milliwatts) {
  return With(card, __func__, [&](auto& device) {
    const double now = Now();
    return Give(1000 * device.MeanWatts(now - kSampleSeconds, now), milliwatts);
  });
}
int nvmlDeviceGetTotalEnergyConsumption(Handle card, uint64_t* millijoules) {
  return With(card, __func__, [&](auto& device) {
    constexpr double kStart = 1.7e9;
    const double now = Now();
    return Give(
        device.Number("period") < 0 ? -1 : 1000 * device.MeanWatts(kStart, now) * (now - kStart),
        millijoules);
  });
}
int nvmlDeviceGetEnforcedPowerLimit(Handle card, unsigned* milliwatts) {
  return With(card, __func__,
              [&](auto& device) { return Give(1000 * device.Number("limit"), milliwatts); });
}
int nvmlDeviceGetClockInfo(Handle card, unsigned /*kind*/, unsigned* megahertz) {
  return With(card, __func__, [&](auto& device) { return Give(device.Number("mhz"), megahertz); });
}
int nvmlDeviceGetCurrentClocksThrottleReasons(Handle card, uint64_t* mask) {
  return With(card, __func__,
              [&](auto& device) { return Give(device.Number("reasons", 0), mask); });
}
int nvmlDeviceGetMemoryInfo(Handle handle, uint64_t* total_free_used) {
  return With(handle, __func__, [&](auto& device) {
    total_free_used[0] = device.gib << 30;
    total_free_used[2] = device.utilization_of_pid.size() * BytesOfEach(device);
    total_free_used[1] = total_free_used[0] - total_free_used[2];
    return 0;
  });
}
int nvmlDeviceGetComputeRunningProcesses_v2(Handle handle, unsigned* count, FakeProcessInfo* list) {
  return With(handle, __func__, [&](auto& device) {
    std::vector<FakeProcessInfo> processes;
    processes.reserve(device.utilization_of_pid.size());
    for (const auto& [pid, percent] : device.utilization_of_pid)
      processes.push_back({pid, BytesOfEach(device), UINT32_MAX, UINT32_MAX});
    return GiveList(processes, count, list);
  });
}
// Drivers 535.43 to 535.86 write past the end of the list in this call.
int nvmlDeviceGetComputeRunningProcesses_v3() { std::abort(); }
int nvmlDeviceGetGraphicsRunningProcesses_v2(Handle /*device*/, unsigned* count, void* /*list*/) {
  return Give(0, count);
}
int nvmlDeviceGetMPSComputeRunningProcesses_v2(Handle /*device*/, unsigned* count, void* /*list*/) {
  return Give(0, count);
}

int nvmlEventSetCreate(FakeEventSet** set) {
  *set = new FakeEventSet;
  return 0;
}
int nvmlEventSetFree(FakeEventSet* set) {
  delete set;
  return 0;
}
int nvmlDeviceRegisterEvents(Handle card, uint64_t /*types*/, FakeEventSet* set) {
  set->insert(card);
  return 0;
}
int nvmlEventSetWait_v2(FakeEventSet* set, FakeEvent* event, unsigned /*milliseconds*/) {
  static std::set<std::pair<Handle, double>> reported;
  const std::vector<FakeDevice> devices = Devices();
  for (Handle handle = 1; handle <= devices.size(); ++handle) {
    const FakeDevice& device = devices[handle - 1];
    const Handle card = device.parent < 0 ? handle : device.parent + 1;
    const double xid = device.Number("xid");
    if (xid < 0 || !set->contains(card) || !reported.emplace(handle, xid).second) continue;
    *event = {card, 8, static_cast<uint64_t>(xid),
              device.parent < 0 ? UINT32_MAX : static_cast<unsigned>(handle), UINT32_MAX};
    return 0;
  }
  return kTimeout;
}

#ifndef OLD_DRIVER
struct FakeField {
  unsigned id, scope;
  int64_t microseconds, latency;
  int type, result;
  uint64_t value;
};
struct FakeCounters {
  Handle device;
  double time;
};
struct FakeMetric {
  unsigned id;
  int result;
  double value;
  const char *short_name, *long_name, *unit;
};
struct FakeMetrics {
  unsigned version, count;
  const FakeCounters *older, *newer;
  FakeMetric first;  // The others follow it.
};

// Each time runs on for as long as its bit is in `reasons`.
int nvmlDeviceGetFieldValues(Handle card, int count, FakeField* fields) {
  return With(card, __func__, [&](auto& device) {
    static const std::map<unsigned, uint64_t> kBits = {{74, 4}, {269, 32}, {270, 64}, {271, 128}};
    static std::map<std::pair<Handle, unsigned>, std::pair<double, double>> last_and_total;
    for (FakeField& field : std::span(fields, count)) {
      auto& [last, total] = last_and_total[{card, field.id}];
      const bool holds = (std::lround(device.Number("reasons", 0)) & kBits.at(field.id)) != 0;
      total += holds && last > 0 ? Now() - last : 0;
      last = Now();
      field.result = Give(1e9 * total, &field.value);
    }
    return 0;
  });
}
int nvmlGpmQueryDeviceSupport(Handle card, unsigned* version_and_support) {
  return With(card, __func__, [&](auto& device) {
    return Give(device.Number("sm") >= 0 ? 1 : 0, &version_and_support[1]);
  });
}
int nvmlGpmSampleAlloc(FakeCounters** sample) {
  *sample = new FakeCounters();
  return 0;
}
int nvmlGpmSampleFree(FakeCounters* sample) {
  delete sample;
  return 0;
}
int nvmlGpmSampleGet(Handle handle, FakeCounters* sample) {
  return With(handle, __func__, [&](auto&) {
    *sample = {handle, Now()};
    return 0;
  });
}
int nvmlGpmMigSampleGet(Handle /*card*/, unsigned instance, FakeCounters* sample) {
  return nvmlGpmSampleGet(instance, sample);
}
int nvmlGpmMetricsGet(FakeMetrics* request) {
  if (request->version != 1 || request->newer->time - request->older->time <= 0.1) return kUnknown;
  return With(request->newer->device, __func__, [&](auto& device) {
    // A slice's utilisation is known only from here.
    const std::map<unsigned, double> values = {
        {1, device.utilization < 0 ? device.Number("sm") : device.utilization},
        {2, device.Number("sm")},
        {3, device.Number("occupancy", 0)},
        {5, device.Number("tensor", 0)},
        {10, device.Number("dram", 0)},
        {60, device.Number("nvlink")},
        {61, device.Number("nvlink")}};
    const double duty = device.Duty(request->older->time, request->newer->time);
    for (FakeMetric& metric : std::span(&request->first, request->count))
      metric.result = values.at(metric.id) < 0 ? kNotSupported
                                               : Give(duty * values.at(metric.id), &metric.value);
    return 0;
  });
}
#endif
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)
