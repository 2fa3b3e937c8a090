#include "daemon/sampling/equipment/monitor.h"

#include <algorithm>

namespace jobtop {
namespace {

constexpr double kLeastGapSeconds = 0.05;
constexpr double kProbeSeconds = 60;

}  // namespace

EquipmentMonitor::EquipmentMonitor(const KernelRoots& roots, std::unique_ptr<GpuMonitor> gpus,
                                   double interval_seconds)
    : interval_seconds_(interval_seconds), gpus_(std::move(gpus)) {
  const auto add = [&](OperationName name, CounterReader read) {
    slots_.push_back({.source = MakeTrafficSource(name, read, roots)});
  };
  add({"collect_ethernet", "ReadEthernet"}, ReadEthernet);
  add({"collect_infiniband", "ReadInfiniband"}, ReadInfiniband);
  add({"collect_nfs", "ReadNfs"}, ReadNfs);
  add({"collect_lustre", "ReadLustreClient"}, ReadLustreClient);
  slots_.push_back({.source = MakeEnergySource(roots)});
}

void EquipmentMonitor::Measure(std::vector<MeteredJob> jobs, Instant now, bool is_tick) {
  for (const MeteredJob& job : jobs) {
    if (jobs.size() > 1 || job.scheduler == "run") job.account->MarkShared();
  }
  if (is_tick) CreditNeighbours(jobs, now.wall);
  for (Slot& slot : slots_) {
    ApplyRead(slot, jobs, now);
    PlanRead(slot, !jobs.empty(), now.uptime, is_tick);
  }
  if (gpus_ != nullptr) gpus_->Plan(jobs, now, is_tick, reads_);
  reads_.Run();
  if (gpus_ != nullptr) gpus_->Apply(jobs, now);
  for (Slot& slot : slots_) ApplyRead(slot, jobs, now);
}

// Tells each job how much CPU time the others have used since the last tick.
void EquipmentMonitor::CreditNeighbours(const std::vector<MeteredJob>& jobs, double wall) {
  const TimeSpan span{std::exchange(tick_wall_, wall), wall};
  std::vector<double> used;
  double all = 0;
  for (const MeteredJob& job : jobs)
    all += used.emplace_back(job.account->AdvanceTickCpuSeconds(job.cpu_seconds));
  for (size_t i = 0; i < jobs.size() && span.seconds() > 0; ++i) {
    // The private daemon of `jobtop run` sees no other jobs.
    if (jobs[i].scheduler == "run") continue;
    const double share = std::max(jobs[i].During(span).seconds(), 0.0) / span.seconds();
    jobs[i].account->AddNeighbourCpuSeconds((all - used[i]) * share);
  }
}

void EquipmentMonitor::PlanRead(Slot& slot, bool has_jobs, double uptime, bool is_tick) {
  if (!has_jobs) slot.credited_uptime.reset();
  if (!has_jobs || slot.source->busy() || uptime < slot.due_uptime) return;
  if (slot.source->needs_ticks() && slot.credited_uptime && !is_tick) return;
  slot.planned_uptime = uptime;
  reads_.Add(slot.source, slot.stuck);
}

void EquipmentMonitor::ApplyRead(Slot& slot, std::vector<MeteredJob>& jobs, Instant now) const {
  const bool is_overdue = now.uptime - slot.planned_uptime > 2 * interval_seconds_ + 2;
  if (slot.source->busy() && is_overdue) {
    // The source's levels at its next answer would say nothing of the time in which it was silent.
    if (std::exchange(slot.credited_uptime, std::nullopt)) {
      for (const MeteredJob& job : jobs) job.account->ForgetRates();
    }
    for (const MeteredJob& job : jobs) job.account->MarkPartial();
  }
  if (!slot.source->TakeResult()) return;
  const bool exists = slot.source->exists();
  slot.due_uptime = slot.planned_uptime + (exists ? kLeastGapSeconds : kProbeSeconds);
  const double read_uptime = is_overdue ? now.uptime : slot.planned_uptime;
  std::optional<TimeSpan> span;
  if (slot.credited_uptime && read_uptime > *slot.credited_uptime)
    span = {now.wall - (now.uptime - *slot.credited_uptime), now.wall - (now.uptime - read_uptime)};
  slot.source->CreditJobs(jobs, span);
  slot.credited_uptime = exists ? std::optional(read_uptime) : std::nullopt;
}

}  // namespace jobtop
