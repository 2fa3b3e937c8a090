// Lists NVIDIA's cards and slices, and holds NVML open for them.
#include "collectors/gpu/nvml.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "collectors/gpu/nvml_calls.h"
#include "collectors/gpu/nvml_meter.h"
#include "common/status.h"

namespace jobtop {
namespace {

constexpr const char* kAllFigures = "every figure";
constexpr const char* kXidErrors = "Xid errors";
constexpr const char* kMigSlices = "MIG slices";

constexpr GpuCall Essential(const char* name) {
  return {.name = name, .figure = kAllFigures, .is_essential = true};
}

struct NvmlEvent {
  NvmlHandle card = nullptr;
  uint64_t type = 0, xid = 0;
  unsigned gpu_instance = 0, compute_instance = 0;
};

class Nvml final : public GpuLibrary {
 public:
  // The library is never unloaded, since it may have started threads.
  explicit Nvml(std::shared_ptr<GpuCalls> calls)
      : library_(dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL)),
        nvml_(library_, std::move(calls)) {}
  ~Nvml() override { Detach(); }
  Nvml(const Nvml&) = delete;
  Nvml& operator=(const Nvml&) = delete;

  // NVML opens a card only when it is asked for the card's handle.
  absl::Status Attach(const std::set<std::string>& closed_cards) override {
    Detach();
    if (library_ == nullptr) return absl::NotFoundError("libnvidia-ml.so.1 cannot be loaded");
    RETURN_IF_ERROR(nvml_.Call(Essential("nvmlInit_v2")));
    is_open_ = true;
    unsigned count = 0;
    absl::Status counted = nvml_.Call(Essential("nvmlDeviceGetCount_v2"), &count);
    if (counted.ok() && count == 0) counted = absl::NotFoundError("NVML finds no GPU");
    if (!counted.ok()) {
      Detach();
      return counted;
    }
    events_ = nvml_.Get<NvmlHandle>({"nvmlEventSetCreate", kXidErrors}).value_or(nullptr);
    cards_.resize(count);
    for (unsigned index = 0; index < count; ++index) {
      Card& card = cards_[index];
      card.is_closed = !card.units.empty() && closed_cards.contains(card.units[0].identity.card);
      if (!card.is_closed) OpenCard(index, card);
    }
    return absl::OkStatus();
  }

  void Detach() override {
    for (Card& card : cards_) {
      for (Unit& unit : card.units) unit.meter.reset();
    }
    if (events_ != nullptr)
      nvml_.Call({"nvmlEventSetFree", kXidErrors}, std::exchange(events_, nullptr)).IgnoreError();
    if (std::exchange(is_open_, false)) nvml_.Call(Essential("nvmlShutdown")).IgnoreError();
  }

  std::vector<GpuReading> Read() override {
    std::vector<GpuReading> readings;
    for (const Card& card : cards_) {
      for (const Unit& unit : card.units) {
        GpuReading& reading = readings.emplace_back(GpuReading{
            .identity = unit.identity, .is_closed = card.is_closed, .is_lost = card.is_lost});
        if (unit.meter != nullptr) unit.meter->Read(reading);
      }
    }
    return readings;
  }

  std::vector<GpuEvent> TakeEvents() override {
    // A broken card can report errors without end.
    constexpr int kMostEvents = 256;
    constexpr GpuCall kWait{
        .name = "nvmlEventSetWait_v2", .figure = kXidErrors, .may_time_out = true};
    std::vector<GpuEvent> found;
    for (int count = 0; events_ != nullptr && count < kMostEvents; ++count) {
      NvmlEvent event;
      if (!nvml_.Call(kWait, events_, &event, 0U).ok()) break;
      for (const Card& card : cards_) {
        for (const Unit& unit : card.units) {
          if (IsAbout(event, unit))
            found.push_back({unit.identity.uuid, static_cast<uint32_t>(event.xid)});
        }
      }
    }
    return found;
  }

 private:
  // A whole card, or one slice.
  struct Unit {
    GpuIdentity identity;
    std::unique_ptr<NvmlMeter> meter;  // Null while the card is not open.
  };
  struct Card {
    std::vector<Unit> units;
    bool is_closed = false;
    bool is_lost = false;
  };

  static bool IsAbout(const NvmlEvent& event, const Unit& unit) {
    return unit.meter != nullptr && unit.meter->card() == event.card &&
           (!unit.identity.is_slice || event.gpu_instance == kNvmlNoInstance ||
            event.gpu_instance == unit.meter->instance());
  }

  static std::string TextOfDevice(const NvmlCaller& nvml, GpuCall call, NvmlHandle device) {
    std::array<char, 128> text{};
    nvml.Call(call, device, text.data(), static_cast<unsigned>(text.size() - 1)).IgnoreError();
    return text.data();
  }

  // `name` stands in for the UUID if that cannot be read.
  static GpuIdentity Identify(const NvmlCaller& nvml, NvmlHandle device, std::string name) {
    GpuIdentity identity{.uuid = TextOfDevice(nvml, {"nvmlDeviceGetUUID", "the UUID"}, device),
                         .model = TextOfDevice(nvml, {"nvmlDeviceGetName", "the model"}, device)};
    if (identity.uuid.empty()) identity.uuid = std::move(name);
    if (const auto memory = nvml.Get<NvmlMemory>(kNvmlGetMemory, device))
      identity.memory_bytes = memory->total;
    return identity;
  }

  void OpenCard(unsigned index, Card& card) const {
    constexpr uint64_t kXidEvents = 8;
    const NvmlCaller nvml = nvml_.ForCard(index);
    const std::string name = absl::StrCat("nvidia-", index);
    NvmlHandle handle = nullptr;
    const absl::Status opened =
        nvml.Call({"nvmlDeviceGetHandleByIndex_v2", kAllFigures}, index, &handle);
    card.is_lost = absl::IsDataLoss(opened);
    if (!opened.ok()) {
      // The card keeps its place, because the scheduler still counts it.
      if (card.units.empty())
        card.units.push_back({.identity = {.uuid = name, .card = name, .device_number = index}});
      return;
    }
    if (events_ != nullptr)
      nvml.Call({"nvmlDeviceRegisterEvents", kXidErrors}, handle, kXidEvents, events_)
          .IgnoreError();
    GpuIdentity whole = Identify(nvml, handle, name);
    whole.card = whole.uuid;
    whole.device_number =
        nvml.Get<unsigned>({"nvmlDeviceGetMinorNumber", "the device file"}, handle).value_or(index);
    card.units.clear();
    unsigned mode = 0;
    unsigned pending_mode = 0;
    if (nvml.Call({"nvmlDeviceGetMigMode", kMigSlices}, handle, &mode, &pending_mode).ok() &&
        mode == 1) {
      card.units = Slices(nvml, handle, whole);
      return;
    }
    if (const auto milliwatts =
            nvml.Get<unsigned>({"nvmlDeviceGetEnforcedPowerLimit", "the power limit"}, handle);
        milliwatts > 0U)
      whole.limit_watts = milliwatts.value_or(0) / 1e3;
    card.units.push_back(
        {std::move(whole), std::make_unique<NvmlMeter>(nvml, handle, handle, kNvmlNoInstance)});
  }

  static std::vector<Unit> Slices(const NvmlCaller& nvml, NvmlHandle card,
                                  const GpuIdentity& whole) {
    std::vector<Unit> slices;
    uint64_t bytes = 0;
    const unsigned most =
        nvml.Get<unsigned>({"nvmlDeviceGetMaxMigDeviceCount", kMigSlices}, card).value_or(0);
    for (unsigned index = 0; index < most; ++index) {
      const std::optional<NvmlHandle> slice =
          nvml.Get<NvmlHandle>({"nvmlDeviceGetMigDeviceHandleByIndex", kMigSlices}, card, index);
      if (!slice) continue;
      // No instance has this number, so the slice's counters are then unknown.
      const unsigned instance =
          nvml.Get<unsigned>({"nvmlDeviceGetGpuInstanceId", "the SM activity of slices"}, *slice)
              .value_or(kNvmlNoInstance - 1);
      slices.push_back({Identify(nvml, *slice, absl::StrCat(whole.uuid, "-", index)),
                        std::make_unique<NvmlMeter>(nvml, card, *slice, instance)});
      bytes += slices.back().identity.memory_bytes.value_or(0);
    }
    bytes = std::max({bytes, whole.memory_bytes.value_or(0), uint64_t{1}});
    for (Unit& slice : slices) {
      GpuIdentity& identity = slice.identity;
      identity.card = whole.card;
      identity.device_number = whole.device_number;
      identity.is_slice = true;
      identity.share_of_card =
          static_cast<double>(identity.memory_bytes.value_or(0)) / static_cast<double>(bytes);
    }
    return slices;
  }

  void* const library_;
  const NvmlCaller nvml_;
  bool is_open_ = false;
  NvmlHandle events_ = nullptr;
  std::vector<Card> cards_;  // In NVML's order, which is that of the PCI bus.
};

}  // namespace

std::unique_ptr<GpuLibrary> MakeNvmlLibrary(const KernelRoots& /*roots*/,
                                            std::shared_ptr<GpuCalls> calls) {
  return std::make_unique<Nvml>(std::move(calls));
}

}  // namespace jobtop
