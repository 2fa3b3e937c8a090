#include "probe/client/probe_client.h"

#include "collectors/perf/clock_event.h"
#include "common/status.h"

namespace jobtop {

absl::StatusOr<std::vector<UniqueFd>> AskProbeForClocks(const std::vector<int>& cpus) {
  std::vector<UniqueFd> clocks;
  for (const int cpu : cpus) {
    ASSIGN_OR_RETURN(UniqueFd clock, OpenCpuClock(cpu));
    clocks.push_back(std::move(clock));
  }
  return clocks;
}

}  // namespace jobtop
