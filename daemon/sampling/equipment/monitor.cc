#include "daemon/sampling/equipment/monitor.h"

#include <algorithm>

namespace jobtop {
namespace {

constexpr double kLeastGapSeconds = 0.05;
constexpr double kProbeSeconds = 60;

}  // namespace

EquipmentMonitor::EquipmentMonitor(const KernelRoots& roots, GpuFinder find_gpus,
                                   double interval_seconds)
    : interval_seconds_(interval_seconds) {
  const auto add = [&](OperationName name, CounterReader read) {
    slots_.push_back({.source = MakeTrafficSource(name, read, roots)});
  };
  add({"collect_ethernet", "ReadEthernet"}, ReadEthernet);
  add({"collect_infiniband", "ReadInfiniband"}, ReadInfiniband);
  add({"collect_nfs", "ReadNfs"}, ReadNfs);
  add({"collect_lustre", "ReadLustreClient"}, ReadLustreClient);
  slots_.push_back({.source = MakeEnergySource(roots)});
  slots_.push_back({.source = MakeGpuSource(std::move(find_gpus))});
}

void EquipmentMonitor::Measure(std::vector<Tenant> tenants, Instant now, bool is_tick) {
  for (const Tenant& tenant : tenants) {
    if (tenants.size() > 1 || tenant.scheduler == "run") tenant.account->MarkShared();
  }
  for (Slot& slot : slots_) {
    Collect(slot, tenants, now);
    Ask(slot, !tenants.empty(), now.uptime, is_tick);
  }
  reads_.Run();
  for (Slot& slot : slots_) Collect(slot, tenants, now);
}

void EquipmentMonitor::Ask(Slot& slot, bool has_tenants, double uptime, bool is_tick) {
  if (!has_tenants) slot.settled_uptime.reset();
  if (slot.source->busy() || uptime < slot.due_uptime) return;
  slot.is_resting = !has_tenants;
  const bool waits_for_tick = !has_tenants || (slot.source->needs_ticks() && slot.settled_uptime);
  if (waits_for_tick && !is_tick) return;
  if (!has_tenants && !slot.source->Rest()) return;
  slot.asked_uptime = uptime;
  reads_.Add(slot.source, slot.stuck);
}

void EquipmentMonitor::Collect(Slot& slot, std::vector<Tenant>& tenants, Instant now) const {
  const bool is_overdue = now.uptime - slot.asked_uptime > 2 * interval_seconds_ + 2;
  if (slot.source->busy() && is_overdue) {
    // Its levels now would say nothing of the time that it was silent.
    if (std::exchange(slot.settled_uptime, std::nullopt)) {
      for (const Tenant& tenant : tenants) tenant.account->ForgetLevels();
    }
    for (const Tenant& tenant : tenants) tenant.account->MarkPartial();
  }
  if (!slot.source->TakeResult() || slot.is_resting) return;
  const bool exists = slot.source->exists();
  slot.due_uptime = slot.asked_uptime + (exists ? kLeastGapSeconds : kProbeSeconds);
  const double read_uptime = is_overdue ? now.uptime : slot.asked_uptime;
  std::optional<Stretch> stretch;
  if (slot.settled_uptime && read_uptime > *slot.settled_uptime)
    stretch = {now.wall - (now.uptime - *slot.settled_uptime),
               now.wall - (now.uptime - read_uptime)};
  slot.source->Settle(tenants, stretch);
  slot.settled_uptime = exists ? std::optional(read_uptime) : std::nullopt;
}

}  // namespace jobtop
