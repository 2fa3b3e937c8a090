// NVIDIA's management library (NVML), loaded at run time.
#include "collectors/gpu/nvml.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>

namespace jobtop {
namespace {

// The library's ABI, as its nvml.h declares it.
using NvmlDevice = void*;
constexpr int kNvmlSuccess = 0;
constexpr int kNvmlInsufficientSize = 7;
constexpr int kNvmlNoFunction = 13;
struct NvmlUtilization {
  unsigned gpu = 0, memory = 0;
};
struct NvmlMemory {
  uint64_t total = 0, free = 0, used = 0;
};
// This is the layout for the calls that end in _v2 and _v3.
struct NvmlProcess {
  unsigned pid = 0;
  uint64_t used_bytes = 0;
  unsigned gpu_instance = 0, compute_instance = 0;
};

class Nvml final : public GpuLibrary {
 public:
  explicit Nvml(void* library) : library_(library), is_open_(Call("nvmlInit_v2") == kNvmlSuccess) {
    unsigned count = 0;
    if (!is_open_ || Call("nvmlDeviceGetCount_v2", &count) != kNvmlSuccess) return;
    for (unsigned index = 0; index < count; ++index) AddCard(index);
    std::ranges::stable_sort(units_, {}, &Unit::minor);
  }
  ~Nvml() override {
    if (is_open_) Call("nvmlShutdown");
  }
  Nvml(const Nvml&) = delete;
  Nvml& operator=(const Nvml&) = delete;

  bool has_gpus() const { return !units_.empty(); }

  std::vector<GpuReading> Read() override {
    std::vector<GpuReading> readings;
    for (const Unit& unit : units_) {
      GpuReading& reading = readings.emplace_back(unit.constants);
      if (unit.device != nullptr) AddFigures(unit, reading);
    }
    return readings;
  }

 private:
  struct Unit {
    NvmlDevice card = nullptr;
    NvmlDevice device = nullptr;  // Null for a card that is lost, which still takes its place.
    unsigned minor = 0;
    GpuReading constants;
  };

  template <typename... Arguments>
  int Call(const char* name, Arguments... arguments) const {
    const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library_, name));
    return function == nullptr ? kNvmlNoFunction : function(arguments...);
  }

  template <typename T>
  std::optional<T> Get(const char* name, NvmlDevice device) const {
    T value{};
    return Call(name, device, &value) == kNvmlSuccess ? std::optional(value) : std::nullopt;
  }

  std::string Text(const char* name, NvmlDevice device) const {
    std::array<char, 128> text{};
    Call(name, device, text.data(), static_cast<unsigned>(text.size() - 1));
    return text.data();
  }

  GpuReading Describe(NvmlDevice device) const {
    GpuReading reading{.uuid = Text("nvmlDeviceGetUUID", device),
                       .model = Text("nvmlDeviceGetName", device)};
    if (const auto memory = Get<NvmlMemory>("nvmlDeviceGetMemoryInfo", device))
      reading.memory_bytes = memory->total;
    return reading;
  }

  void AddCard(unsigned index) {
    NvmlDevice card = nullptr;
    if (Call("nvmlDeviceGetHandleByIndex_v2", index, &card) != kNvmlSuccess)
      return units_.push_back(
          {.minor = index, .constants = {.uuid = "lost-" + std::to_string(index)}});
    const Unit whole{card, card, Get<unsigned>("nvmlDeviceGetMinorNumber", card).value_or(index),
                     Describe(card)};
    unsigned mode = 0;
    unsigned pending_mode = 0;
    if (Call("nvmlDeviceGetMigMode", card, &mode, &pending_mode) == kNvmlSuccess && mode == 1)
      return AddSlices(whole);
    units_.push_back(whole);
  }

  void AddSlices(const Unit& whole) {
    std::vector<Unit> slices;
    uint64_t bytes = 0;
    const unsigned most = Get<unsigned>("nvmlDeviceGetMaxMigDeviceCount", whole.card).value_or(0);
    for (unsigned index = 0; index < most; ++index) {
      NvmlDevice slice = nullptr;
      if (Call("nvmlDeviceGetMigDeviceHandleByIndex", whole.card, index, &slice) != kNvmlSuccess)
        continue;
      slices.push_back({whole.card, slice, whole.minor, Describe(slice)});
      bytes += slices.back().constants.memory_bytes.value_or(0);
    }
    bytes = std::max({bytes, whole.constants.memory_bytes.value_or(0), uint64_t{1}});
    for (Unit& slice : slices) {
      slice.constants.is_slice = true;
      slice.constants.share_of_card =
          static_cast<double>(slice.constants.memory_bytes.value_or(0)) /
          static_cast<double>(bytes);
      units_.push_back(slice);
    }
  }

  std::optional<std::vector<NvmlProcess>> Processes(const std::string& call,
                                                    NvmlDevice device) const {
    std::vector<NvmlProcess> processes(16);
    const std::string name =
        call + (dlsym(library_, (call + "_v3").c_str()) != nullptr ? "_v3" : "_v2");
    for (int attempt = 0; attempt < 3; ++attempt) {
      auto count = static_cast<unsigned>(processes.size());
      const int result = Call(name.c_str(), device, &count, processes.data());
      if (result != kNvmlSuccess && result != kNvmlInsufficientSize) break;
      processes.resize(result == kNvmlSuccess ? count : std::min(count, 65536U) + 16);
      if (result == kNvmlSuccess) return processes;
    }
    return std::nullopt;
  }

  void AddFigures(const Unit& unit, GpuReading& reading) const {
    if (const auto rates = Get<NvmlUtilization>("nvmlDeviceGetUtilizationRates", unit.device);
        rates && rates->gpu <= 100)
      reading.utilization = rates->gpu / 100.0;
    if (const auto memory = Get<NvmlMemory>("nvmlDeviceGetMemoryInfo", unit.device))
      reading.memory_used_bytes = memory->used;
    if (const auto milliwatts = Get<unsigned>("nvmlDeviceGetPowerUsage", unit.card))
      reading.card_watts = *milliwatts / 1e3;
    if (const auto millijoules = Get<uint64_t>("nvmlDeviceGetTotalEnergyConsumption", unit.card))
      reading.card_joules = static_cast<double>(*millijoules) / 1e3;
    for (const char* call :
         {"nvmlDeviceGetComputeRunningProcesses", "nvmlDeviceGetGraphicsRunningProcesses",
          "nvmlDeviceGetMPSComputeRunningProcesses"}) {
      const std::optional<std::vector<NvmlProcess>> processes = Processes(call, unit.device);
      if (!processes && !reading.memory_of_process) return;
      if (!reading.memory_of_process) reading.memory_of_process.emplace();
      for (const NvmlProcess& process : processes.value_or(std::vector<NvmlProcess>())) {
        reading.memory_of_process->emplace(process.pid, process.used_bytes == UINT64_MAX
                                                            ? std::nullopt
                                                            : std::optional(process.used_bytes));
      }
    }
  }

  void* const library_;
  const bool is_open_;
  std::vector<Unit> units_;
};

}  // namespace

std::unique_ptr<GpuLibrary> OpenNvml() {
  // The library is never unloaded, since it may have started threads.
  void* library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) return nullptr;
  auto nvml = std::make_unique<Nvml>(library);
  return nvml->has_gpus() ? std::move(nvml) : nullptr;
}

}  // namespace jobtop
