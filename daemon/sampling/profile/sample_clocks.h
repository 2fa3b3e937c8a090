// The clocks that interrupt a node's CPUs to take samples.
#pragma once

#include <sys/types.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "collectors/perf/clock_event.h"
#include "collectors/perf/sample_ring.h"
#include "common/clock.h"

namespace jobtop {

// A clock runs at one of a few rungs. The period of rung 0 is 54 ms, and that of each further rung
// is twice as long. The rung of a burst has a period of about a millisecond.
inline constexpr int kBurstRung = -1;
inline constexpr int kSlowestRung = 4;

// One clock for each CPU, with the ring that it fills. A clock runs only while somebody asks for
// it. It starts at a multiple of its period on the wall clock, so all CPUs of all nodes are
// interrupted at about the same moment, and ranks that wait for each other lose that moment only
// once. Only one thread may use the clocks.
class SampleClocks {
 public:
  // Takes over events of OpenCpuClock, one for each of `cpus`.
  static absl::StatusOr<std::unique_ptr<SampleClocks>> OfCpus(const std::vector<int>& cpus,
                                                              std::vector<UniqueFd> events);

  // Opens clocks that follow all that `pid` starts from now on. They take no privilege, but run at
  // one rung whatever is asked. Their rings are drained every `interval_seconds`.
  static absl::StatusOr<std::unique_ptr<SampleClocks>> OfDescendants(pid_t pid,
                                                                     const std::vector<int>& cpus,
                                                                     double interval_seconds);

  static double PeriodSeconds(int rung);

  // Returns the fastest rung at which a ring holds the samples of `interval_seconds`.
  static int FastestRungFor(double interval_seconds);

  // Closes all the clocks for good.
  void Close() { clocks_.clear(); }

  size_t size() const { return clocks_.size(); }
  bool follows_requests() const { return follows_requests_; }
  bool samples_kernel() const { return samples_kernel_; }

  // While a Request is held, the clocks of `cpus` run at `rung` or faster. No `cpus` means all. A
  // Request must not outlive the clocks.
  using Request = std::shared_ptr<void>;
  Request Ask(std::vector<uint32_t> cpus, int rung);

  // `seconds` is the CPU time that the sample stands for. That is 0 for the samples of a burst.
  using Visitor = std::function<void(uint32_t cpu, const ClockSample& sample, double seconds)>;
  void Drain(const Visitor& visit);

  // Starts and stops clocks as the requests say, and drains those that change or are in a burst.
  // Call it after a change of requests, and at due_uptime(). It can sleep for 2 ms.
  void Serve(const Visitor& visit);
  double due_uptime() const { return std::min(start_uptime_, burst_drain_uptime_); }

 private:
  struct CpuClock {
    SampleRing ring;
    std::optional<int> rung;                       // Empty while the clock is stopped.
    std::array<int, kSlowestRung + 2> requests{};  // How many ask for each rung, the burst's first.

    std::optional<int> WantedRung() const;
  };

  absl::Status Add(int cpu, UniqueFd event, std::optional<int> rung);
  void CountRequest(const std::vector<uint32_t>& cpus, int rung, int change);
  static void DrainOne(uint32_t cpu, CpuClock& clock, const Visitor& visit);
  void ApplyRequests(const Visitor& visit);
  void PlanStart();
  void StartInStep(const Visitor& visit);

  std::map<uint32_t, CpuClock> clocks_;
  bool follows_requests_ = true;
  bool samples_kernel_ = true;
  bool has_new_requests_ = false;
  double start_uptime_ = INFINITY;  // When to wake for the clocks that wait to start.
  int missed_starts_ = 0;
  double burst_drain_uptime_ = INFINITY;
};

}  // namespace jobtop
