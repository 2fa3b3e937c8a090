#include "rpc/port_watch.h"

#include <malloc.h>
#include <unistd.h>

#include <cstdint>
#include <fstream>

#include "common/clock.h"

namespace jobtop {
namespace {

// This is half of what the systemd unit allows.
constexpr uint64_t kShortageBytes = uint64_t{512} << 20U;

uint64_t OwnAnonymousBytes() {
  uint64_t size = 0;
  uint64_t resident = 0;
  uint64_t shared = 0;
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
  while (!WaitReadable(stop_.fd(), TcpConnections::kSweepSeconds)) {
    wake_.Clear();
    port_.Sweep(Uptime());
    is_short_of_memory_ = OwnAnonymousBytes() > kShortageBytes;
    if (is_short_of_memory_) port_.FreeMemory(Uptime());
    // Memory that has been freed would otherwise count for ever.
    if (is_short_of_memory_ && Uptime() >= next_trim) {
      malloc_trim(0);
      next_trim = Uptime() + 1;
    }
    if (!port_.has_strangers()) WaitReadable({stop_.fd(), wake_.fd()}, 86400);
  }
}

}  // namespace jobtop
