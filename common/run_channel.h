// The private channel between `jobtop run` and the daemon that it starts: a SOCK_SEQPACKET pair.
//
// The daemon sends one byte once it is sampling. When the command has ended, the client sends a
// WaitReport, and the daemon answers with one byte once the job's part is closed. The daemon exits
// when the channel closes. Figures then travel over gRPC, as for any job.
#pragma once

#include <cstdint>

namespace jobtop {

// The job id of the one job that such a daemon knows.
inline constexpr const char* kRunJobId = "run";

// The resource usage that wait4() gave for all the processes that the client waited for.
struct WaitReport {
  double user_seconds = 0;
  double system_seconds = 0;
  uint64_t largest_rss_bytes = 0;
};

}  // namespace jobtop
