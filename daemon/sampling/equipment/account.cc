#include "daemon/sampling/equipment/account.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "collectors/node/counters.h"
#include "daemon/sampling/equipment/gpu_figures.h"
#include "model/equipment.h"
#include "model/lustre.h"
#include "model/timeline.h"

namespace jobtop {
namespace {

// Returns the series of the timeline that a field of v1::Meters adds to, if there is one. NFS has
// none, because its traffic is already in that of the network that carries it.
v1::Quantity QuantityOfMeter(const google::protobuf::FieldDescriptor& meter) {
  switch (meter.number()) {
    case v1::Meters::kCpuEnergyJoulesFieldNumber:
    case v1::Meters::kGpuEnergyJoulesFieldNumber:
      return v1::QUANTITY_POWER;
    case v1::Meters::kInfinibandReceivedBytesFieldNumber:
    case v1::Meters::kInfinibandSentBytesFieldNumber:
    case v1::Meters::kEthernetReceivedBytesFieldNumber:
    case v1::Meters::kEthernetSentBytesFieldNumber:
      return v1::QUANTITY_NETWORK;
    case v1::Meters::kLustreReadBytesFieldNumber:
    case v1::Meters::kLustreWriteBytesFieldNumber:
      return v1::QUANTITY_LUSTRE;
    default:
      return v1::QUANTITY_UNSPECIFIED;
  }
}

bool IsLustreFigure(absl::string_view name) {
  return name == kLustreReads || name == kLustreWrites || name == kLustreReadBytes ||
         name == kLustreWriteBytes || absl::StartsWith(name, kLustreOperationPrefix);
}

// Rounds to whole numbers, because fine readings of RAPL can leak what the processor computes.
void RoundMeters(v1::Meters& meters) {
  const google::protobuf::Reflection& access = *v1::Meters::GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  access.ListFields(meters, &fields);
  for (const auto* field : fields)
    access.SetDouble(&meters, field, std::round(access.GetDouble(meters, field)));
}

void ClearLevels(v1::Equipment& equipment) {
  equipment.clear_rates();
  for (v1::Gpu& gpu : *equipment.mutable_gpus()) ClearGpuLevels(gpu);
}

}  // namespace

void EquipmentAccount::Restore(const v1::Part& part) {
  equipment_ = part.equipment();
  if (part.usage().has_neighbour_cpu_seconds())
    neighbour_cpu_seconds_ = part.usage().neighbour_cpu_seconds();
  for (const v1::Gpu& gpu : equipment_.gpus())
    gpu_seconds_ = std::max(gpu_seconds_, gpu.measured_seconds());
  lost_lustre_ = std::ranges::count(equipment_.lost(), kLustreReadBytes) > 0;
  ClearLevels(equipment_);
  MarkPartial();
}

void EquipmentAccount::AddMeter(const std::string& name, double amount, TimeSpan span) {
  const google::protobuf::FieldDescriptor* field = v1::Meters::descriptor()->FindFieldByName(name);
  if (field == nullptr) return;
  const google::protobuf::Reflection& access = *v1::Meters::GetReflection();
  access.SetDouble(equipment_.mutable_rates(), field, amount / span.seconds());
  if (std::ranges::count(equipment_.lost(), name) > 0) return;
  access.SetDouble(equipment_.mutable_totals(), field,
                   access.GetDouble(equipment_.totals(), field) + amount);
  const v1::Quantity quantity = QuantityOfMeter(*field);
  if (quantity != v1::QUANTITY_UNSPECIFIED && amount > 0)
    AddTotal(quantity, span.from, span.to, std::round(amount), timeline_);
}

void EquipmentAccount::AddLustreCalls(const std::string& name, double count) {
  const auto whole = static_cast<uint64_t>(std::llround(count));
  v1::LustreUse more;
  if (name == kLustreReads) more.mutable_reads()->set_requests(whole);
  if (name == kLustreWrites) more.mutable_writes()->set_requests(whole);
  if (name == kLustreReadBytes) more.mutable_reads()->set_bytes(whole);
  if (name == kLustreWriteBytes) more.mutable_writes()->set_bytes(whole);
  if (absl::string_view operation = name;
      whole > 0 && absl::ConsumePrefix(&operation, kLustreOperationPrefix)) {
    more.add_operations()->set_name(std::string(operation));
    more.mutable_operations(0)->set_count(whole);
  }
  AddLustre(more, *equipment_.mutable_lustre());
}

void EquipmentAccount::AddRises(const Rises& rises, double share, TimeSpan span) {
  for (const auto& [name, rise] : rises) {
    const bool is_lustre = IsLustreFigure(name);
    if (rise) {
      AddMeter(name, *rise * share, span);
      if (is_lustre) AddLustreCalls(name, *rise * share);
      continue;
    }
    lost_lustre_ = lost_lustre_ || is_lustre;
    LoseMeter(name, equipment_);
    if (const auto* field = v1::Meters::descriptor()->FindFieldByName(name))
      v1::Meters::GetReflection()->ClearField(equipment_.mutable_rates(), field);
  }
}

v1::Gpu& EquipmentAccount::GpuOf(const GpuShare& share) {
  auto& gpus = *equipment_.mutable_gpus();
  const auto found = std::ranges::find(gpus, share.reading->identity.uuid, &v1::Gpu::uuid);
  // A new GPU was idle for the job so far, since the job had no process on it.
  return found != gpus.end() ? *found : *gpus.Add() = NewGpu(share, gpu_seconds_);
}

void EquipmentAccount::AddGpus(const std::vector<GpuShare>& shares, TimeSpan span) {
  const double seconds = span.seconds();
  std::optional<double> joules;
  gpu_memory_of_process_.clear();
  for (const GpuShare& share : shares) {
    v1::Gpu& gpu = GpuOf(share);
    AddGpuShare(share, seconds, gpu);
    if (gpu.has_utilization_percent())
      AddTotal(v1::QUANTITY_GPU, span.from, span.to, gpu.utilization_percent() / 100 * seconds,
               timeline_);
    for (const auto& [pid, process] : share.processes) {
      if (process.memory_bytes) gpu_memory_of_process_[pid] += *process.memory_bytes;
    }
    if (share.watts) {
      joules = joules.value_or(0) + *share.watts * seconds;
    } else {
      LoseMeter("gpu_energy_joules", equipment_);
    }
  }
  if (joules) AddMeter("gpu_energy_joules", *joules, span);
  gpu_seconds_ += seconds;
  equipment_.set_watched_gpus(true);
}

void EquipmentAccount::NoteNoGpuUseFor(double seconds) {
  if (!equipment_.partial()) gpu_seconds_ = seconds;
}

void EquipmentAccount::AddGpuEvent(const GpuEvent& event, double time) {
  for (v1::Gpu& gpu : *equipment_.mutable_gpus()) {
    if (gpu.uuid() == event.uuid) AddGpuError(event.xid, time, gpu);
  }
}

void EquipmentAccount::DropGpu(const std::string& uuid) {
  auto& gpus = *equipment_.mutable_gpus();
  if (const auto found = std::ranges::find(gpus, uuid, &v1::Gpu::uuid); found != gpus.end())
    gpus.erase(found);
}

bool EquipmentAccount::HasOpened(const std::string& uuid) const {
  return std::ranges::any_of(equipment_.gpus(), [&uuid](const v1::Gpu& gpu) {
    return gpu.uuid() == uuid && gpu.was_opened();
  });
}

bool EquipmentAccount::HasOpenedAny() const {
  return std::ranges::any_of(equipment_.gpus(), &v1::Gpu::was_opened);
}

void EquipmentAccount::ForgetRates() {
  equipment_.clear_rates();
  MarkPartial();
}

void EquipmentAccount::ForgetGpuLevels() {
  for (v1::Gpu& gpu : *equipment_.mutable_gpus()) ClearGpuLevels(gpu);
  gpu_memory_of_process_.clear();
  ForgetRates();
}

double EquipmentAccount::Advance(std::optional<double>& last, double total) const {
  return std::max(total - std::exchange(last, total).value_or(equipment_.partial() ? total : 0),
                  0.0);
}

void EquipmentAccount::AddNeighbourCpuSeconds(double seconds) {
  neighbour_cpu_seconds_ = neighbour_cpu_seconds_.value_or(0) + seconds;
}

void EquipmentAccount::Describe(v1::Part& part) const {
  if (neighbour_cpu_seconds_)
    part.mutable_usage()->set_neighbour_cpu_seconds(std::round(*neighbour_cpu_seconds_ * 10) / 10);
  if (!equipment_.has_totals() && !equipment_.watched_gpus() && !equipment_.has_unread_gpus())
    return;
  v1::Equipment& equipment = *part.mutable_equipment() = equipment_;
  if (equipment.node_shared() || lost_lustre_) equipment.clear_lustre();
  RoundMeters(*equipment.mutable_totals());
  RoundMeters(*equipment.mutable_rates());
  if (part.closed()) ClearLevels(equipment);
  if (timeline_.series_size() > 0) AddOverTime(timeline_, *part.mutable_timeline());
}

void EquipmentAccount::Describe(v1::Process& process) const {
  const auto found = gpu_memory_of_process_.find(static_cast<pid_t>(process.pid()));
  if (found != gpu_memory_of_process_.end()) process.set_gpu_memory_bytes(found->second);
}

}  // namespace jobtop
