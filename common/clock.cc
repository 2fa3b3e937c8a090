#include "common/clock.h"

#include <ctime>

#include "absl/time/time.h"

namespace jobtop {
namespace {

double ReadClock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

class RealClock final : public Clock {
 public:
  Instant Now() const override { return Instant::Now(); }
  double Uptime() const override { return jobtop::Uptime(); }

  bool Await(absl::Mutex& mutex, const absl::Condition& condition, double deadline_uptime) override
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    do {
      if (mutex.AwaitWithTimeout(condition, absl::Seconds(deadline_uptime - Uptime()))) return true;
    } while (Uptime() < deadline_uptime);
    return false;
  }
};

}  // namespace

Instant Instant::Now() { return {.wall = ReadClock(CLOCK_REALTIME), .uptime = Uptime()}; }

double Uptime() { return ReadClock(CLOCK_BOOTTIME); }

double OwnCpuSeconds() { return ReadClock(CLOCK_PROCESS_CPUTIME_ID); }

Clock& Clock::Real() {
  static auto* const kClock = new RealClock;  // Threads that have stalled outlive static objects.
  return *kClock;
}

}  // namespace jobtop
