#include "daemon/sampling/memory_poll_schedule.h"

#include <algorithm>
#include <cmath>

#include "common/units.h"

namespace jobtop {
namespace {

constexpr uint64_t kMoveBytes = 2 * kMiB;

// The waits while memory rises, and while it merely moves. In the shorter one, a CPU fills some 10
// MiB of new memory.
constexpr double kRisingSeconds = 0.005;
constexpr double kMovingSeconds = 0.025;
// The longest wait if the kernel keeps no peak, so that only polls can see a spike.
constexpr double kLongestBlindSeconds = 0.1;
// Each 30 s of rest lengthen the wait by a second.
constexpr double kRestSecondsOfWaitSecond = 30;

// Waking up costs as much as reading five files.
constexpr size_t kReadsOfWaking = 5;
constexpr double kPollReadsPerSecond = 50;
constexpr double kBurstOfPollReads = 20'000;

}  // namespace

MemoryPollSchedule::MemoryPollSchedule(double start_uptime)
    : moved_uptime_(start_uptime), read_budget_(kBurstOfPollReads, kPollReadsPerSecond) {}

double MemoryPollSchedule::NextWait(const Observation& observation) {
  const auto differs = [&](uint64_t Observation::*figure) {
    return Distance(observation.*figure, moved_.*figure) >= kMoveBytes;
  };
  highest_bytes_ = std::max({highest_bytes_, observation.peak_bytes, observation.used_bytes});
  if (differs(&Observation::used_bytes) || differs(&Observation::cache_bytes) ||
      differs(&Observation::unseen_bytes)) {
    // Only a rise that may soon set a record, by enough to matter, is worth following closely.
    const uint64_t rise = Excess(observation.used_bytes, moved_.used_bytes);
    if (rise >= std::max(kMoveBytes, highest_bytes_ / 500) &&
        observation.used_bytes + 4 * rise >= highest_bytes_) {
      rose_uptime_ = observation.uptime;
    }
    moved_ = observation;
    moved_uptime_ = observation.uptime;
  }

  double wait = kRisingSeconds;
  if (observation.uptime - rose_uptime_ >= kMovingSeconds) {
    wait = (observation.uptime - moved_uptime_) / kRestSecondsOfWaitSecond;
    if (observation.must_poll_at_rest) wait = std::min(wait, kLongestBlindSeconds);
    // Polls fall on a common grid, so that one wake-up serves many jobs.
    const double steps = std::max(1.0, std::round(wait / kMovingSeconds));
    wait = (std::floor(observation.uptime / kMovingSeconds) + steps) * kMovingSeconds -
           observation.uptime;
  }
  read_budget_.Spend(static_cast<double>(kReadsOfWaking + observation.reads) * observation.thrift,
                     observation.uptime);
  return std::max({kRisingSeconds, wait, read_budget_.UptimeWith(0) - observation.uptime});
}

}  // namespace jobtop
