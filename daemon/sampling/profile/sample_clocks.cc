#include "daemon/sampling/profile/sample_clocks.h"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "common/status.h"

namespace jobtop {
namespace {

// A second is 18.618 of these periods. With the golden ratio's fraction, the samples of something
// that happens every second, such as the daemon's own tick, spread evenly over its phases.
constexpr int64_t kFastestPeriodNanoseconds = 53'711'459;
constexpr int64_t kBurstPeriodNanoseconds = 1'013'423;

constexpr size_t kRingBytes = 32 << 10;
// The rest of a ring is a margin for a late drain.
constexpr double kSamplesOfRing = 0.75 * kRingBytes / kClockSampleBytes;
constexpr double kBurstDrainSeconds = 0.025;

// poll() cannot wake at an exact moment, so the daemon wakes this early and sleeps for the rest.
constexpr double kEarlySeconds = 0.002;
// On a node that is too busy for the daemon to wake in time, the clocks start out of step.
constexpr int kMaxMissedStarts = 2;

int64_t PeriodNanoseconds(int rung) {
  return rung == kBurstRung ? kBurstPeriodNanoseconds : kFastestPeriodNanoseconds << rung;
}

double SecondsToNextMultiple(int rung) {
  const int64_t wall =
      std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  return 1e-9 * static_cast<double>(PeriodNanoseconds(rung) - wall % PeriodNanoseconds(rung));
}

}  // namespace

double SampleClocks::PeriodSeconds(int rung) {
  return 1e-9 * static_cast<double>(PeriodNanoseconds(rung));
}

int SampleClocks::FastestRungFor(double interval_seconds) {
  int rung = 0;
  while (rung < kSlowestRung && kSamplesOfRing * PeriodSeconds(rung) < interval_seconds) ++rung;
  return rung;
}

absl::Status SampleClocks::Add(int cpu, UniqueFd event, std::optional<int> rung) {
  ASSIGN_OR_RETURN(SampleRing ring, SampleRing::Map(std::move(event), kRingBytes));
  clocks_.emplace(cpu, CpuClock{.ring = std::move(ring), .rung = rung});
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<SampleClocks>> SampleClocks::OfCpus(const std::vector<int>& cpus,
                                                                   std::vector<UniqueFd> events) {
  auto clocks = std::make_unique<SampleClocks>();
  for (size_t i = 0; i < std::min(cpus.size(), events.size()); ++i)
    RETURN_IF_ERROR(clocks->Add(cpus[i], std::move(events[i]), std::nullopt));
  return clocks;
}

absl::StatusOr<std::unique_ptr<SampleClocks>> SampleClocks::OfDescendants(
    pid_t pid, const std::vector<int>& cpus, double interval_seconds) {
  auto clocks = std::make_unique<SampleClocks>();
  clocks->follows_requests_ = false;
  const int rung = FastestRungFor(interval_seconds);
  for (const int cpu : cpus) {
    const auto open = [&] {
      return OpenInheritedClock(pid, cpu, PeriodNanoseconds(rung), clocks->samples_kernel_);
    };
    absl::StatusOr<UniqueFd> event = open();
    if (!event.ok() && clocks->clocks_.empty()) {
      clocks->samples_kernel_ = false;
      event = open();
    }
    RETURN_IF_ERROR(event.status());
    RETURN_IF_ERROR(clocks->Add(cpu, *std::move(event), rung));
  }
  return clocks;
}

std::optional<int> SampleClocks::CpuClock::WantedRung() const {
  for (int wanted = kBurstRung; wanted <= kSlowestRung; ++wanted) {
    if (requests[wanted - kBurstRung] > 0) return wanted;
  }
  return std::nullopt;
}

void SampleClocks::CountRequest(const std::vector<uint32_t>& cpus, int rung, int change) {
  has_new_requests_ = follows_requests_;
  for (auto& [cpu, clock] : clocks_) {
    if (cpus.empty() || std::ranges::binary_search(cpus, cpu))
      clock.requests[rung - kBurstRung] += change;
  }
}

SampleClocks::Request SampleClocks::Ask(std::vector<uint32_t> cpus, int rung) {
  std::ranges::sort(cpus);
  CountRequest(cpus, rung, 1);
  return {this, [this, cpus = std::move(cpus), rung](void*) { CountRequest(cpus, rung, -1); }};
}

void SampleClocks::DrainOne(uint32_t cpu, CpuClock& clock, const Visitor& visit) {
  if (!clock.rung) return;
  const double seconds = *clock.rung == kBurstRung ? 0 : PeriodSeconds(*clock.rung);
  clock.ring.Drain([&](const perf_event_header& header, absl::string_view body) {
    if (header.type != PERF_RECORD_SAMPLE) return;
    if (const std::optional<ClockSample> sample = ParseClockSample(header.misc, body))
      visit(cpu, *sample, seconds);
  });
}

void SampleClocks::Drain(const Visitor& visit) {
  for (auto& [cpu, clock] : clocks_) DrainOne(cpu, clock, visit);
}

void SampleClocks::Serve(const Visitor& visit) {
  if (std::exchange(has_new_requests_, false)) ApplyRequests(visit);
  if (std::isinf(due_uptime())) return;
  if (Uptime() >= start_uptime_) StartInStep(visit);
  if (Uptime() < burst_drain_uptime_) return;
  Drain(visit);
  burst_drain_uptime_ = Uptime() + kBurstDrainSeconds;
}

// Clocks stop at once, and bursts start and end at once. Other changes wait for their moment.
void SampleClocks::ApplyRequests(const Visitor& visit) {
  bool has_burst = false;
  for (auto& [cpu, clock] : clocks_) {
    const std::optional<int> wanted = clock.WantedRung();
    has_burst = has_burst || wanted == kBurstRung;
    if (wanted == clock.rung || (wanted >= 0 && clock.rung != kBurstRung)) continue;
    StopCpuClock(clock.ring.fd());
    DrainOne(cpu, clock, visit);
    clock.rung.reset();
    if (wanted != kBurstRung) continue;
    StartCpuClock(clock.ring.fd(), kBurstPeriodNanoseconds);
    clock.rung = kBurstRung;
  }
  burst_drain_uptime_ =
      has_burst ? std::min(burst_drain_uptime_, Uptime() + kBurstDrainSeconds) : INFINITY;
  PlanStart();
}

void SampleClocks::PlanStart() {
  int fastest = kSlowestRung + 1;
  for (const auto& [cpu, clock] : clocks_) {
    const std::optional<int> wanted = clock.WantedRung();
    if (wanted && wanted != clock.rung) fastest = std::min(fastest, *wanted);
  }
  start_uptime_ =
      fastest > kSlowestRung ? INFINITY : Uptime() + SecondsToNextMultiple(fastest) - kEarlySeconds;
}

// Starts the waiting clocks whose period has a multiple within the next moment.
void SampleClocks::StartInStep(const Visitor& visit) {
  const double wait = SecondsToNextMultiple(0);
  const bool is_in_time = wait <= kEarlySeconds;
  if (!is_in_time && ++missed_starts_ <= kMaxMissedStarts) return PlanStart();
  missed_starts_ = 0;
  const double moment = Uptime() + (is_in_time ? wait : 0);
  int slowest = is_in_time ? 0 : kSlowestRung;
  while (slowest < kSlowestRung && SecondsToNextMultiple(slowest + 1) <= kEarlySeconds) ++slowest;
  std::vector<std::pair<int, int>> starts;
  for (auto& [cpu, clock] : clocks_) {
    const std::optional<int> wanted = clock.WantedRung();
    if (!wanted || wanted == clock.rung || *wanted > slowest) continue;
    DrainOne(cpu, clock, visit);
    clock.rung = wanted;
    starts.emplace_back(clock.ring.fd(), *wanted);
  }
  std::this_thread::sleep_for(std::chrono::duration<double>(moment - Uptime()));
  for (const auto& [event, rung] : starts) StartCpuClock(event, PeriodNanoseconds(rung));
  PlanStart();
}

}  // namespace jobtop
