#include "common/clock.h"

#include <ctime>

namespace jobtop {
namespace {

double ReadClock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

}  // namespace

Instant Instant::Now() { return {.wall = ReadClock(CLOCK_REALTIME), .uptime = Uptime()}; }

double Uptime() { return ReadClock(CLOCK_BOOTTIME); }

double OwnCpuSeconds() {
  timespec time{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

}  // namespace jobtop
