#include <algorithm>

#include "daemon/sampling/equipment/source.h"

namespace jobtop {
namespace {

// Credits each job with all that the node's counters rose while the job was there.
class CounterSource : public EquipmentSource {
 public:
  CounterSource(OperationName name, CounterReader read, KernelRoots roots)
      : name_(name), read_(read), roots_(std::move(roots)) {}

  bool exists() const override { return !latest_.empty() || !previous_.empty(); }

  void CreditJobs(std::vector<MeteredJob>& jobs, std::optional<TimeSpan> span) override {
    if (span) Share(RisesOver(span->seconds()), *span, jobs);
    previous_ = latest_;
  }

 private:
  void Perform() override {
    const Timed timed(name_);
    latest_ = read_(roots_);
  }

  // A mount or port that has just come or gone adds nothing.
  Rises RisesOver(double seconds) const {
    Rises rises;
    for (const NodeCounter& now : latest_) {
      std::optional<double>& sum = rises.try_emplace(now.figure, 0.0).first->second;
      const auto before = std::ranges::find(previous_, now.key, &NodeCounter::key);
      if (before == previous_.end() || !sum) continue;
      const std::optional<double> rise = RiseOf(*before, now, seconds);
      sum = rise ? std::optional(*sum + *rise) : std::nullopt;
    }
    for (const NodeCounter& before : previous_) {
      if (before.always_rises) rises.try_emplace(before.figure, std::nullopt);
    }
    return rises;
  }

  virtual void Share(const Rises& rises, TimeSpan span, std::vector<MeteredJob>& jobs) const {
    for (const MeteredJob& job : jobs) {
      const TimeSpan own = job.During(span);
      if (own.seconds() > 0) job.account->AddRises(rises, own.seconds() / span.seconds(), own);
    }
  }

  const OperationName name_;
  const CounterReader read_;
  const KernelRoots roots_;
  NodeCounters previous_;
  NodeCounters latest_;
};

// Each job gets the share that it had of all the CPU time that the node used.
class EnergySource final : public CounterSource {
 public:
  explicit EnergySource(KernelRoots roots)
      : CounterSource({"collect_energy", "ReadRapl"}, ReadRapl, std::move(roots)) {}

  bool needs_ticks() const override { return true; }

 private:
  void Share(const Rises& rises, TimeSpan span, std::vector<MeteredJob>& jobs) const override {
    std::vector<double> used;
    double all = 0;
    for (const MeteredJob& job : jobs)
      all += used.emplace_back(job.account->AdvanceCpuSeconds(job.cpu_seconds));
    if (const auto busy = rises.find(kNodeBusySeconds); busy != rises.end())
      all = std::max(all, busy->second.value_or(0));
    for (size_t i = 0; i < jobs.size(); ++i) {
      const TimeSpan own = jobs[i].During(span);
      if (own.seconds() > 0)
        jobs[i].account->AddRises(
            rises, all > 0 ? std::min(used[i] / all, own.seconds() / span.seconds()) : 0, own);
    }
  }
};

}  // namespace

std::shared_ptr<EquipmentSource> MakeTrafficSource(OperationName name, CounterReader read,
                                                   KernelRoots roots) {
  return std::make_shared<CounterSource>(name, read, std::move(roots));
}

std::shared_ptr<EquipmentSource> MakeEnergySource(KernelRoots roots) {
  return std::make_shared<EnergySource>(std::move(roots));
}

}  // namespace jobtop
