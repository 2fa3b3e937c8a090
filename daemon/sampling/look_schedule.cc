#include "daemon/sampling/look_schedule.h"

#include <algorithm>
#include <cmath>

#include "common/units.h"

namespace jobtop {
namespace {

constexpr uint64_t kMoveBytes = 2 * kMiB;

// A CPU fills some 10 MiB of new memory in the first of these.
constexpr double kRisingSeconds = 0.005;
constexpr double kMovingSeconds = 0.025;
constexpr double kLongestBlindSeconds = 0.1;
constexpr double kRestSecondsOfWaitSecond = 30;

// Waking up costs as much as reading five files.
constexpr size_t kReadsOfWaking = 5;
constexpr double kLookReadsPerSecond = 50;
constexpr double kBurstOfLookReads = 20'000;

}  // namespace

double LookSchedule::NextWait(const Sight& sight) {
  const auto differs = [&](uint64_t Sight::*figure) {
    return Distance(sight.*figure, moved_.*figure) >= kMoveBytes;
  };
  highest_bytes_ = std::max({highest_bytes_, sight.peak_bytes, sight.used_bytes});
  if (differs(&Sight::used_bytes) || differs(&Sight::cache_bytes) ||
      differs(&Sight::unseen_bytes)) {
    // Only a rise that may soon set a record, by enough to matter, is worth following closely.
    const uint64_t rise = Excess(sight.used_bytes, moved_.used_bytes);
    if (rise >= std::max(kMoveBytes, highest_bytes_ / 500) &&
        sight.used_bytes + 4 * rise >= highest_bytes_) {
      rose_uptime_ = sight.uptime;
    }
    moved_ = sight;
    moved_uptime_ = sight.uptime;
  }

  double wait = kRisingSeconds;
  if (sight.uptime - rose_uptime_ >= kMovingSeconds) {
    wait = (sight.uptime - moved_uptime_) / kRestSecondsOfWaitSecond;
    if (!sight.kernel_keeps_peak) wait = std::min(wait, kLongestBlindSeconds);
    // On a common grid, so that one waking serves many jobs.
    const double steps = std::max(1.0, std::round(wait / kMovingSeconds));
    wait = (std::floor(sight.uptime / kMovingSeconds) + steps) * kMovingSeconds - sight.uptime;
  }
  paid_until_ = std::max(paid_until_, sight.uptime) +
                static_cast<double>(kReadsOfWaking + sight.reads) / kLookReadsPerSecond;
  return std::max(
      {kRisingSeconds, wait, paid_until_ - kBurstOfLookReads / kLookReadsPerSecond - sight.uptime});
}

}  // namespace jobtop
