#pragma once

namespace jobtop {

// One moment on two clocks, in seconds.
struct Instant {
  double wall = 0;    // Since the Unix epoch. It can be stepped, so never subtract two of these.
  double uptime = 0;  // Since boot, the clock of process start times. It only goes forward.

  static Instant Now();
};

double Uptime();

// The CPU time of all threads of this process.
double OwnCpuSeconds();

}  // namespace jobtop
