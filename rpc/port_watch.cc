#include "rpc/port_watch.h"

#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "common/clock.h"
#include "common/units.h"

namespace jobtop {
namespace {

// This is half of what the systemd unit allows.
constexpr double kShortageBytes = 512 * kMiB;
// Growth beyond this burst and rate is a shortage too. It is caught early, because gRPC goes on
// allocating for a moment after a connection has been cut off.
constexpr double kBurstOfGrowthBytes = 160 * kMiB;
constexpr double kGrowthBytesPerSecond = 64 * kMiB;

double OwnAnonymousBytes() {
  double size = 0;
  double resident = 0;
  double shared = 0;
  std::ifstream("/proc/self/statm") >> size >> resident >> shared;
  return (resident - shared) * getpagesize();
}

}  // namespace

PortWatch::~PortWatch() {
  stop_.Raise();
  thread_.join();
}

void PortWatch::Run() {
  double next_trim = 0;
  // The daemon's memory if that had never grown faster than the rate, and when that was worked out.
  double steady_bytes = OwnAnonymousBytes();
  double steady_uptime = Uptime();
  while (!WaitReadable(stop_.fd(), TcpConnections::kSweepSeconds)) {
    wake_.Clear();
    port_.Sweep(Uptime());
    const double bytes = OwnAnonymousBytes();
    const double seconds = Uptime() - steady_uptime;
    steady_uptime += seconds;
    steady_bytes = std::min(bytes, steady_bytes + kGrowthBytesPerSecond * seconds);
    is_short_of_memory_ = bytes > std::min(kShortageBytes, steady_bytes + kBurstOfGrowthBytes);
    if (is_short_of_memory_) port_.FreeMemory(Uptime());
    // Memory that has been freed would otherwise count for ever.
    if (is_short_of_memory_ && Uptime() >= next_trim) {
      malloc_trim(0);
      next_trim = Uptime() + 1;
    }
    if (port_.has_strangers()) continue;
    WaitReadable({stop_.fd(), wake_.fd()}, 86400);
    steady_bytes = OwnAnonymousBytes();
    steady_uptime = Uptime();
  }
}

}  // namespace jobtop
